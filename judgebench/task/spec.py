"""The fields of a task file. The docstrings become the JSON Schema's descriptions."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from judgebench.records.cases import CHECKS
from judgebench.records.rubrics import classes_of

Component = str | dict[str, Any]
Count = Annotated[int, Field(ge=1)]
_COLUMNS = "The column of each field, such as {question: problem}. A list gives columns to try"


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class Asset(_Strict):
    """A file that is fetched on first use and known by its checksum."""

    url: str = Field(pattern=r"^(https?|hf)://", description="https://… or hf://datasets/…/PATH")
    size: int | None = Field(
        default=None, ge=0, description="The file's size in bytes. It helps to find a local copy"
    )
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    constant: str | None = Field(
        default=None,
        description="For a Python file: the constant to read, such as NAME or NAME.KEY.KEY",
    )


class Source(_Strict):
    """A file or dataset of rows."""

    source: str = Field(description="A path beside the task file, asset:NAME or hf://OWNER/NAME")
    columns: dict[str, str | list[str]] = Field(default={}, description=_COLUMNS)


class Join(_Strict):
    """Adds the fields of another source's matching row to each question."""

    source: str
    on: str = Field(description="The field that both rows share")


class Questions(Source):
    """The questions. Without them, each answers file carries its own."""

    join: list[Join] = []
    images: str | None = Field(
        default=None,
        description="A folder of images, or an address with {} in place of the image's name",
    )
    fields: dict[str, str] = Field(
        default={}, description="More fields. Each is a Jinja expression on the row's columns"
    )
    only: str | None = Field(
        default=None,
        description="A Jinja expression. Only the rows for which it is true are in the task",
    )
    id_prefix: str = Field(default="", description="With v1_, the ids v1_7 and 7 are the same")
    hint: str = Field(
        default="", description="What to tell a user whose answers are to other questions"
    )


class Cases(_Strict):
    """Rows that bring their own answers, and perhaps labels. All but `source` are expressions."""

    source: str | dict[str, str] | None = Field(
        default=None,
        description="A source, or several by name. Expressions get that name as `part`",
    )
    each: dict[str, str] = Field(
        default={},
        description="Loops for a row with many cases. Each has a name, and the list to run over",
    )
    id: str | None = Field(
        default=None, description="The question's id. Cases with the same id share a question"
    )
    question: str = "question"
    answers: str | None = Field(
        default=None,
        description="A text, a list, or texts by model name. Without it, the rows are votes",
    )
    reference: str | None = None
    label: str | None = Field(
        default=None, description="The labelled winner or class. A blank is no label"
    )
    score: str | None = Field(
        default=None, description="The labelled score, or one for each criterion"
    )
    fields: dict[str, str] = Field(
        default={}, description="More variables for prompts and for `group_by`"
    )


class Baseline(_Strict):
    """The model that the others are compared with."""

    name: str
    source: str | None = Field(default=None, description="Its answers, if the task brings them")
    columns: dict[str, str | list[str]] = {}


class PublishedAnswers(_Strict):
    """One model's answers, with the figures that the published judge gave them."""

    answers: Asset | str = Field(description="A file to fetch, or a local path")
    figures: dict[str, float] = Field(
        min_length=1,
        description="The published figures by metric. The figure to report comes first",
    )


class Answers(_Strict):
    """How to read answers files."""

    columns: dict[str, str | list[str]] = Field(default={}, description=_COLUMNS)
    files: list[str] = Field(default=[], description="The answers to grade if the user gives none")
    whole_conversation: bool = Field(
        default=False, description="Each conversation is one case, however many turns it has"
    )
    roles: dict[str, str] = Field(
        default={}, description="For a role that is not known: user, assistant, system or tool"
    )
    parts: dict[str, Literal["text", "skip"]] = Field(
        default={}, description="For a part of a message that is not known: show it, or skip it"
    )
    span: str | None = Field(
        default=None,
        description="In a trace, the span to grade, or `first` or `last`. `none` reads plain rows",
    )


class Prompt(_Strict):
    """Jinja templates for the judge's messages."""

    let: dict[str, str] | None = Field(
        default=None, description="Named expressions that `system` and `user` can both use"
    )
    system: str | None = None
    user: str
    image: bool | Literal["optional"] = Field(
        default=False,
        description="Show the judge the question's image. With `optional`, its cell may be empty",
    )
    reply: str | None = Field(
        default=None,
        description="Send the conversation itself, with this as its last message",
    )


class Example(_Strict):
    """A worked example, shown to the judge as an earlier exchange."""

    question: str
    answers: list[str] = Field(min_length=1, description="In the order shown")
    reference: str | None = None
    fields: dict[str, Any] = Field(default={}, description="Anything else that the prompt uses")
    reply: str = Field(description="What the judge should say")


class CriterionSpec(_Strict):
    """One criterion of a rubric."""

    description: str = ""
    levels: dict[int, str] = Field(min_length=2, description="What each score means")


class Sampling(_Strict):
    """Parameters of each call. A task cannot set an address, a key or a header."""

    temperature: float | None = Field(default=None, ge=0)
    max_tokens: Count | None = None
    top_p: float | None = Field(default=None, ge=0, le=1)
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    stop: list[str] | None = None
    logit_bias: dict[str, float] | None = None
    reasoning_effort: str | None = None

    def params(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in Sampling.model_fields}
        return {name: value for name, value in values.items() if value is not None}


class Generation(Sampling):
    """How `--model` is asked for its answers."""

    system: str | None = Field(default=None, description="The system message, or asset:NAME")
    image_last: bool = Field(default=False, description="Send the image after the question's text")
    by_category: dict[str, Sampling] = Field(
        default={}, description="Other parameters for some categories"
    )


