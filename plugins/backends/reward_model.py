"""Score conversations with a sequence classifier. Importing this imports torch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from math import isfinite
from typing import Any, NamedTuple

import torch
import transformers
from jinja2 import TemplateError

from judgebench import CallError, Message, Reply, Request
from judgebench_plugins.backends.hf_chat import as_turn
from judgebench_plugins.backends.hf_model import resolved_settings, served_name
from judgebench_plugins.backends.roles import without_system

# The makers' README gives rules for this family alone, so we know it by its name.
_SKYWORK, _SKYWORK_CONTEXT = "skywork-reward-v2", 16_384
_SYSTEM_MOVED = "the model takes no system message, so it was sent as user text"
_CUT_BY_TEMPLATE = (
    "the model's chat template would leave out or change a part of the answer. "
    "Look in the answer for a tag such as </think>"
)


class _Input(NamedTuple):
    tokens: Mapping[str, list[int]]
    notes: tuple[str, ...]


class RewardModel:
    def __init__(self, name: str, revision: str, device: str, dtype: str) -> None:
        name, device, dtype = resolved_settings(name, device, dtype)
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, revision=revision, dtype=dtype, output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):  # transformers fills them at random
            raise ValueError(
                f"it has no weights for {missing[0]}, so it is no reward model of a standard kind. "
                "For a chat model, use hf/ in place of reward/."
            )
        if model.config.num_labels != 1:
            raise ValueError(f"its head gives {model.config.num_labels} numbers, and not one.")
        self._model, self._config = model.to(device).eval(), model.config.get_text_config()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        self._padding = getattr(self._config, "pad_token_id", None)
        self._context = getattr(self._config, "max_position_embeddings", 2**30)
        if not self._tokenizer.chat_template:  # some encoders have more positions than they can use
            self._context = min(self._context, self._tokenizer.model_max_length)
        self._is_skywork = _SKYWORK in name.lower()
        if self._is_skywork:  # the longest that it was trained on
            self._context = min(self._context, _SKYWORK_CONTEXT)
        self._name = served_name(name, model.config)

    def answer(self, requests: Sequence[Request]) -> list[Reply | CallError]:
        inputs = [self._input(request.messages) for request in requests]
        replies = iter(self._replies([one for one in inputs if isinstance(one, _Input)]))
        return [next(replies) if isinstance(one, _Input) else one for one in inputs]

    def _input(self, messages: Sequence[Message]) -> _Input | CallError:
        """With no chat template, the model gets a pair of texts: all before the answer, and it."""
        answer, is_moved = messages[-1].text, False
        if not self._tokenizer.chat_template:
            before = "\n\n".join(message.text for message in messages[:-1])
            encoded = self._tokenizer([before], [answer], verbose=False)
        else:
            text, is_moved = self._text(messages)
            # Qwen3's template, for one, drops text around </think>. Many trim white space.
            if "".join(answer.split()) not in "".join(text.split()):
                return CallError("fail", _CUT_BY_TEMPLATE)
            if self._is_skywork:  # its BOS token comes from the tokenizer, and not the template
                text = text.removeprefix(self._tokenizer.bos_token or "")
            encoded = self._tokenizer([text], add_special_tokens=self._is_skywork, verbose=False)
        tokens = {name: rows[0] for name, rows in encoded.items()}
        # Cutting it would score only the start of the answer, or none of it.
        if len(tokens["input_ids"]) > self._context:
            context = f"the model's context of {self._context:,} tokens"
            return CallError("fail", f"the conversation is longer than {context}")
        return _Input(tokens, (_SYSTEM_MOVED,) if is_moved else ())

    def _text(self, messages: Sequence[Message]) -> tuple[str, bool]:
        """The conversation in the chat template, and whether system text became user text."""
        has_system = any(message.role == "system" for message in messages)
        if not (has_system and self._is_skywork):
            with suppress(TemplateError):
                return self._rendered(messages), False
        return self._rendered(without_system(messages)), has_system

    def _rendered(self, messages: Sequence[Message]) -> str:
        chat = [as_turn(message) for message in messages]
        return str(self._tokenizer.apply_chat_template(chat, tokenize=False))

    def _replies(self, batch: Sequence[_Input]) -> list[Reply | CallError]:
        if not batch:
            return []
        try:
            with torch.inference_mode():
                inputs = self._padded([one.tokens for one in batch])
                scores = self._model(**inputs).logits[:, 0].float().tolist()
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                return [CallError("fail", "there is not enough memory for this conversation")]
            half = len(batch) // 2
            return self._replies(batch[:half]) + self._replies(batch[half:])
        return [
            Reply(f"{score:.9g}", "stop", self._name, len(tokens["input_ids"]), 0, notes=notes)
            if isfinite(score)
            else CallError("fail", f"the model gave {score}; try dtype=float32")
            for score, (tokens, notes) in zip(scores, batch, strict=True)
        ]

    def _padded(self, batch: Sequence[Mapping[str, list[int]]]) -> dict[str, Any]:
        """A decoder scores the last token that is not padding, so padding must end no row."""
        last_tokens = {one["input_ids"][-1] for one in batch}
        padding = self._padding
        if padding is None:
            padding = self._config.pad_token_id = next(n for n in count() if n not in last_tokens)
        width = max(len(one["input_ids"]) for one in batch)
        inputs = {}
        for name in batch[0]:
            fill = padding if name == "input_ids" else 0
            rows = [one[name] + [fill] * (width - len(one[name])) for one in batch]
            inputs[name] = torch.tensor(rows, device=self._model.device)
        return inputs
