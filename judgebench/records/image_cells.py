"""What a row's `image` holds: the name of a file, or the picture itself."""

import re
from base64 import b64decode
from collections.abc import Mapping

from judgebench.records.cells import from_cell

# Without `data:`, base64 is known by how a JPEG, PNG, GIF or WebP file starts.
_INLINE = re.compile(r"\s*((?i:data:)|(/9j/|iVBORw0KGgo|R0lGOD|UklGR)[^.]*\Z)")
_HEADER = re.compile(r"\s*data:[^,]{0,200}?(?P<base64>;base64)?,", re.I)


def is_inline(value: object) -> bool:
    """Whether it is a text that holds the picture."""
    return isinstance(value, str) and bool(_INLINE.match(value))


def decoded(text: str) -> bytes:
    """The bytes of a `data:` URI, or of plain base64. The `ValueError` never quotes the text."""
    header = _HEADER.match(text)
    if header and not header["base64"]:
        raise ValueError("is a data: URI that is not in base64")
    letters = "".join(text[header.end() if header else 0 :].split())
    try:
        return b64decode(letters.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        raise ValueError(
            f"holds base64 that is damaged or cut off ({len(text):,} characters)"
        ) from None


def file_name(value: object) -> str | None:
    """None if the cell names no file."""
    value = from_cell(value)
    value = value[0] if isinstance(value, list) and value else value
    value = value.get("path") if isinstance(value, Mapping) else value
    return value if isinstance(value, str) and not is_inline(value) else None
