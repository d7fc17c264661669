"""The fields of a group file, which names several tasks and their average."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from judgebench.errors import InputError, suggest
from judgebench.task.yaml_file import Document


class GroupSpec(BaseModel):
    """A group of tasks, with the average of their figures."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    group: str = Field(pattern=r"^\w[\w.-]*$", description="Its name, and that of its average")
    task: list[str] = Field(min_length=1, description="Tasks, tags, other groups or YAML files")
    description: str = ""
    metric: str | dict[str, str] = Field(
        default={},
        description="What to average, for all tasks or by task. By default, the figure to report",
    )
    weight_by_size: bool = Field(
        default=False, description="Weigh each task by its number of questions, and not equally"
    )


def checked_group(document: Document) -> GroupSpec:
    try:
        return GroupSpec.model_validate(
            {k: v for k, v in document.data.items() if k != "name" and v is not None}
        )
    except ValidationError as error:
        problem = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        field = str(problem["loc"][0])
        text = f"{field}: {problem['msg'].lower()}. A group is `group: NAME` and `task: [A, B]`."
        if field == "aggregate_metric_list":
            text = "write its `metric` and `weight_by_size` at the top level, beside `task`."
        elif problem["type"] == "extra_forbidden":
            text = f"a group has no field {field!r}. {suggest(field, GroupSpec.model_fields)}"
        raise InputError(f"{document.where(field)}: {text}") from None
