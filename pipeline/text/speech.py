"""For fact extraction: find the part of a message that is speech, and what it asks of memory."""

import re
from collections.abc import Iterator
from typing import NamedTuple

CONTEXT_OPEN = "<memstream-context>"
CONTEXT_CLOSE = "</memstream-context>"

_CONTEXT = re.compile(rf"{CONTEXT_OPEN}.*?(?:{CONTEXT_CLOSE}|\Z)", re.DOTALL)
# Code fences, a tagged block that begins a line, quoted lines, and captions in square brackets.
_NOT_SPEECH = re.compile(
    r"""(?smx) ```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \"\"\".*?(?:\"\"\"|\Z)
    | ^<(\w[\w-]*+)[^<>\n]*+>.*?(?:</\1>|\Z)
    | ^[ ]*+>[^\n]*
    | (?<!\S)\[(?!masked)[^\[\]\n]*+\]"""
)
_SENTENCE = re.compile(r"\S[^\n]*?(?:[.!?…](?=\s)|$)", re.MULTILINE)
_POLITE = r"(?:(?:please|also|and|oh|ok|just|now|(?:can|could|would|will) you),? ){0,4}"
_REMEMBER = re.compile(
    rf"{_POLITE}(?:remember|(?:do not|don['’]?t) forget|make a note|save to memory)(?: this)?"
    r"(?: that |[:,] | (?=(?:i|we)\b|(?:my|our) .{0,80} (?:is|are|has|have) ))",
    re.IGNORECASE,
)
_FORGET = re.compile(
    rf"{_POLITE}forget (?:that |about |(?:what|everything) i (?:said|told you) about "
    r"|(?=(?:i|my|our|where)\b))",
    re.IGNORECASE,
)
# A role play outlasts its message, and the tagger reads one message at a time.
_ROLE_PLAY_BEGINS = re.compile(
    r"""(?ixm) (?:^|[.!?,:][ ]|\b(?:let['’]?s|let[ ]us|now|please|can[ ](?:you|we)|you[ ]to)[ ])
    (?:pretend|role[ -]?play|act[ ]as|play[ ]the[ ](?:role|part)|you[ ]be[ ]the
      |you[ ]are[ ]now[ ](?:an?|the|my))\b
    | \blet['’]?s\b[^.!?\n]{0,30}\b(?:role[ -]?play|rp|improv|rehearse|mock[ ]interview)\b
    | \b(?:still|stay|staying)[ ]in[ ]character\b
    | ^\*[a-z]+s\b[^*\n]{0,80}\*  # a stage direction
    """
)
_ROLE_PLAY_ENDS = re.compile(
    r"(?i)\b(?:out of character|ooc|in real life|irl|back to reality|stop pretending"
    r"|end (?:of |the )?(?:role[ -]?play|scene)|game over)\b"
)


class TextRange(NamedTuple):
    """A part of a text."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def holds(self, place: int) -> bool:
        return self.start <= place < self.end


def without_context(text: str) -> str:
    """Remove our own context blocks, which would otherwise reinforce what they were made from."""
    return _CONTEXT.sub("", text) if CONTEXT_OPEN in text else text


def own_speech(text: str) -> str:
    """Without what its markup shows to be code, a quotation or a caption."""
    return _NOT_SPEECH.sub("\n", without_context(text)).replace("**", "").strip()


def sentences(text: str) -> list[TextRange]:
    return [TextRange(*found.span()) for found in _SENTENCE.finditer(text)]


def role_play_change(text: str) -> bool | None:
    """True if a role play begins here, False if one ends, and None if neither."""
    if _ROLE_PLAY_ENDS.search(text):
        return False
    return True if _ROLE_PLAY_BEGINS.search(text) else None


def to_remember(text: str) -> Iterator[TextRange]:
    """What follows each "Remember that". "Remember that day in Rome?" asks for nothing."""
    for sentence, rest in _requests(_REMEMBER, text):
        if not rest.of(text).endswith("?") or "you" in text[sentence.start : rest.start].lower():
            yield rest


def to_forget(text: str) -> Iterator[TextRange]:
    """What follows each "Forget that"."""
    return (rest for _, rest in _requests(_FORGET, text))


def _requests(pattern: re.Pattern[str], text: str) -> Iterator[tuple[TextRange, TextRange]]:
    for sentence in sentences(text):
        if found := pattern.match(text, *sentence):
            yield sentence, TextRange(found.end(), sentence.end)
