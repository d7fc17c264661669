"""Sort the errors of hosted models by body and status."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from judgebench import CallError

_NO_MONEY = re.compile(
    r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|billing_hard_limit"
    r"|specified (workspace )?api usage limits|insufficient (credits|balance)|budget_exceeded"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|context (length|window|size)|prompt is too long"
    r"|maximum model length|input token count|string_above_max_length|request too large"
    r"|exceed context limit|input is too long"
)
_LIMIT_TOO_HIGH = re.compile(
    r"max_?\w*tokens.{0,80}(too large|(?<!must be )greater than|less than or equal|at most|exceed"
    r"|range|maximum)"
    r"|(range|too large|exceeds).{0,40}max_?\w*tokens"
)
_LIMIT_USED_UP = "max_tokens or model output limit was reached"
_NO_QUOTA_TODAY = re.compile(r"limit: 0\b|perday|per_day")
_FILTERED = re.compile(
    r"content_filter|content_policy|moderation|flagged|invalid_prompt|prohibited_content"
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|model_decommissioned|not a valid model|invalid model"
)
_NO_CHAT = re.compile(r"v1/responses|not a chat model|chatcompletion operation does not work")
_WRONG_KEY = re.compile(
    r"invalid_api_key|api key not valid|api_key_invalid|valid api key|no connected db"
)
_DURATION = re.compile(r"([0-9.]+)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    """The server's own words."""
    signs: str
    """Its message, code, type, parameter and details together, in lower case."""
    param: str | None = None
    retry_after: float | None = None
    began: bool = False
    """Whether generation had begun, and so may be billed."""

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str]) -> "Failure":
        if isinstance(body, str):
            with suppress(ValueError):
                body = json.loads(body)
        body = body[0] if isinstance(body, list) and body else body  # Gemini
        error = (body.get("error") or body) if isinstance(body, dict) else body
        error = _without_echoes(error) if isinstance(error, dict) else {"message": error}
        if began := status == 200:  # OpenRouter reports a failure inside a success
            status = int(error["code"]) if str(error.get("code")).isdigit() else 502
        error = _with_providers_reason(error)
        message = str(error.get("message") or error.get("detail") or "no message")
        if message.lstrip().startswith("<"):
            message = re.sub(r"<[^<>]*>", " ", message[:2000])
        signs = json.dumps(error, ensure_ascii=False)[:4000].lower()
        return cls(
            status,
            " ".join(message.split()),
            signs,
            error.get("param"),
            _hint(headers, signs),
            began,
        )

    @property
    def about_the_prompt(self) -> bool:
        return self.status == 413 or bool(
            _TOO_LONG.search(self.signs) or _FILTERED.search(self.signs)
        )

    @property
    def wants_responses(self) -> bool:
        """Whether the model is served only through the Responses API."""
        return self.status in (400, 404) and bool(_NO_CHAT.search(self.signs))

    @property
    def used_up_limit(self) -> bool:
        """Whether it is how some servers say that reasoning left no tokens for a reply."""
        return self.status == 400 and _LIMIT_USED_UP in self.signs

    def classified(self, key_advice: str, url: str) -> CallError:
        error = self._sorted(key_advice, url)
        return CallError(
            error.remedy, error.message, error.retry_after, error.maybe_billed or self.began
        )

    def _sorted(self, key_advice: str, url: str) -> CallError:
        said = f"HTTP {self.status}: {self.message[:400].rstrip('.')}"
        status, signs = self.status, self.signs
        if status == 402 or _NO_MONEY.search(signs):
            return CallError(
                "stop", f"out of money or quota ({said}). Add credit, or raise the limit."
            )
        if status == 429 and _NO_QUOTA_TODAY.search(signs):
            advice = "Waiting a little will not help: raise the quota, or choose another model."
            return CallError("stop", f"no quota is left for today ({said}). {advice}")
        if status == 401 or _WRONG_KEY.search(signs):
            return CallError("stop", f"the API key is wrong or missing ({said}). {key_advice}")
        if status in (404, 405, 410) or _NO_MODEL.search(signs):
            return CallError(
                "stop",
                f"the model was not found at {url} ({said}). It may be misspelt or retired, so "
                "choose another; or the address is wrong: it usually ends in /v1.",
            )
        return self._for_this_request(said, key_advice)

    def _for_this_request(self, said: str, key_advice: str) -> CallError:
        status, signs = self.status, self.signs
        if status in (503, 529):
            return CallError("busy", said, self.retry_after)
        if status == 429 and "request too large" not in signs:
            return CallError("throttled", said, self.retry_after)
        if self.about_the_prompt:
            return CallError("fail" if _FILTERED.search(signs) else "too_long", said)
        if status in (400, 422) and _LIMIT_TOO_HIGH.search(signs):
            return CallError("limit_too_high", said)
        if status == 500:
            return CallError("crashed", said, self.retry_after)
        if status == 403:
            return CallError("stop", f"access was denied ({said}). {key_advice}")
        if status in (408, 409, 425) or status >= 500:
            return CallError("retry", said, self.retry_after, maybe_billed=status in (504, 524))
        return CallError("rejected", said)


def holds_error(body: Any) -> bool:
    """Whether a response with status 200 is a failure all the same."""
    return isinstance(body, dict) and bool(body.get("error")) and not body.get("choices")


def _with_providers_reason(error: dict[str, Any]) -> dict[str, Any]:
    """OpenRouter says only that the provider failed, and passes its answer on as text."""
    metadata = error.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("raw"):
        return error
    inner = Failure.read(0, metadata["raw"], {})
    message = f"{error.get('message')}: {inner.message}"
    details = inner.signs.replace('"', "'")
    return {**error, "message": message, "param": inner.param, "metadata": details}


def _without_echoes(value: Any) -> Any:
    """Some servers quote the request back, and its words must not be taken for theirs."""
    if isinstance(value, dict):
        return {
            k: _without_echoes(v)
            for k, v in value.items()
            if k not in ("input", "flagged_input", "body")
        }
    return list(map(_without_echoes, value)) if isinstance(value, list) else value


def _hint(headers: Mapping[str, str], signs: str) -> float | None:
    """The wait that the server asks for, from the most exact source that it offers."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    if after := headers.get("retry-after"):
        with suppress(ValueError):
            return max(0.0, float(after))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    if asked := re.search(r'(?:try again in |retry in |"retrydelay": ")([0-9][0-9.hms]*)', signs):
        return _duration(asked[1])
    resets = [
        _duration(headers.get(f"x-ratelimit-reset-{unit}", ""))
        for unit in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{unit}") == "0"
    ]
    # These say when the whole quota is back. One call fits sooner, so wait a minute at most.
    return min(max(resets), 60.0) or None if resets else None


def _duration(text: str) -> float:
    with suppress(ValueError):
        return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION.findall(text))
    return 0.0
