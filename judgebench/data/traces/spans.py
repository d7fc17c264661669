"""A span, and the attributes in which each convention keeps what a conversation needs."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any

from judgebench.data.parts import as_text
from judgebench.data.paths import at
from judgebench.records.cells import from_cell
from judgebench.records.rows import is_empty

# OpenTelemetry's GenAI names come first, then OpenInference's, then those of single tools. A name
# that ends in `.*` is a list, with an attribute for each of its values.
_NAMES = {
    "kind": """gen_ai.operation.name openinference.span.kind mlflow.spanType traceloop.span.kind
        langfuse.observation.type llm.request.type ai.operationId span_kind span_type run_type
        type""",
    "input": """gen_ai.tool.call.arguments input.value mlflow.spanInputs traceloop.entity.input
        langfuse.trace.input langfuse.observation.input ai.toolCall.args ai.prompt
        gcp.vertex.agent.tool_call_args gcp.vertex.agent.llm_request gen_ai.tool.args
        input inputs""",
    "output": """gen_ai.tool.call.result output.value mlflow.spanOutputs traceloop.entity.output
        langfuse.trace.output langfuse.observation.output ai.toolCall.result final_result
        gcp.vertex.agent.tool_response gcp.vertex.agent.llm_response gen_ai.output
        output outputs""",
    "prompt": "gen_ai.input.messages gen_ai.prompt.* llm.input_messages.* ai.prompt.messages",
    "reply": """gen_ai.output.messages gen_ai.completion.* llm.output_messages.*
        ai.response.toolCalls ai.response.text ai.response.object gen_ai.output""",
    "system": "gen_ai.system_instructions",
    "tools": """gen_ai.tool.definitions llm.tools.* llm.request.functions.* mlflow.chat.tools
        ai.prompt.tools""",
    "tool": """gen_ai.tool.name tool.name ai.toolCall.name mlflow.spanFunctionName
        traceloop.entity.name""",
    "call_id": "gen_ai.tool.call.id tool_call.id tool.id ai.toolCall.id",
    "documents": "gen_ai.retrieval.documents retrieval.documents.* reranker.output_documents.*",
    "model": """gen_ai.response.model gen_ai.request.model llm.model_name mlflow.llm.model
        langfuse.observation.model.name""",
    "input_tokens": """gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt
        mlflow.chat.tokenUsage.input_tokens langfuse.observation.usage_details.prompt_tokens""",
    "output_tokens": """gen_ai.usage.output_tokens gen_ai.usage.completion_tokens
        llm.token_count.completion mlflow.chat.tokenUsage.output_tokens
        langfuse.observation.usage_details.completion_tokens""",
    "all_tokens": "gen_ai.usage.total_tokens llm.token_count.total",
    "cache_reads": "gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens",
    "cache_writes": """gen_ai.usage.cache_creation.input_tokens
        gen_ai.usage.cache_creation_input_tokens llm.token_count.prompt_details.cache_write""",
    "latency": "latency",
    "microseconds": "duration",
    "cost": """gen_ai.usage.cost llm.cost.total operation.cost mlflow.llm.cost.total_cost totalCost
        total_cost calculatedTotalCost calculated_total_cost costDetails.total
        cost_details.total""",
    "session_id": """session.id gen_ai.conversation.id sessionId session_id
        trace_metadata.mlflow.trace.session""",
    "user_id": "user.id userId user_id trace_metadata.mlflow.trace.user",
    "tags": "tag.tags langfuse.trace.tags tags traceTags",
    "metadata": "metadata",
}
_KINDS = {
    "model": """chat text_completion completion generate_content llm chat_model generation
        dogenerate dostream generatetext streamtext generateobject streamobject""",
    "tool": "execute_tool tool toolcall",
    "retriever": "retrieval retriever vector_db_retrieve",
    "reranker": "reranker",
    "agent": "invoke_agent agent",
    # Their model calls are about the conversation, and no part of it.
    "aside": "embeddings embedding embed evaluator guardrail",
}
_PATHS = {name: paths.lower().split() for name, paths in _NAMES.items()}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
# OpenInference puts each value of a list under one of these keys.
_WRAPPERS = ("message", "message_content", "tool_call", "document", "tool", "json_schema")
# Google's ADK and OpenAI's Agents record a call that has a span already, once more under these.
_NO_TOOL = re.compile(r"execute_tool \(merged|handoff to ")
_AROUND_A_TOOL = re.compile(r"^(execute_tool |(running )?tool: )|\.(tool|__call__)$", re.I)
NOT_RECORDED = ("__REDACTED__", "<not serializable>", "null")


@dataclass
class Span:
    trace: str
    id: str
    """Empty for a record about the whole trace, which stands above its spans."""
    parent: str = ""
    name: str = ""
    start: float | None = None
    end: float | None = None
    error: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Their names are in lower case, as those of a table's columns are."""
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    children: list["Span"] = field(default_factory=list)
    kind: str = ""
    """One of `_KINDS`, or empty for any other step."""

    def values(self, name: str) -> Iterator[Any]:
        """What it has under each of the attributes for `name`."""
        for path in _PATHS[name]:
            value = attribute(self.attributes, path.removesuffix(".*"))
            if path.endswith(".*"):
                value = _listed(self.attributes, path[:-1], value)
            if not is_empty(value) and value not in NOT_RECORDED:
                yield value

    def get(self, name: str) -> Any:
        return parsed(next(self.values(name), None))

    def number(self, name: str) -> float:
        with suppress(TypeError, ValueError):
            return next((one for one in map(float, self.values(name)) if 0 < one < inf), 0.0)
        return 0.0

    @property
    def returned_nothing(self) -> bool:
        """Whether it recorded an empty text as its output."""
        return any(self.attributes.get(path) in ("", '""') for path in _PATHS["output"])

    @property
    def tool_name(self) -> str:
        return as_text(self.get("tool") or _AROUND_A_TOOL.sub("", self.name))

    @property
    def shows_its_call(self) -> bool:
        """An empty tool's span with a name such as `tool.search.start-12` only marks an event."""
        return bool(self.get("tool") or self.has_content or re.fullmatch(r"[\w-]+", self.tool_name))

    @property
    def has_content(self) -> bool:
        names = ("prompt", "reply", "input", "output")
        said = (name for name, _ in self.events if name.startswith("gen_ai."))
        return any(said) or any(any(self.values(name)) for name in names)

    @property
    def wraps_a_call(self) -> bool:
        """Two instrumentations may record one model call, one inside the other."""
        return self.kind == "model" and any(child.kind == "model" for child in self.children)

    def is_during(self, other: "Span") -> bool:
        return (other.start or inf) < (self.start or 0) and (self.end or inf) <= (other.end or 0)

    def named_kind(self) -> str:
        if _NO_TOOL.match(self.name):
            return ""
        words = (str(parsed(one)).lower().rpartition(".")[2] for one in self.values("kind"))
        if kind := next(filter(None, map(_KIND_OF.get, words)), ""):
            return kind
        # Older instrumentations name no kind.
        if "gen_ai.tool.name" in self.attributes:
            return "tool"
        return "model" if "gen_ai.request.model" in self.attributes else ""

    def walk(self, *not_into: str) -> Iterator["Span"]:
        """Itself and all below it, but nothing inside the spans of these kinds."""
        waiting = [self]
        while waiting:
            yield (span := waiting.pop())
            waiting += reversed(span.children) if span is self or span.kind not in not_into else ()


