"""Turn requests into a transformers model's input, through its chat template."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import transformers
from jinja2 import TemplateError

from judgebench import Message, Request
from judgebench_plugins.backends.roles import without_system

_INSTALL_TORCHVISION = (
    "Install it together with torch, so that their versions match: "
    "pip install --upgrade torch torchvision"
)


@dataclass(frozen=True)
class Prompt:
    request: Request
    text: str
    notes: tuple[str, ...] = ()


class ChatFormat:
    def __init__(self, name: str, revision: str, sees: bool) -> None:
        self.image_problem = None if sees else "it cannot see images. Use a vision model."
        self._takes_parts = sees
        loader = transformers.AutoProcessor if sees else transformers.AutoTokenizer
        try:
            self._processor = loader.from_pretrained(name, revision=revision)
        except (ImportError, ValueError) as error:
            if not sees or find_spec("torchvision") or "torchvision" not in str(error).lower():
                raise
            self._load_for_text(name, revision)
        if not self._processor.chat_template:
            raise ValueError("it has no chat template. Use an instruction-tuned model.")
        self.can_turn_thinking_off = "enable_thinking" in str(self._processor.chat_template)
        self.tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    def _load_for_text(self, name: str, revision: str) -> None:
        """Text needs only the tokenizer, and the processor's template so that prompts match."""
        self.image_problem = f"it needs torchvision to see images. {_INSTALL_TORCHVISION}"
        self._processor = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        settings, _ = transformers.ProcessorMixin.get_processor_dict(name, revision=revision)
        if template := settings.get("chat_template"):
            self._processor.chat_template = template
        else:
            self._takes_parts = False

    def prompt(self, request: Request) -> Prompt:
        options = {}
        if self.can_turn_thinking_off and request.params.get("reasoning_effort") == "none":
            options["enable_thinking"] = False
        try:
            return Prompt(request, self._render(request.messages, options))
        except TemplateError:
            if all(message.role != "system" for message in request.messages):
                raise
        note = "the chat template refused the system message, so it was sent as user text"
        return Prompt(request, self._render(without_system(request.messages), options), (note,))

    def encode(self, prompts: Sequence[Prompt], model: Any) -> Any:
        options: dict[str, Any] = {
            "padding": True,
            "add_special_tokens": False,
            "return_tensors": "pt",
            "verbose": False,  # it would warn of running a prompt that we refuse as too long
        }
        images = [_images(prompt.request) for prompt in prompts]
        if any(images):
            options["images"] = images
        texts = [prompt.text for prompt in prompts]
        inputs = self._processor(text=texts, **options).to(model.device)
        return inputs.to(model.dtype) if any(images) else inputs

    def _render(self, messages: Sequence[Message], options: dict[str, bool]) -> str:
        chat = [self._turn(message) for message in messages]
        text: str = self._processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=False, **options
        )
        return text

    def _turn(self, message: Message) -> dict[str, Any]:
        images = [{"type": "image"} for _ in message.images]
        parts = message.in_order(images, [{"type": "text", "text": message.text}])
        return as_turn(message) | ({"content": parts} if self._takes_parts else {})


def as_turn(message: Message) -> dict[str, Any]:
    """Tool use goes as text, since a template that lacks a place for it would drop it."""
    return {"role": "user" if message.role == "tool" else message.role, "content": message.text}


def _images(request: Request) -> list[Any]:
    return [_opened(image.data) for message in request.messages for image in message.images]


def _opened(data: bytes) -> Any:
    from PIL import Image

    return Image.open(io.BytesIO(data)).convert("RGB")
