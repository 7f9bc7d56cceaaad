"""Spell a memory's or a query's text as keyword search compares it, for the index and ranking."""

import re
import unicodedata

from memstream.pipeline.text.words import base_forms, irregular_verbs

_HAN = "\u3400-\u9fff\uf900-\ufaff"
# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Hangul joins particles to its nouns.
_UNSPACED = re.compile(
    f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af{_HAN}]+"
)
_ASCII_WORDS = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))) * 2
_ONE_HAN = re.compile(f"[{_HAN}]")
# The range holds the vowel signs of Indic scripts, which are not word characters.
_WORD = re.compile(r"(?:[^\W_]+|[\u0900-\u0963\u0966-\u0dff])+")


def searchable(text: str) -> str:
    """In lower case, with irregular verbs in their base form and unspaced scripts cut up."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = _UNSPACED.sub(_pieces, text)
    base = base_forms()
    return " ".join([base.get(word, word) for word in _WORD.findall(text.lower())])


def spellings(root: str) -> tuple[str, ...]:
    """The strings of which `spaced(text)` holds one, if the text has any form of the word."""
    start = root[: max(4, len(root) - 1)]
    return (f" {start}", *(f" {form} " for form in irregular_verbs().get(root, ())))


def spaced(text: str) -> str:
    plain = text.encode().translate(_ASCII_WORDS).decode() if text.isascii() else searchable(text)
    return f" {plain} "


def _pieces(run: re.Match[str]) -> str:
    """Every pair of characters, since a segmenter may cut a query and a text differently.

    Each is spelt in ASCII, so that no tokenizer splits it at a vowel sign or folds that away.
    """
    text = run[0]
    pairs = [text[place : place + 2] for place in range(len(text) - 1)]
    pieces = [*pairs, *_ONE_HAN.findall(text)] or [text]
    return "".join(f" u{piece.encode('utf-16-be').hex()}0 " for piece in pieces)
