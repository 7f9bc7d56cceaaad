"""Cut a long text into passages that the embedder sees whole, for `write/prepare.py`."""

from semantic_text_splitter import MarkdownSplitter, TextSplitter

# About 200 tokens, inside the embedder's window of 256. Other scripts spend more tokens on a
# character, roughly as they spend more bytes.
_PASSAGE_BYTES = 900


def passages(text: str, *, markdown: bool = False) -> list[str]:
    """With `markdown`, headings and code blocks are respected where the text has any."""
    text = text.strip()
    size = len(text.encode())
    if size <= _PASSAGE_BYTES:
        return [text] if text else []
    splitter = MarkdownSplitter if markdown else TextSplitter
    return splitter(_PASSAGE_BYTES * len(text) // size).chunks(text)
