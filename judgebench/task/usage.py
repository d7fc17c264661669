"""Which fields of a row a task file uses."""

import re
from collections import Counter
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from judgebench.task.spec import TaskSpec

_TEMPLATE_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.S)
_FIELD_BY_NAME = re.compile(r"""\bfields(?:(?:\.get\(|\[)\s*['"]([^'"]+)|\.(\w+))""")
_COMPONENTS = {"protocol", "panel", "parser", "metrics", "group_by"}


def named_fields(spec: TaskSpec) -> frozenset[str]:
    """Every word in its templates' code and its components' options, whether a field or not."""
    texts = [spec.model_dump_json(include=_COMPONENTS)]
    if questions := spec.questions:
        texts += [join.on for join in questions.join]
        texts += [*questions.fields.values(), questions.only or ""]
    for prompt in (spec.prompt, *(step.prompt for step in spec.steps.values())):
        if prompt:
            texts += (prompt.let or {}).values()
            texts += _TEMPLATE_CODE.findall(f"{prompt.system} {prompt.user} {prompt.reply}")
            texts += ["conversation"] if prompt.reply else []
    return words_in(" ".join(texts))


def shown_fields(spec: TaskSpec) -> frozenset[str]:
    """The names that its prompts take from outside, of which a row's fields are some."""
    sources = []
    for prompt in (spec.prompt, *(step.prompt for step in spec.steps.values())):
        if prompt:
            sources += [f"{{% set {name} = {x} %}}" for name, x in (prompt.let or {}).items()]
            sources += filter(None, (prompt.system, prompt.user, prompt.reply))
    return _variables("".join(sources))


@lru_cache(64)  # a Grader asks for every batch
def _variables(source: str) -> frozenset[str]:
    """Jinja's own way to find them evaluates constants, and a stored run may be anyone's."""
    try:
        tree = Environment().parse(source)
    except (TemplateSyntaxError, RecursionError):  # a run reports it, and scoring needs no prompt
        return frozenset()
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"}
    for step in tree.find_all(nodes.Assign):  # as in `set text = text | trim`
        used = Counter(name.name for name in step.find_all(nodes.Name))
        if used[target := getattr(step.target, "name", "")] > 1:
            own.discard(target)
    by_name = map("".join, _FIELD_BY_NAME.findall(source))
    return frozenset(name.name for name in names).difference(own).union(by_name)


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))
