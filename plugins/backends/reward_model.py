"""Score conversations with a sequence classifier. Importing this imports torch."""

from collections.abc import Mapping, Sequence
from itertools import count
from math import isfinite
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from judgebench import CallError, Message, Reply, Request
from judgebench_plugins.backends.hf_chat import as_turn
from judgebench_plugins.backends.hf_model import resolved_settings, served_name
from judgebench_plugins.backends.roles import without_system

Encoded = Mapping[str, list[int]]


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
        self._name = served_name(name, model.config)

    def answer(self, requests: Sequence[Request]) -> list[Reply | CallError]:
        encoded = [self._encoded(request.messages) for request in requests]
        fitting = [one for one in encoded if len(one["input_ids"]) <= self._context]
        replies = iter(self._replies(fitting))
        # Cutting it would score only the start of the answer, or none of it.
        too_long = (
            f"the conversation is longer than the model's context of {self._context:,} tokens"
        )
        return [
            next(replies) if len(one["input_ids"]) <= self._context else CallError("fail", too_long)
            for one in encoded
        ]

    def _encoded(self, messages: Sequence[Message]) -> Encoded:
        """With no chat template, the model gets a pair of texts: all before the answer, and it."""
        encoded: Encoded
        if not self._tokenizer.chat_template:
            before = "\n\n".join(message.text for message in messages[:-1])
            encoded = self._tokenizer([before], [messages[-1].text], verbose=False)
        else:
            try:
                text = self._rendered(messages)
            except TemplateError:
                text = self._rendered(without_system(messages))
            encoded = self._tokenizer([text], add_special_tokens=False, verbose=False)
        return {name: rows[0] for name, rows in encoded.items()}  # type: ignore[misc]

    def _rendered(self, messages: Sequence[Message]) -> str:
        chat = [as_turn(message) for message in messages]
        return str(self._tokenizer.apply_chat_template(chat, tokenize=False))

    def _replies(self, batch: Sequence[Encoded]) -> list[Reply | CallError]:
        if not batch:
            return []
        try:
            with torch.inference_mode():
                scores = self._model(**self._padded(batch)).logits[:, 0].float().tolist()
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                return [CallError("fail", "there is not enough memory for this conversation")]
            half = len(batch) // 2
            return self._replies(batch[:half]) + self._replies(batch[half:])
        return [
            Reply(f"{score:.9g}", "stop", self._name, len(one["input_ids"]), 0)
            if isfinite(score)
            else CallError("fail", f"the model gave {score}; try dtype=float32")
            for score, one in zip(scores, batch, strict=True)
        ]

    def _padded(self, batch: Sequence[Encoded]) -> dict[str, Any]:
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
