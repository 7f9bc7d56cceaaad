"""Text as people save it: in any Unicode encoding, with any line ending."""

import codecs
from pathlib import Path

from memstream.schemas.errors import InvalidInput


def encoding_of(start: bytes) -> str:
    """By the byte-order mark, or else by where the zero bytes of a first ASCII letter fall."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = "".join("x" if byte else "0" for byte in start[:4])
    wide = {"000x": "utf-32-be", "x000": "utf-32-le", "0x0x": "utf-16-be", "x0x0": "utf-16-le"}
    return wide.get(zeros, "utf-8-sig")


def decode_text(raw: bytes, path: Path) -> str:
    if raw.startswith((b"%PDF-", b"PK\x03\x04")):
        raise InvalidInput(f"{path} is not plain text; convert it to text or Markdown first")
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        raise InvalidInput(
            f"cannot read {path}: byte {error.start + 1} is not {error.encoding.upper()}; "
            "save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
