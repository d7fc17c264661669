"""Which of a row's other columns a run saves. A log may hold anything in the rest."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from judgebench.records.cases import Item
from judgebench.records.cells import from_cell
from judgebench.records.secrets import is_secret_name
from judgebench.task.compiled import CompiledTask
from judgebench.task.spec import Component
from judgebench.task.usage import named_fields, shown_fields, words_in

# The report, the labelling page and exports show these, whatever the prompt does.
_FOR_READERS = (
    *("caption", "category", "context", "evidence", "goal", "history", "image", "question"),
    *("reference_texts", "rubric"),
)
# By the name of a component, the columns that it reads with no option to name them.
_READ_BY = {
    "checklist": ("rubrics", "rubric_items", "requirements", "tags", "example_tags"),
    "from_data": ("labels", "ends"),
    "criteria_agreement": ("criterion", "kind", "ratings", "instance"),
}
_WHOLE_ROW = re.compile(
    r"""\{[{%](?:(?![%}]\}).)*?\bfields\b(?!\.(?!get\b|items\b|keys\b|values\b)|(\.get\(|\[)['"])""",
    re.S,
)
_BUILT_IN = ["judgebench_plugins"]


@dataclass(frozen=True)
class KeptColumns:
    named: frozenset[str] = frozenset()
    reads_any: bool = False
    """Whether a plugin or a template may read columns that the task does not name."""

    @classmethod
    def of(cls, variants: Sequence[CompiledTask]) -> "KeptColumns":
        named = frozenset().union(*map(_named_by, variants))
        kinds = map(variants[0].registry.providers, ("protocol", "parser", "aggregator"))
        foreign = [name for kind in kinds for name, by in kind.items() if by != _BUILT_IN]
        has_plugin = any(words_in(name) <= named for name in foreign)
        return cls(named, has_plugin or any(map(_WHOLE_ROW.search, map(_templates, variants))))

    def is_named(self, column: str) -> bool:
        return (words_in(column) or {column}) <= self.named

    def keeps(self, column: str) -> bool:
        is_allowed = self.reads_any and not is_secret_name(column)
        return is_allowed or column in _FOR_READERS or self.is_named(column)

    def to_save(self, item: Item) -> Item:
        if item.cases or not (item.fields or item.transcripts):  # the task chose a case's fields
            return item
        transcripts = {
            model: replace(own, fields=self._fields(own.fields))
            for model, own in item.transcripts.items()
        }
        return replace(item, fields=self._fields(item.fields), transcripts=transcripts)

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: value if name == "history" else self._without_secrets(value)
            for name, value in fields.items()
            if self.keeps(name)
        }

    def _without_secrets(self, value: Any) -> Any:
        """A task that names `meta.topic` has no use for `meta.headers.Authorization`."""
        if isinstance(value, Mapping):
            return {
                name: self._without_secrets(inner)
                for name, inner in value.items()
                if not is_secret_name(str(name)) or self.is_named(str(name))
            }
        if isinstance(value, list):
            return list(map(self._without_secrets, value))
        if (cell := from_cell(value)) is not value:
            cleaned = self._without_secrets(cell)
            return value if cleaned == cell else json.dumps(cleaned, ensure_ascii=False)
        return value


def hidden_columns(task: CompiledTask) -> list[str]:
    """The names under which its prompts get the task's own value, and never the row's."""
    options = words_in(task.spec.model_dump_json(include={"metrics", "group_by"}))
    return [
        name
        for name in ("criteria", "scale", "classes")
        if task.context[name]
        and name not in options
        and not re.search(rf"fields\W{{1,3}}(get\W{{2,3}})?{name}\b", _templates(task))
    ]


def _named_by(task: CompiledTask) -> frozenset[str]:
    spec = task.spec
    given = [*spec.answers.columns, *(_name_of(step.parser) for step in spec.steps.values())]
    if spec.questions:
        given += [*spec.questions.columns, *spec.questions.fields]
    # A word such as the `name` of `criterion.name` is no column.
    no_prompts = spec.model_copy(update={"prompt": None, "steps": {}})
    options = named_fields(no_prompts) - ({"name"} - set(spec.group_by))
    named = options | words_in(" ".join([*shown_fields(spec), *given]))
    read = (columns for component, columns in _READ_BY.items() if component in named)
    return named.union(*read).difference(hidden_columns(task))


def _name_of(component: Component | None) -> str:
    return str(component.get("name") if isinstance(component, dict) else component)


def _templates(task: CompiledTask) -> str:
    prompts = filter(None, (task.spec.prompt, *(step.prompt for step in task.spec.steps.values())))
    return " ".join(
        f"{{{{ {' '.join((one.let or {}).values())} }}}} {one.system} {one.user} {one.reply}"
        for one in prompts
    )
