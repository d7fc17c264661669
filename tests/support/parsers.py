"""The parsers of the built-in tasks, as those set them up."""

import json
from functools import cache

from judgebench import Case
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Item
from judgebench.task.catalog import Catalog
from judgebench.task.checking import resolved
from judgebench.task.compiled import CompiledTask

_ROWS = ({"labels": ["yes", "no"]}, {"ends": [1, 5]})


@cache
def every_parser():
    """Each different one once, by a description that ends in its kind."""
    registry, found = Registry(print), {}
    catalog = Catalog(registry.task_paths())
    for task, variants in ((task, v) for task in catalog.names for v in ([], ["upstream"])):
        method = CompiledTask.of(resolved(catalog.named(task), variants, {}), registry)
        for step in ("", *method.spec.steps):
            written = (step and method.spec.steps[step].parser) or method.spec.parser
            kind = written if isinstance(written, str) else written["name"]
            for row in _ROWS if kind == "from_data" else _ROWS[:1]:
                case = Case(Item("1", ("Q",), row), 1, ("x", "y", "z"))
                key = json.dumps([written, row, method.spec.classes])
                name = f"{task} {variants} {step} {list(row)} {kind}"
                found.setdefault(key, (name, method.parser(step).for_case(case)))
    return dict(found.values())
