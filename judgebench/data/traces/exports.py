"""Find the spans in a record of OTLP JSON, or of an export from Langfuse, MLflow or Phoenix."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from judgebench.data.paths import at
from judgebench.data.traces.spans import Span, attribute, parsed
from judgebench.records.rows import NAMES, is_empty
from judgebench.records.secrets import without_own_keys

_FIELDS = {
    "trace": "traceId trace_id context.trace_id spanContext.traceId",
    "id": "spanId span_id context.span_id spanContext.spanId id",
    "parent": """parentSpanId parent_span_id parent_id parentId parentObservationId
        parent_observation_id parent_run_id parentSpanContext.spanId references.0.spanID""",
    "name": "name operationName span_name",
    "start": "startTimeUnixNano start_time_unix_nano startTime start_time start_time_ns",
    "time": "timestamp request_time",
    "end": "endTimeUnixNano end_time_unix_nano endTime end_time end_time_ns",
    "status": "status.code status.status_code status_code otel.status_code status level state",
    "why": "status.message status.description status_message statusMessage",
    "error": "error error.type",
    "http": "http.response.status_code http.status_code",
    "event": "eventName event_name name attributes.event.name",
}
_PATHS = {name: paths.lower().split() for name, paths in _FIELDS.items()}
SPAN_COLUMNS = {path for name in ("trace", "id", "parent", "start", "end") for path in _PATHS[name]}
"""These tell the header of a table of spans from a title above it."""
_HOLDERS = re.compile(
    r"(resource|scope|instrumentation_?library|child)_?(spans|logs|runs)|log_?records|batches"
    r"|spans|traces?|info|observations|data"
)
_OF_A_SPAN = frozenset(
    ("attributes", "span_kind", "run_type", "parentobservationid", "parent_observation_id")
)
_OF_A_LOG_RECORD = re.compile(r"event_?name|(observed_?)?time_?unix_?nano|severity\w*")
# A record about a whole trace, from Langfuse or from MLflow, has two of these.
_OF_A_TRACE = frozenset(
    (
        *("bookmarked", "public", "release", "htmlpath", "html_path", "observations"),
        *("trace_metadata", "trace_location", "request_time"),
    )
)
_OF_A_PLAIN_ROW = {*NAMES["question"], *NAMES["answer"], *NAMES["messages"], *NAMES["reference"]}
_OF_A_PLAIN_ROW -= {"input", "output"}
# In MLflow's and Jaeger's records, such a name has another meaning.
_BESIDE = {"response": "request", "references": "operationname"}
_TYPED = re.compile(r"(string|bool|int|double|array|kvlist|bytes)(Value|_value)")
_SCALARS = (str, int, float, datetime)
_FAILED = re.compile(r"2|(status_?code[_.])?error|in_progress|pending", re.I)


@dataclass
class Event:
    """A log record. Some instrumentations keep each message of a span in one."""

    trace: str
    span: str
    name: str
    body: dict[str, Any]


def spans_in(record: Any) -> Iterator[Span | Event]:
    if isinstance(record, list):
        for inner in record:
            yield from spans_in(inner)
        return
    if not isinstance(record, Mapping):
        return
    record = _in_lower_case(record)
    plain = (name for name in record.keys() & _OF_A_PLAIN_ROW if _BESIDE.get(name) not in record)
    if not all(is_empty(record[name]) for name in plain):
        return
    trace, id_ = (_id(_field(record, name)) for name in ("trace", "id"))
    if trace and id_ and any(map(_OF_A_LOG_RECORD.fullmatch, record)):
        yield Event(trace, id_, *_event(record))
        return
    is_timed = _field(record, "start") and _field(record, "name")
    if trace and id_ and (is_timed or not _OF_A_SPAN.isdisjoint(record)):
        yield _span(record, trace, id_)
    elif (trace or id_) and len(_OF_A_TRACE & record.keys()) > 1:
        yield _span(record, trace or id_, "")
    elif "output" in record and "observations" not in record:
        return  # a result with its trace attached
    for key in filter(_HOLDERS.fullmatch, record):
        yield from spans_in(parsed(record[key]))


def _in_lower_case(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in record.items()}


def _span(record: Mapping[str, Any], trace: str, id_: str) -> Span:
    # An empty column says nothing, but an empty attribute was recorded so.
    own = {
        key.removeprefix("attributes."): value
        for key, value in record.items()
        if not (_HOLDERS.fullmatch(key) or is_empty(value))
    }
    # Langfuse keeps a span's first attributes in its metadata, and Jaeger calls them tags.
    given = _plain(attribute(record, "metadata.attributes")) | own
    given |= _plain(record.get("attributes") or record.get("tags" if "duration" in record else ""))
    span = Span(trace, id_, _id(_field(record, "parent")), str(_field(record, "name") or ""))
    span.attributes = _in_lower_case(given)
    span.events = list(map(_event, _objects(record.get("events"))))
    span.start = _seconds(_field(record, "start") or _field(record, "time"))
    span.end = _seconds(_field(record, "end"))
    if span.start and "operationname" in record:
        span.end = span.start + span.number("microseconds") / 1e6
    span.error = without_own_keys(_error(span, span.attributes | own))
    return span


def _error(span: Span, fields: Mapping[str, Any]) -> str:
    status, http = str(_field(fields, "status")), str(_field(fields, "http"))
    said = _field(fields, "error")
    said = said if str(said).lower() not in ("false", "0", "null") else None
    if http.startswith("5"):
        said = said or f"HTTP status {http}"
    replies = (one for one in span.values("reply") if "error" in str(one))
    has_failed = any(at(one, "0.finish_reason") == "error" for one in replies)
    if any(name == "exception" for name, _ in span.events) and not status.endswith(("OK", "1")):
        has_failed = has_failed or not any(span.values("output"))
    if not (has_failed or said or _FAILED.fullmatch(status)):
        return ""
    raised = (body.get("exception.message") for _, body in span.events)
    why = str(_field(fields, "why") or next(filter(None, raised), said or "an error"))
    return why.partition("Traceback (most recent call last)")[0].strip() or why


def _event(record: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    body = _plain(record.get("attributes")) | _plain(_otlp(record.get("body")))
    return str(_field(record, "event") or body.get("event.name")), body


def _objects(value: Any) -> list[dict[str, Any]]:
    value = parsed(value)
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _field(record: Mapping[str, Any], name: str) -> Any:
    found = (attribute(record, path) for path in _PATHS[name])
    return next(
        (value for value in found if isinstance(value, _SCALARS) and not is_empty(value)), None
    )


def _plain(attributes: Any) -> dict[str, Any]:
    """OTLP lists them as pairs."""
    if isinstance(attributes := parsed(attributes), dict):
        return attributes
    return {str(one.get("key")): _otlp(one.get("value")) for one in _objects(attributes)}


def _otlp(value: Any) -> Any:
    """OTLP puts each value under the name of its type."""
    if not isinstance(value, dict) or not all(_TYPED.fullmatch(str(key)) for key in value):
        return value
    key, inner = next((pair for pair in value.items() if pair[1] is not None), ("", None))
    if isinstance(inner, dict):
        values = inner.get("values") or []
        return list(map(_otlp, values)) if key.startswith("array") else _plain(values)
    return int(str(inner)) if key.startswith("int") and str(inner).isdecimal() else inner


def _id(value: Any) -> str:
    """One id may be written in hex, with a prefix, or in base64."""
    text = "" if value is None else str(value).removeprefix("0x").removeprefix("tr-")
    if re.fullmatch(r"[\w+/]{11}=|[\w+/]{22}==", text, re.A):
        with suppress(ValueError):
            return b64decode(text, validate=True).hex()
    return text


def _seconds(time: Any) -> float | None:
    """A number counts seconds, or their thousandths, millionths or billionths, since 1970."""
    with suppress(TypeError, ValueError):
        number = float(time)
        units = (1, 1e3, 1e6, 1e9)
        return next((number / unit for unit in units if 0 < number / unit < 1e11), None)
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(parsed(time)))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
