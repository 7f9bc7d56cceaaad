"""Keep the sentences in which a speaker speaks for themselves, about the real world."""

import re
from dataclasses import dataclass

from memstream.pipeline.stages.language.words import Word, mentions, phrases, tokenise, words

CONTEXT_OPEN = "<memstream-context>"
CONTEXT_CLOSE = "</memstream-context>"
# Past this a message is a document, whoever typed it, and only its two ends are the speaker's.
_MAX_CHARS = 4000
_MAX_WORDS = 80
_CASTING = ("you are now", "you be the", "i will be the", "i will play")

_CONTEXT = re.compile(rf"{CONTEXT_OPEN}.*?(?:{CONTEXT_CLOSE}|\Z)", re.DOTALL)
_NOT_SPEECH = re.compile(
    r"""(?smx) ```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \"\"\".*?(?:\"\"\"|\Z)
    | <(\w[\w-]*)[^<>]*>.*?</\1>
    | ^(?:[ ]{4}|\t|[ ]*(?:>|\#|//|\$[ ]))[^\n]*
    | ^[^\n]*(?:[{};][ ]*$|[ ]=+[ ]|\w\([^\n]*\):)[^\n]*
    | \[(?!masked)[^\[\]\n]*\]"""
)
_QUOTED = re.compile(
    r"""["“«]([^"“”«»]*)(?:["”»]|\Z)|(?<!\w)['‘]((?:[^'’\n]|['’](?=\w))+)['’](?!\w)"""
)
_LETTER = re.compile(
    r"(?im)(?:^|(?<=[:.?!] ))(?:dear \w[\w .]{0,40}[,:]|to whom it may|(?:from|subject): |-{3,})"
)
_STAGE_DIRECTION = re.compile(r"(?<![*\w])\*[a-z]+s\b[^*\n]*\*(?!\*)")
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?…]+(?=\s|$)|$)", re.MULTILINE)


@dataclass(frozen=True)
class Speech:
    sentences: tuple[tuple[Word, ...], ...]
    pretending: bool | None = None  # a game begins or ends here; None if it does neither


def without_context(text: str) -> str:
    """Remove our own context blocks, which would otherwise reinforce what they were made from."""
    return _CONTEXT.sub("", text) if CONTEXT_OPEN in text else text


def own_speech(text: str) -> Speech:
    if len(text) > _MAX_CHARS:
        lines = text.strip().splitlines()
        text = "\n".join(line for line in (lines[0], lines[-1]) if len(line) < 500)
    if _STAGE_DIRECTION.search(text):
        return Speech(())
    text = _NOT_SPEECH.sub(" ", text).replace("`", "").replace("**", "")
    text = _QUOTED.sub(_unquote, _before_pasted(text))
    kept: list[tuple[Word, ...]] = []
    pretending = None
    for sentence in _sentences(text):
        run = tokenise(sentence.lstrip("-*• "))
        if mentions(run, "sincere"):
            pretending = False
        elif _sets_scene(run, "pretending"):
            return Speech(tuple(kept), True)
        if mentions(run, "joking"):
            return Speech((), pretending)
        if _sets_scene(run, "supposing") or (run and run[0].low == "say"):
            break
        if 0 < len(run) <= _MAX_WORDS and _is_english(run):
            kept.append(tuple(run))
    return Speech(tuple(kept), pretending)


def _sets_scene(run: list[Word], name: str) -> bool:
    """ "Imagine that" does; "I can't imagine" and "they act as a team" do not."""
    for match in phrases(name).within(run):
        before = run[match.start - 1].low if match.start else ""
        if match.meaning in ("improv", "my character") and not match.meaning.endswith(
            run[match.end - 1].low
        ):
            continue  # "improve" and "my characters" have the same stems
        if match.meaning in _CASTING:
            # Phrases match in any inflection, and "you're great" gives no one a part.
            said = " ".join(w.low for w in run[match.start :])
            if not said.startswith(match.meaning) or not any(w.low == "you" for w in run):
                continue
        verb = match.meaning in (
            *_CASTING,
            "imagine",
            "suppose",
            "assume",
            "pretend",
            "act as",
            "say that",
        )
        if not verb or before in ("", ",", ":", "us", "now", "just", "please", "so", "ok", "you"):
            return True
    return False


def _is_english(run: list[Word]) -> bool:
    plain = [w for w in run if w.low[0].isalpha() and not w.name]
    return sum(not w.low.isascii() for w in plain) * 3 <= len(plain)


def _unquote(match: re.Match[str]) -> str:
    """A title or a name in quotes stays. A sentence in quotes is someone else's."""
    inner = match[1] or match[2] or ""
    run = tokenise(inner)
    spoken = any(w.low in ("i", "my", "we", "our", "me") or w.among("auxiliaries") for w in run)
    if len(run) <= 5 and not spoken:
        return inner.rstrip(".,!?")
    return " something. " if inner.rstrip().endswith((".", "!", "?")) else " something "


def _before_pasted(text: str) -> str:
    if letter := _LETTER.search(text):
        text = text[: letter.start()]
    for mark in re.finditer(r":\s|\n", text):
        lead = re.split(r"[.!\n]\s", text[: mark.start()].rstrip(".!? "))[-1]
        run = tokenise(lead)
        asks = mark[0] == "\n" and any(w.low in ("this", "following", "below") for w in run)
        task = bool(run) and run[0].form == "base" and any(w.low in ("this", "these") for w in run)
        if ((task and not mentions(run, "restating")) or mentions(run, "pasting")) and (
            mark[0] != "\n" or asks
        ):
            return text[: mark.start()]
    return text


def _sentences(text: str) -> list[str]:
    found: list[str] = []
    abbreviated = False
    for match in _SENTENCE.finditer(text):
        sentence = match[0].strip()
        if abbreviated:
            found[-1] += " " + sentence
        elif sentence:
            found.append(sentence)
        last = sentence.rpartition(" ")[2].lower()
        abbreviated = last.endswith(".") and last[:-1] in words("titles") - {"no", "etc"}
    return found
