"""Text as people save it: in any Unicode encoding, with any line ending."""

import json
from pathlib import Path

from memstream.schemas.errors import InvalidInput


def decode_text(raw: bytes, path: Path) -> str:
    if raw.startswith((b"%PDF-", b"PK\x03\x04")):
        raise InvalidInput(f"{path} is not plain text; convert it to text or Markdown first")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        raise InvalidInput(
            f"cannot read {path}: byte {error.start + 1} is not {error.encoding.upper()}; "
            "save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
