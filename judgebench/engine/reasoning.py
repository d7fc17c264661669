"""Learn that a model reasons before it replies, and give it room to.

A task's token limit means the visible reply, but servers count reasoning inside the same limit.
The cache knows a request as the task wrote it, so none of this changes a key.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import inf
from typing import Any

from judgebench.engine.money import most_output_tokens
from judgebench.records.messages import Reply, Request, can_be_read, plain_request
from judgebench.records.thinking import answer_start, missing_opening

FIRST_ROOM = 8_192
MOST_ROOM = 32_768
_LEAST_LIMIT = 16  # with reasoning off, OpenAI gives no probabilities under a very small limit
_CUT_REPLIES_BEFORE_PROBE = 3
_WORD = re.compile(rb" [A-Z]?[a-z]{1,14}\b")
_PLAIN_ENDS = ("stop", "length", None)  # any other may bill for a tool call, or for blocked text
_UNSEEN_TOKENS = 32  # that a server may bill beside the text, such as those that frame it
_OVERRAN = "the answer was longer than the task allows, and was asked for again under its limit"

SWITCHES: Mapping[str, Mapping[str, Any]] = {
    "reasoning_effort=none": {"reasoning_effort": "none"},
    "enable_thinking=false": {"chat_template_kwargs": {"enable_thinking": False}},
}
"""The ways of turning reasoning off, in the order in which they are tried."""


@dataclass(frozen=True)
class Allowance:
    """How one call differs from what the task asked for."""

    room: int = 0
    """Tokens added to the limit. Below 0 where the server refuses the task's own limit."""
    switch: str | None = None
    """One of `SWITCHES`."""
    is_probe: bool = False
    """Whether it is sent only to find out if the model reasons."""
    is_capped: bool = False
    """Whether it has less room than was wanted, since the server refused more."""


class Review(Enum):
    """What to do with a reply."""

    USABLE = auto()
    SEND_AGAIN = auto()
    """The next allowance will be a better one."""
    MAYBE_THINKING = auto()
    """Cut by the limit. It may be thinking whose tag the chat template opened in the prompt."""
    OUT_OF_TOKENS = auto()
    """Reasoning used up the limit, and there is no more room to give."""
    CAPPED = auto()
    """Cut by a limit that was lowered to suit the server."""


@dataclass
class Knowledge:
    """What is known of one model with one set of arguments. The cache keeps it between runs."""

    reasons: bool | None = None
    room: int = FIRST_ROOM
    failed_switches: list[str] = field(default_factory=list)
    writes_tags: bool = False
    """Whether its replies close a thinking tag that the chat template opened."""
    shows_thinking: bool = False
    counts_thinking: bool = False
    """Whether its server has reported reasoning tokens apart."""
    typical_tokens: int = 0

    @property
    def is_transparent(self) -> bool:
        """Whether a reply with no sign of thinking surely had none."""
        return self.shows_thinking or self.counts_thinking


