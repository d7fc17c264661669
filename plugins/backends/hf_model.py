"""Batched generation with transformers. Importing this imports torch."""

from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
import transformers

from judgebench import CallError, Reply, Request
from judgebench_plugins.backends.hf_chat import ChatFormat, Prompt
from judgebench_plugins.backends.hf_labels import Tokens, label_logprobs
from judgebench_plugins.backends.hf_thinking import ThinkingDecoder, may_start_thinking

_UNDERSTOOD = ("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop", "seed")
_TAG_TOKENS = 8  # enough for any tag that opens thinking
_ROOM_TO_THINK = 1000  # above this limit, a request for labels lets the model think and answer


def resolved_settings(name: str, device: str, dtype: str) -> tuple[str, str, str]:
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    if device == "auto":
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        device = accelerator.type if accelerator else "cpu"
    if dtype == "auto" and device == "cpu":
        dtype = "float32"  # half precision is many times slower on most CPUs
    return name, device, dtype


def served_name(name: str, config: Any) -> str:
    commit = getattr(config, "_commit_hash", None)
    return f"{name}@{commit[:12]}" if commit else name


class LocalModel:
    def __init__(self, name: str, revision: str, device: str, dtype: str, seed: int) -> None:
        name, device, dtype = resolved_settings(name, device, dtype)
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
        sees = hasattr(config, "vision_config")
        self._chat = ChatFormat(name, revision, sees)
        self._tokenizer = self._chat.tokenizer
        self._decoder = ThinkingDecoder(self._tokenizer)
        writer = transformers.AutoModelForCausalLM
        if sees:
            writer = transformers.AutoModelForImageTextToText
        self._model = writer.from_pretrained(name, revision=revision, dtype=dtype).to(device).eval()
        self._context = getattr(config.get_text_config(), "max_position_embeddings", 2**30)
        ends = self._model.generation_config.eos_token_id or self._tokenizer.eos_token_id
        self._ends = set(ends if isinstance(ends, list) else [ends])
        self._name = served_name(name, config)
        self._seed = seed

    def answer(self, requests: Sequence[Request]) -> list[Reply | CallError]:
        """All the requests have the same parameters and labels."""
        first = requests[0]
        if self._chat.image_problem and any(message.images for message in first.messages):
            return [CallError("stop", self._chat.image_problem)] * len(requests)
        prompts = [self._chat.prompt(request) for request in requests]
        if first.labels:
            return self._answer_with_labels(prompts)
        return self._answer(prompts, first.params.get("max_tokens", 1024))

    def _answer_with_labels(self, prompts: Sequence[Prompt]) -> list[Reply | CallError]:
        """The first token of a model that thinks is no verdict, so it gets no log-probabilities."""
        first = prompts[0].request
        outcomes = self._answer(prompts, 1, first.labels)
        unsure = [
            row
            for row, outcome in enumerate(outcomes)
            if isinstance(outcome, Reply) and outcome.logprobs and may_start_thinking(outcome.text)
        ]
        for row, longer in self._answer_rows(prompts, unsure, _TAG_TOKENS).items():
            if _thinks(longer):
                outcomes[row] = longer
        thinking = [row for row, outcome in enumerate(outcomes) if _thinks(outcome)]
        if (limit := first.params.get("max_tokens", 0)) > _ROOM_TO_THINK:
            for row, whole in self._answer_rows(prompts, thinking, limit).items():
                outcomes[row] = whole
            return outcomes
        for outcome in outcomes:
            if isinstance(outcome, Reply) and outcome.reasoning_tokens:
                outcome.finish_reason = "length"
        return outcomes

    def _answer_rows(
        self, prompts: Sequence[Prompt], rows: Sequence[int], most: int
    ) -> dict[int, Reply | CallError]:
        if not rows:
            return {}
        return dict(zip(rows, self._answer([prompts[row] for row in rows], most), strict=True))

    def _answer(
        self, prompts: Sequence[Prompt], most: int, labels: Sequence[str] = ()
    ) -> list[Reply | CallError]:
        inputs = self._chat.encode(prompts, self._model)
        room = self._context - inputs["input_ids"].shape[1]
        if room >= most or (room > 0 and len(prompts) == 1):
            try:
                return list(self._replies(prompts, inputs, min(room, most), labels))
            except torch.OutOfMemoryError:
                problem = "there is not enough memory for this prompt"
        else:
            problem = f"the prompt is longer than the model's context of {self._context:,} tokens"
        if len(prompts) == 1:
            return [CallError("fail", problem)]
        half = len(prompts) // 2  # so that one long prompt does not take the others with it
        left, right = prompts[:half], prompts[half:]
        return self._answer(left, most, labels) + self._answer(right, most, labels)

    def _replies(
        self, prompts: Sequence[Prompt], inputs: Any, most: int, labels: Sequence[str]
    ) -> list[Reply]:
        requests = [prompt.request for prompt in prompts]
        params = requests[0].params
        stops = [stop] if isinstance(stop := params.get("stop") or [], str) else stop
        seeds = [f"{self._seed} {r.params} {r.sample} {r.attempt} {r.messages}" for r in requests]
        sampler = [_SeededSampler(params, seeds)] if params.get("temperature", 1) > 0 else []
        output = self._generate(
            inputs,
            **({"stop_strings": stops, "tokenizer": self._tokenizer} if stops else {}),
            max_new_tokens=most,
            logits_processor=transformers.LogitsProcessorList(sampler),
            output_logits=bool(labels),
        )
        replies = []
        for row, tokens in enumerate(output.sequences[:, inputs["input_ids"].shape[1] :].tolist()):
            reply = self._reply(prompts[row], tokens, stops)
            reply.input_tokens = int(inputs["attention_mask"][row].sum())
            replies.append(reply)
        if labels and not all(map(_thinks, replies)):
            logits_along = partial(self._logits_along, inputs)
            rows = label_logprobs(self._tokenizer, labels, output.logits[0], logits_along)
            for reply, logprobs in zip(replies, rows, strict=True):
                reply.logprobs = None if _thinks(reply) else logprobs
        return replies

    def _logits_along(self, inputs: Any, tokens: Tokens) -> Any:
        """Force the reply to start with `tokens`. Gives the logits before each, and after."""
        start = inputs["input_ids"].shape[1]
        forced = [*tokens, tokens[-1]]  # the last step is run only for its logits
        output = self._generate(
            inputs,
            max_new_tokens=len(forced),
            prefix_allowed_tokens_fn=lambda _, so_far: [forced[len(so_far) - start]],
            output_logits=True,
        )
        return output.logits

    def _generate(self, inputs: Any, **options: Any) -> Any:
        with torch.inference_mode():
            return self._model.generate(
                **inputs,
                **options,
                do_sample=False,
                pad_token_id=self._tokenizer.pad_token_id,
                return_dict_in_generate=True,
            )

    def _reply(self, prompt: Prompt, tokens: list[int], stops: list[str]) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._ends), None)
        whole, reasoning_tokens = self._decoder.decode(prompt.text, tokens[:end])
        text = whole
        for stop in stops:
            text = text.partition(stop)[0]
        ending = "length" if end is None and text == whole else "stop"
        reply = Reply(text.strip(), ending, self._name, output_tokens=len(tokens[:end]))
        reply.reasoning_tokens, reply.notes = reasoning_tokens, prompt.notes
        params = prompt.request.params
        if ignored := [name for name in params if not self._understands(name, params[name])]:
            reply.params = {name: value for name, value in params.items() if name not in ignored}
            reply.notes += (f"transformers has no {' or '.join(ignored)}, so that was left out",)
        return reply

    def _understands(self, name: str, value: object) -> bool:
        if name == "reasoning_effort":
            return value == "none" and self._chat.can_turn_thinking_off
        return name in _UNDERSTOOD


