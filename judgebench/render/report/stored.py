"""The images of the listed cases."""

from base64 import b64encode
from collections.abc import Iterator

from judgebench.records.messages import Image
from judgebench.render.report import choice


class Images:
    """Numbers the images that fit in the page, and reads one at a time."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._kept: list[Image] = []
        self._room = choice.MOST_IMAGE_BYTES

    @property
    def left_out(self) -> int:
        return len(self._numbers) - len(self._kept)

    def number(self, image: Image) -> int:
        """-1 if there is no room for it."""
        if image.sha256 not in self._numbers:
            fits = (size := len(image.data)) <= self._room
            self._numbers[image.sha256] = len(self._kept) if fits else -1
            if fits:
                self._room -= size
                self._kept.append(image)
        return self._numbers[image.sha256]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The media type of each, and its bytes in base64."""
        return ((image.media_type, b64encode(image.data).decode()) for image in self._kept)
