"""Which variables and columns a task uses. Prompts, the reader and the store all ask here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import chain
from typing import Any

from jinja2 import Environment, TemplateError, nodes
from jinja2.meta import find_undeclared_variables
from jinja2.visitor import NodeTransformer

from judgebench.records.rows import NAMES
from judgebench.task.filters import FILTERS
from judgebench.task.spec import Component, Prompt, TaskSpec

TRANSCRIPT_PARTS = (
    *("conversation", "earlier", "earlier_turns", "tool_use", "tool_results"),
    *("passages", "fields"),
)
# A prompt gets these from us, and never from a column of the same name.
_BUILT_IN = frozenset(
    (
        *("id", "turn", "question", "question_turns", "reference", "reference_turns"),
        *("answer", "answer_turns", "answer_a", "answer_a_turns", "answer_b", "answer_b_turns"),
        *("answers", "baseline_answer", "answer_transcript", "answer_transcripts"),
        *("fields", "asset", "require", "scale", "score_name", "seed"),
    )
)
# The columns that a built-in component reads without an option that names them.
_READ_BY = {
    "checklist": ("checklist", "rubrics", "rubric_items", "requirements", "tags", "example_tags"),
    "from_data": ("labels", "ends"),
    "criteria_agreement": ("criterion", "kind", "ratings", "instance"),
}

Names = frozenset[str]


@dataclass(frozen=True)
class Usage:
    variables: Names = frozenset()
    """What its prompts take from outside."""
    parts: Names = frozenset()
    """The parts of `answer_transcript` that they show."""
    shown: Names = frozenset()
    """The columns that they show by name."""
    shows_all: bool = False
    """Whether they take a whole row, as `fields.items()` does."""
    columns: Names = frozenset()
    """All the columns that the task names: in prompts, in expressions and in options."""
    per_answer: Names = frozenset()
    """Of those, the ones that it reads from each answer's own row."""
    components: Names = frozenset()
    """Every text in its protocol, panel, parsers and metrics: their names, and their options."""

    def __or__(self, other: "Usage") -> "Usage":
        names = (one.name for one in fields(self))
        return Usage(**{name: getattr(self, name) | getattr(other, name) for name in names})

    def uses(self, field: str) -> bool:
        """Whether it uses one of the fields in `NAMES`, or a column of this name."""
        if field in ("id", "messages", "question", "answer", "tool_calls", "category", "image"):
            return True
        if field == "reference":
            return bool(self.variables & {"reference", "reference_turns", "reference_texts"})
        if field in ("history", "system_prompt") and (
            "history" in self.columns or self.parts & {"earlier", "conversation"}
        ):
            return True
        return (
            self.shows_all
            or field in self.columns
            or (field == "context" and "passages" in self.parts)
            or (field == "context" and not self.columns.isdisjoint(NAMES["context"]))
        )


def usage_of(spec: TaskSpec) -> Usage:
    usage = _of_options(spec)
    for prompt in filter(None, (spec.prompt, *(step.prompt for step in spec.steps.values()))):
        usage |= usage_of_prompt(prompt, own_variables(spec))
        if prompt.reply:  # the judge gets the conversation itself
            usage |= Usage(parts=frozenset(["conversation"]))
    if questions := spec.questions:
        for source in filter(None, (*questions.fields.values(), questions.only)):
            usage |= Usage(columns=usage_of_expression(source).columns)
        usage |= Usage(columns=frozenset(join.on for join in questions.join) - {"id"})
    return usage


def own_variables(spec: TaskSpec) -> Names:
    """The variables whose values the task sets."""
    names = ("criteria", "classes", "baseline", "positive")
    return frozenset(("scale", *(name for name in names if getattr(spec, name))))


def usage_of_prompt(prompt: Prompt, own: Names = frozenset()) -> Usage:
    prelude = "".join(f"{{% set {name} = {x} %}}" for name, x in (prompt.let or {}).items())
    usage = Usage()
    for source in filter(None, (prompt.system, prompt.user, prompt.reply)):
        usage |= _of_template(prelude + source, _BUILT_IN | own)
    return usage