def _thinks(outcome: Reply | CallError) -> bool:
    return isinstance(outcome, Reply) and bool(outcome.reasoning_tokens)


class _SeededSampler:
    """Samples each row from a generator of its own, so a reply does not depend on its batch."""

    def __init__(self, params: Mapping[str, Any], seeds: Sequence[str]) -> None:
        self._warpers = [transformers.TemperatureLogitsWarper(float(params.get("temperature", 1)))]
        for name, warper in (
            ("top_k", transformers.TopKLogitsWarper),
            ("top_p", transformers.TopPLogitsWarper),
            ("min_p", transformers.MinPLogitsWarper),
        ):
            self._warpers += [warper(params[name])] if params.get(name) else []
        numbers = [int(sha256(ascii(seed).encode()).hexdigest()[:15], 16) for seed in seeds]
        self._generators = [torch.Generator().manual_seed(number) for number in numbers]

    def __call__(self, tokens: Any, scores: Any) -> Any:
        for warper in self._warpers:
            scores = warper(tokens, scores)
        # With Gumbel noise added, the highest score is a draw from the softmax.
        draws = [torch.empty(scores.shape[1]).exponential_(generator=g) for g in self._generators]
        return scores - torch.stack(draws).clamp_min(1e-20).log().to(scores.device)
