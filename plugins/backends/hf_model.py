"""Batched generation with transformers. Importing this imports torch."""

import io
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
import transformers

from judgebench import CallError, Message, Reply, Request

_UNDERSTOOD = ("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop", "seed")


class LocalModel:
    def __init__(self, name: str, revision: str, device: str, dtype: str, seed: int) -> None:
        name = str(Path(name).expanduser()) if name.startswith("~") else name
        if device == "auto":
            accelerator = torch.accelerator.current_accelerator(check_available=True)
            device = accelerator.type if accelerator else "cpu"
        if dtype == "auto" and device == "cpu":
            dtype = "float32"  # half precision is many times slower on most CPUs
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
        self._sees = hasattr(config, "vision_config")
        reader, writer = transformers.AutoTokenizer, transformers.AutoModelForCausalLM
        if self._sees:
            reader, writer = transformers.AutoProcessor, transformers.AutoModelForImageTextToText
        self._processor = reader.from_pretrained(name, revision=revision)
        if not self._processor.chat_template:
            raise ValueError("it has no chat template. Use an instruction-tuned model.")
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._tokenizer.padding_side = "left"
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._model = writer.from_pretrained(name, revision=revision, dtype=dtype).to(device).eval()
        self._context = getattr(config.get_text_config(), "max_position_embeddings", 2**30)
        ends = self._model.generation_config.eos_token_id or self._tokenizer.eos_token_id
        self._ends = set(ends if isinstance(ends, list) else [ends])
        commit = getattr(config, "_commit_hash", None)
        self._name = f"{name}@{commit[:12]}" if commit else name
        self._seed = seed

    def answer(self, requests: Sequence[Request]) -> list[Reply | CallError]:
        """All the requests have the same parameters and labels."""
        if not self._sees and any(message.images for message in requests[0].messages):
            return [CallError("stop", "it cannot see images. Use a vision model.")] * len(requests)
        inputs = self._encode(requests)
        room = self._context - inputs["input_ids"].shape[1]
        wanted = 1 if requests[0].labels else requests[0].params.get("max_tokens", 1024)
        if room >= wanted or (room > 0 and len(requests) == 1):
            try:
                return list(self._generate(requests, inputs, min(room, wanted)))
            except torch.OutOfMemoryError:
                problem = "there is not enough memory for this prompt"
        else:
            problem = f"the prompt is longer than the model's context of {self._context:,} tokens"
        if len(requests) == 1:
            return [CallError("fail", problem)]
        half = len(requests) // 2  # so that one long prompt does not take the others with it
        return self.answer(requests[:half]) + self.answer(requests[half:])

    def _encode(self, requests: Sequence[Request]) -> Any:
        chats = [list(map(self._turn, request.messages)) for request in requests]
        texts = self._processor.apply_chat_template(
            chats, add_generation_prompt=True, tokenize=False
        )
        options: dict[str, Any] = {
            "padding": True,
            "add_special_tokens": False,
            "return_tensors": "pt",
            "verbose": False,  # it would warn of running a prompt that we refuse as too long
        }
        images = [[_opened(i.data) for m in r.messages for i in m.images] for r in requests]
        if any(images):
            options["images"] = images
        inputs = self._processor(text=texts, **options).to(self._model.device)
        return inputs.to(self._model.dtype) if any(images) else inputs

    def _turn(self, message: Message) -> dict[str, Any]:
        parts = [
            *({"type": "image"} for _ in message.images),
            {"type": "text", "text": message.content},
        ]
        return {"role": message.role, "content": parts if self._sees else message.content}

    def _generate(self, requests: Sequence[Request], inputs: Any, most: int) -> list[Reply]:
        params, labels = requests[0].params, requests[0].labels
        stops = [stop] if isinstance(stop := params.get("stop") or [], str) else stop
        seeds = [f"{self._seed} {r.params} {r.sample} {r.attempt} {r.messages}" for r in requests]
        sampler = [_SeededSampler(params, seeds)] if params.get("temperature", 1) > 0 else []
        with torch.inference_mode():
            output = self._model.generate(
                **inputs,
                **({"stop_strings": stops, "tokenizer": self._tokenizer} if stops else {}),
                max_new_tokens=most,
                do_sample=False,
                logits_processor=transformers.LogitsProcessorList(sampler),
                pad_token_id=self._tokenizer.pad_token_id,
                output_logits=bool(labels),
                return_dict_in_generate=True,
            )
        replies = []
        for row, tokens in enumerate(output.sequences[:, inputs["input_ids"].shape[1] :].tolist()):
            reply = self._reply(tokens, stops, params)
            reply.input_tokens = int(inputs["attention_mask"][row].sum())
            reply.logprobs = self._logprobs(output.logits[0][row], labels) if labels else None
            replies.append(reply)
        return replies

    def _reply(self, tokens: list[int], stops: list[str], params: Mapping[str, Any]) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._ends), None)
        whole = text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True)
        for stop in stops:
            text = text.partition(stop)[0]
        ending = "length" if end is None and text == whole else "stop"
        reply = Reply(text.strip(), ending, self._name, output_tokens=len(tokens[:end]))
        if ignored := [name for name in params if name not in _UNDERSTOOD]:
            reply.params = {name: value for name, value in params.items() if name in _UNDERSTOOD}
            reply.notes = (f"transformers has no {' or '.join(ignored)}, so that was left out",)
        return reply

    def _logprobs(self, logits: Any, labels: Sequence[str]) -> dict[str, float]:
        logprobs = logits.float().log_softmax(-1)
        firsts = [self._tokenizer.encode(label, add_special_tokens=False)[0] for label in labels]
        tokens = [*firsts, *logprobs.topk(20).indices.tolist()]
        by_chance = sorted(tokens, key=lambda token: float(logprobs[token]))
        return {self._tokenizer.decode([token]): float(logprobs[token]) for token in by_chance}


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


def _opened(data: bytes) -> Any:
    from PIL import Image

    return Image.open(io.BytesIO(data)).convert("RGB")
