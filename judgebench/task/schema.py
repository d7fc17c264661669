"""The JSON Schema of a task file, for editors."""

from typing import Any

from judgebench.task.group_file import GroupSpec
from judgebench.task.layers import SHORTHANDS, VARIANTS
from judgebench.task.spec import TaskSpec


def task_schema() -> dict[str, Any]:
    """The spec's schema, loosened to what one file may hold: `include` can supply the rest."""
    schema = TaskSpec.model_json_schema()
    definitions, fields = schema["$defs"], schema["properties"]
    parts = ("Asset", "Questions", "Source", "Baseline", "Prompt")
    for partial in (schema, *map(definitions.get, parts)):
        del partial["required"]
    for name in SHORTHANDS:
        fields[name] = {"anyOf": [{"type": "string"}, fields[name]]}
    definitions["Step"]["properties"]["prompt"] = fields["prompt"]
    fields["classes"] = {"anyOf": [{"type": "array"}, fields["classes"]]}
    for name in VARIANTS:
        fields[name]["anyOf"] = [{"$ref": "#"}, {"type": "null"}]
    levels = {"type": "object", "propertyNames": {"pattern": "^[0-9]+$"}}
    fields["criteria"]["additionalProperties"] = {
        "anyOf": [{"$ref": "#/$defs/CriterionSpec"}, levels, {"type": "string"}]
    }
    fields["include"] = {"type": "string", "description": "A task's name or a YAML file to extend"}
    fields |= {
        k: v for k, v in GroupSpec.model_json_schema()["properties"].items() if k not in fields
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