class Reasoning:
    def __init__(
        self, known: Knowledge, params: Mapping[str, Any], limit_is_fixed: bool, is_judge: bool
    ) -> None:
        self.known = known
        self.limit_is_fixed = limit_is_fixed
        self._params = params
        self._switch_works = False
        self._cut_replies = 0
        self._replies = self._unopened = self._reasoned = self._tokens = 0
        self._is_judge = is_judge
        self._overran: dict[int, bool] = {}
        """The prompts whose answers ran into the room, and whether they now go without it."""
        thinking = params.get("thinking")
        if isinstance(thinking, Mapping) and isinstance(thinking.get("budget_tokens"), int):
            # Anthropic refuses a limit below this budget.
            known.reasons, known.room = True, max(known.room, thinking["budget_tokens"])

    def allowance(self, request: Request, most_limit: float = inf) -> Allowance:
        wanted, limit = self._wanted(request), most_output_tokens(request)
        if not limit or limit + wanted.room <= most_limit:
            return wanted
        return replace(wanted, room=int(most_limit) - limit, is_capped=True)

    def _wanted(self, request: Request) -> Allowance:
        known = self.known
        if known.reasons and (switch := self._switch_for(request)):
            return Allowance(switch=switch)
        if self.limit_is_fixed or not most_output_tokens(request):
            return Allowance()
        if self._overran and self._overran.get(_draw(request)):
            return Allowance()
        if known.reasons is None and self._cut_replies >= _CUT_REPLIES_BEFORE_PROBE:
            return Allowance(FIRST_ROOM, is_probe=True)
        return Allowance(known.room if known.reasons else 0)

    def may_have_lacked_room(self, request: Request, reply: Reply) -> bool:
        """Whether it was cut at the task's limit, and hidden reasoning could be the cause."""
        if reply.finish_reason != "length" or reply.reasoning_tokens or self.limit_is_fixed:
            return False
        if request.labels or request.labels_optional:
            return False
        if self.known.is_transparent or _OVERRAN in reply.notes:
            return False
        limit = most_output_tokens(request)
        sent = request if reply.params is None else plain_request(request, reply.params)
        return bool(limit) and most_output_tokens(sent) == limit and not can_be_read(request, reply)

    def lacked_room(self, request: Request, reply: Reply) -> bool:
        """Whether it was cut before the model was known to reason, and must be asked for again."""
        is_suspect = self.may_have_lacked_room(request, reply)
        return is_suspect and bool(self.known.reasons or hidden_tokens(reply))

    def probe_next(self) -> None:
        self._cut_replies = _CUT_REPLIES_BEFORE_PROBE

    def applied(self, request: Request, allowance: Allowance) -> Request:
        """The request that the backend gets."""
        params, limit = request.params, most_output_tokens(request)
        if allowance.switch:
            params = {**params, **SWITCHES[allowance.switch]}
        if limit and (allowance.room or (allowance.switch and not self.limit_is_fixed)):
            name = "max_completion_tokens" if "max_completion_tokens" in params else "max_tokens"
            params = {**params, name: max(limit + allowance.room, _LEAST_LIMIT)}
        return plain_request(request, params)

    def review(self, request: Request, allowance: Allowance, reply: Reply) -> Review:
        """Learn from a reply. Sets its `reasoning_tokens`, where the server did not."""
        limit = most_output_tokens(self.applied(request, allowance))
        self.known.counts_thinking |= bool(reply.reasoning_tokens)
        if thought := self._reasoning_tokens(reply, limit):
            reply.reasoning_tokens, self.known.reasons = thought, True
        if allowance.is_capped and reply.finish_reason == "length" and thought > allowance.room:
            return Review.CAPPED
        if allowance.switch and (thought or answer_start(reply.text)) and not self._switch_works:
            self._give_up(allowance.switch)
            return Review.SEND_AGAIN
        if allowance.switch and not thought:
            self._switch_works = True
            reply.notes += (f"its reasoning was turned off with {allowance.switch}",)
            return Review.USABLE
        if not thought:
            return self._review_plain_reply(request, allowance, reply, limit)
        if not allowance.switch and self._switch_for(request):
            return Review.SEND_AGAIN
        reply.logprobs = None  # they belong to the thinking, not to the verdict
        if reply.finish_reason == "length" and thought > allowance.room and limit:
            return self._out_of_tokens(request, allowance, reply)
        self._count(thought)
        return Review.USABLE

    def drop_switch(self, allowance: Allowance) -> bool:
        """After a refusal. Returns whether the switch may be to blame, and is now given up."""
        if not allowance.switch or self._switch_works:
            return False
        self._give_up(allowance.switch)
        return True

    def to_remember(self) -> Knowledge:
        """Start afresh if the model no longer reasons, as with new weights under one name."""
        if self._replies and not self._tokens:
            return Knowledge(reasons=False)
        return self.known

    def _switch_for(self, request: Request) -> str | None:
        if not (request.labels or request.labels_optional):
            return None
        if self._params.get("reasoning_effort") not in (None, "none"):  # the user wants it on
            return None
        usable = list(SWITCHES)
        if not self.known.shows_thinking or "chat_template_kwargs" in self._params:
            usable.pop()  # only the servers of open models have a template to set
        return next((name for name in usable if name not in self.known.failed_switches), None)

    def _give_up(self, switch: str) -> None:
        if switch not in self.known.failed_switches:
            self.known.failed_switches.append(switch)

    def _reasoning_tokens(self, reply: Reply, limit: int | None) -> int:
        is_cut = reply.finish_reason == "length"
        start = answer_start(reply.text, careful=True)
        if start and missing_opening(reply.text):
            self._unopened += 1
            # A candidate may write the tag once by chance, so it must do so in most replies.
            is_habit = self._unopened > 1 and 2 * self._unopened > self._replies + 1
            self.known.writes_tags |= self._is_judge or is_habit
        if start is None or (start == 0 and is_cut and self._must_be_thinking(reply)):
            start = len(reply.text)
        thinking, visible = len(reply.thinking.strip()) + start, len(reply.text) - start
        self.known.shows_thinking |= thinking > 0
        if is_cut and not reply.text[start:].strip() and (thinking or reply.reasoning_tokens):
            return reply.output_tokens or limit or 1
        if reply.reasoning_tokens:
            return reply.reasoning_tokens
        if thinking:
            written = reply.output_tokens or (thinking + visible) // 4
            return max(1, written * thinking // (thinking + visible))
        is_blank = is_cut and not reply.text.strip() and not reply.logprobs
        if is_blank and len(reply.text) < _UNSEEN_TOKENS and _may_have_reached(reply, limit):
            return limit or 0
        return hidden_tokens(reply)

    def _must_be_thinking(self, cut: Reply) -> bool:
        """A model that closes its thinking with a tag was cut before it got there."""
        return self.known.writes_tags and cut.reasoning_tokens is None and not cut.logprobs

    def _review_plain_reply(
        self, request: Request, allowance: Allowance, reply: Reply, limit: int | None
    ) -> Review:
        if allowance.is_probe and not self.known.reasons:
            self.known.reasons = False
            return Review.SEND_AGAIN
        if self.known.reasons is None:
            is_cut = reply.finish_reason == "length" and reply.reasoning_tokens is None
            is_at_limit = is_cut and reply.output_tokens and _may_have_reached(reply, limit)
            if is_at_limit and not self.limit_is_fixed and not can_be_read(request, reply):
                self._cut_replies += 1
                return Review.MAYBE_THINKING
            self.known.reasons = False
        self._count(0)
        return Review.USABLE if self._is_judge else self._review_length(request, allowance, reply)

    def _review_length(self, request: Request, allowance: Allowance, answer: Reply) -> Review:
        """An answer must not use the room itself, since other models' answers get none."""
        prompt, is_exact = _draw(request), self.known.is_transparent
        if prompt in self._overran:
            answer.notes += (_OVERRAN,) if self._overran[prompt] else ()
            return Review.USABLE
        visible = _visible_tokens(answer, is_exact)
        if allowance.room <= 0 or visible <= (most_output_tokens(request) or 0):
            return Review.USABLE
        self._overran[prompt] = True
        if is_exact:
            self.known.reasons = 2 * self._reasoned >= self._replies
        return Review.SEND_AGAIN

    def _out_of_tokens(self, request: Request, allowance: Allowance, reply: Reply) -> Review:
        if (prompt := _draw(request)) in self._overran:
            self._overran[prompt] = False  # it does think about this one
        if not self.limit_is_fixed and not allowance.switch and allowance.room < MOST_ROOM:
            self.known.room = max(self.known.room, min(4 * allowance.room, MOST_ROOM))
            return Review.SEND_AGAIN
        has_reply = (reply.reasoning_tokens or 0) < (reply.output_tokens or 0) and reply.text
        is_usable = has_reply and can_be_read(request, reply) is not False
        return Review.USABLE if is_usable else Review.OUT_OF_TOKENS

    def _count(self, thought: int) -> None:
        self._replies += 1
        self._reasoned += thought > 0
        self._tokens += thought
        self.known.typical_tokens = round(self._tokens / self._replies)


def hidden_tokens(reply: Reply) -> int:
    """The reasoning of a model whose only sign of it is the bill.

    Any byte of text may be a token, but no tokenizer needs more than one for two bytes of words.
    """
    billed, text = reply.output_tokens or 0, reply.text.encode("utf-8", "replace")
    if billed <= len(text) / 2 + _UNSEEN_TOKENS or reply.finish_reason not in _PLAIN_ENDS:
        return 0
    most_visible = len(text) - sum(map(len, _WORD.findall(text))) / 2
    return billed - len(text) // 4 if billed > most_visible + _UNSEEN_TOKENS else 0


def _draw(request: Request) -> int:
    return hash((request.messages, request.sample))


def _visible_tokens(reply: Reply, bill_is_exact: bool) -> int:
    """The whole bill if ordinary text of this size explains it, and else the fewest it can take."""
    billed, size = reply.output_tokens, len(reply.text.encode("utf-8", "replace"))
    if billed and (bill_is_exact or billed <= size / 4 + _UNSEEN_TOKENS):
        return billed
    return max(len(reply.text.split()), size // 8)


def _may_have_reached(reply: Reply, limit: int | None) -> bool:
    """Whether the reply may have hit its token limit. If not, a higher limit cannot help."""
    return bool(limit and (not reply.output_tokens or reply.output_tokens >= 0.9 * limit))
