"""Estimate a text's tokens, for the block. The reader's tokenizer is unknown, so this errs high."""

import re

# One token each: part of a word, three digits, an ASCII mark or a line end.
_PIECE = re.compile(r"[A-Z]{1,2}(?![a-z])|[A-Za-z][a-z]{0,6}|[0-9]{1,3}|[!-~\n]")


def count_tokens(text: str) -> int:
    wide = 0 if text.isascii() else len(text.encode()) - len(text.encode("ascii", "ignore"))
    return max(len(_PIECE.findall(text)) + (wide + 1) // 2, (len(text) + 3) // 4)


def shortened(text: str, most: int) -> str:
    while (tokens := count_tokens(text)) > most and len(text) > 1:
        cut = text[: min(len(text) - 2, len(text) * most // tokens)]
        text = (cut.rpartition(" ")[0] if " " in cut[-20:] else cut) + "…"
    return text
