"""Change a conversation for a model that refuses system messages."""

from collections.abc import Sequence
from dataclasses import replace

from judgebench import Message


def without_system(messages: Sequence[Message]) -> tuple[Message, ...]:
    """System text joins the user text next to it, since such models need the roles to alternate."""
    merged: list[Message] = []
    for message in messages:
        if message.role == "system":
            message = replace(message, role="user")
        if merged and merged[-1].role == message.role == "user":
            earlier = merged.pop()
            content = f"{earlier.content}\n\n{message.content}"
            images = earlier.images + message.images
            message = Message("user", content, images, images_last=message.images_last)
        merged.append(message)
    return tuple(merged)