def attribute(attributes: Mapping[str, Any], path: str) -> Any:
    """An export may keep the attributes of one namespace as one object."""
    if path in attributes:
        return attributes[path]
    starts = (start for start in _starts(path) if start in attributes)
    return next((at(attributes[start], path[len(start) + 1 :]) for start in starts), None)


@cache
def _starts(path: str) -> list[str]:
    return [path[:place] for place, sign in enumerate(path) if sign == "."][::-1]


def parsed(value: Any) -> Any:
    """Attributes hold JSON as text, and an export may make text of that once more."""
    while isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"':
        try:
            value = json.loads(value)
        except ValueError:
            break
    return {} if value == "{}" else from_cell(value)


def _listed(attributes: Mapping[str, Any], start: str, whole: Any) -> Any:
    own = {
        key.removeprefix(start): value
        for key, value in attributes.items()
        if key.startswith(start) and key[len(start) :][:1].isdigit() and not is_empty(value)
    }
    return _nested(own or parsed(whole))


def _nested(value: Any) -> Any:
    """Make lists and objects of keys such as `0.message.role`."""
    if isinstance(value, list):
        return list(map(_nested, value))
    if not isinstance(value, dict):
        return value
    groups: dict[str, Any] = {}
    for key, inner in value.items():
        head, _, rest = str(key).partition(".")
        if inner is not None and not rest:
            groups[head] = inner
        elif inner is not None and isinstance(groups.setdefault(head, {}), dict):
            groups[head] = {**groups[head], rest: inner}
    if groups and all(map(str.isdecimal, groups)):
        return [_nested(groups[key]) for key in sorted(groups, key=int)]
    if len(groups) == 1 and (key := next(iter(groups))) in _WRAPPERS:
        return _nested(parsed(groups[key]))
    return {key: _nested(inner) for key, inner in groups.items()}