def usage_of_expression(source: str) -> Usage:
    return _of_template(f"{{{{ {source} }}}}", frozenset(("id", "fields")))


def _of_options(spec: TaskSpec) -> Usage:
    """Any text in an option may name a column, as `field: skills` does."""
    parsers = (step.parser for step in spec.steps.values())
    options = list(_options([spec.protocol, spec.panel, spec.parser, *parsers, *spec.metrics]))
    texts = frozenset(text for _, text in options)
    named = (text for key, text in options if key not in ("name", "of"))
    columns = {name for text in named for name in (text, text.partition(".")[0])}
    columns.update(spec.group_by, *(_READ_BY.get(text, ()) for text in texts))
    lengths = frozenset(text.partition(".")[0] for key, text in options if key == "stored_length")
    return Usage(columns=frozenset(columns), per_answer=lengths, components=texts)


def _options(values: Iterable[Component | Any], key: str = "name") -> Iterator[tuple[str, str]]:
    for value in values:
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, list):
            yield from _options(value, key)
        elif isinstance(value, dict):
            for name, inner in value.items():
                yield from _options([inner], name)


@lru_cache(256)  # a Grader asks for every batch
def _of_template(source: str, not_columns: Names) -> Usage:
    environment = Environment()
    environment.filters |= FILTERS
    environment.globals.clear()  # a column may be named `namespace`
    try:
        parsed = environment.parse(source)
        tree = _WithoutConstants().visit(environment.parse(source)).set_environment(environment)
        variables = frozenset(find_undeclared_variables(tree)) - {""}
    except (TemplateError, RecursionError):  # a run reports this, and scoring needs no prompt
        return Usage()
    paths = list(_paths(parsed))
    of_row = [path[1:2] for path in paths if path[0] == "fields"]
    of_answer = [path[path.index("fields", 1) + 1 :][:1] for path in paths if "fields" in path[1:]]
    parts, shows_all = frozenset[str](), [] in of_row + of_answer
    if variables & {"answer_transcript", "answer_transcripts"}:
        parts = frozenset(TRANSCRIPT_PARTS).intersection(key for path in paths for key in path[1:])
        if ["answer_transcript"] in paths or not parts:
            parts, shows_all = frozenset(TRANSCRIPT_PARTS), True
    shown = (variables - not_columns).union(*of_row, *of_answer)
    return Usage(variables, parts, shown, shows_all, shown, frozenset().union(*of_answer))


class _WithoutConstants(NodeTransformer):
    """Hides constants, or Jinja would compute them outside the sandbox as it finds variables."""

    def visit_Const(self, node: nodes.Node) -> nodes.Node:
        if getattr(node, "items", None):
            return self.generic_visit(node)
        return nodes.Name("", "load", lineno=node.lineno)

    visit_List = visit_Tuple = visit_Dict = visit_Const


def _paths(node: nodes.Node, keys: tuple[str, ...] = ()) -> Iterator[list[str]]:
    """Each lookup in a template: `x.a['b'].get('c')` gives x, a, b, c. An unnamed start is ""."""
    match node:
        case nodes.Name(name=name):
            yield [name, *keys]
        case nodes.Const(value=str(text)):  # as in map(attribute='fields.tone')
            yield ["", *text.split(".")]
        case nodes.Getattr(node=owner, attr=key) if key not in ("get", "items", "keys", "values"):
            yield from _paths(owner, (key, *keys))
        case nodes.Getitem(node=owner, arg=nodes.Const(value=str(key))):
            yield from _paths(owner, (key, *keys))
        case nodes.Call(
            node=nodes.Getattr(node=owner, attr="get"), args=[nodes.Const(value=str(key)), *rest]
        ):
            yield from chain(_paths(owner, (key, *keys)), *map(_paths, rest))
        case _:
            yield from chain([["", *keys]], *map(_paths, node.iter_child_nodes()))