class Step(_Strict):
    """Another kind of call that the protocol makes. It uses the task's settings by default."""

    prompt: Prompt | None = None
    parser: Component | None = None
    judge: Sampling = Field(default_factory=Sampling)


class TaskSpec(_Strict):
    """A judgebench task."""

    name: str = Field(
        pattern=r"^\w[\w.-]*$", description="By default, the file's name without its ending"
    )
    version: Count = Field(default=1, description="Raise it when a change alters the figures")
    description: str = ""
    tags: list[str] = []
    published_judge: str | None = Field(
        default=None, description="The judge that gave the published figures"
    )
    reproduced: str | None = Field(
        default=None, description="The published figure that the judge's recorded replies give"
    )
    published: dict[str, PublishedAnswers] = Field(
        default={}, description="The answers for --with-published, by model"
    )
    note: str | None = Field(default=None, description="A warning that every run shows")

    assets: dict[str, Asset | str] = Field(default={}, description="Files to fetch, or local paths")
    questions: Questions | None = None
    cases: Cases | None = None
    turns: Count | None = Field(default=None, description="Judge only this many turns")
    references: Source | None = None
    baseline: Baseline | None = None
    answers: Answers = Field(default_factory=Answers)
    generation: Generation = Field(default_factory=Generation)

    prompt: Prompt | None = None
    steps: dict[str, Step] = {}
    follow_up: str | None = Field(
        default=None, description="What to say to the judge after an unreadable reply"
    )
    examples: list[Example] = []
    guidance: str | None = Field(
        default=None,
        description="Advice to the judge, as plain text. It is added to the system message",
    )
    calibration: dict[str, dict[float, float]] = Field(
        default={},
        description="What each score counts as. With {score: {1: 1, 8: 5}}, an 8 counts as 5",
    )
    calibrated_for: list[str] = Field(
        default=[], description="The judges that `calibration` was fitted to. Others are refused"
    )
    reasoning_first: bool | str = Field(
        default=False,
        description="Ask the judge to solve the question first. A text replaces our wording",
    )
    scale: tuple[float, float] | None = Field(
        default=(1, 10), description="The lowest and highest score, or null if there are no limits"
    )
    score_name: str = Field(default="mean_score", description="What to call the mean of the scores")
    criteria: dict[str, CriterionSpec] = Field(
        default={}, description="A rubric. A criterion that is one line of text passes or fails"
    )
    classes: dict[str, Any] = Field(
        default={}, description="Each class's description, or the classes under it"
    )
    positive: str | None = Field(
        default=None, description="The class that precision and recall are about"
    )
    judge: Sampling = Field(default_factory=Sampling)
    panel: Component | None = Field(
        default="jury", description="How several judges decide together. With null, each runs alone"
    )
    protocol: Component = Field(
        default="single", description="Which calls are made: a name, or {name, option: value}"
    )
    parser: Component = Field(
        default="rating", description="How a reply is read: a name, or {name, option: value}"
    )
    metrics: list[Component] = Field(
        default=["mean_score"],
        min_length=1,
        description="The aggregators that turn judgments into figures",
    )
    controls: list[Literal["other_answer", "empty", "opening"]] = Field(
        default=[], description="For --controls: the kinds of answer that cannot be right here"
    )
    group_by: list[str] = Field(default=["category"], description="Fields to break figures down by")

    sample: dict[str, Any] | None = Field(
        default=None, description="Changes for a run with no answers, which grades the sample data"
    )
    full: dict[str, Any] | None = Field(
        default=None, description="Changes for --full, and for --data with no answers"
    )
    embedded: dict[str, Any] | None = Field(
        default=None, description="Changes for a judge that cannot write"
    )
    embedded_by_default: bool = Field(
        default=False,
        description="With no judge named, use `embedded` on these questions. Not inherited",
    )
    reward_model: dict[str, Any] | None = Field(
        default=None,
        description="Changes for a reward model. Without them, it cannot judge this task",
    )
    among_samples: dict[str, Any] | None = Field(
        default=None, description="Changes for --samples with only one model"
    )
    upstream: dict[str, Any] | None = Field(
        default=None, description="Changes for --upstream-rules"
    )

    @property
    def images(self) -> str | None:
        return self.questions.images if self.questions else None

    @property
    def protocol_options(self) -> dict[str, Any]:
        """With `name`. Those of a protocol inside it win."""
        options: dict[str, Any] = {}
        component: object = self.protocol
        while isinstance(component, dict):
            options |= component
            component = component.get("of")
        return options | {"name": component} if isinstance(component, str) else options

    @property
    def expected(self) -> str | None:
        """The column that holds each row's passing class."""
        column = self.protocol_options.get("expected")
        return str(column) if column else None

    @property
    def is_checks(self) -> bool:
        """Whether it is the task that holds a run's checks."""
        return self.name == CHECKS and not self.prompt and bool(self.criteria)

    @property
    def shows_images(self) -> bool:
        prompts = (self.prompt, *(step.prompt for step in self.steps.values()))
        return any(prompt and prompt.image for prompt in prompts)

    @field_validator("scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest score comes first")
        return scale

    @field_validator("classes")
    @classmethod
    def _distinct(cls, tree: dict[str, Any]) -> dict[str, Any]:
        classes = list(classes_of(tree))
        for one in classes:
            above = one.path.rpartition("/")[0]
            if above and not any(other.path == above and not other.is_leaf for other in classes):
                raise ValueError(f"the name {one.path!r} must hold no slash")
            if sum(other.is_called(one.name) for other in classes) > 1:
                raise ValueError(f"the name {one.name!r} must be used once")
        return tree
