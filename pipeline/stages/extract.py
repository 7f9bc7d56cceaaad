"""Find the plain statements in a message."""

import re
from dataclasses import dataclass

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_COUNT = rf"(?P<count>\d+|{'|'.join(_NUMBERS)})"
_LEAD = r"(?:(?:actually|now|also|and|well|so),? )*"
_WE = r"(?:we|i)(?:'re| are|'m| am| have) (?:now )?"
_FORMS = [
    (rf"{_WE}(?:a team of |up to |down to )?{_COUNT} (?P<key>\w+s)\b.*", None, False),
    (r"(?:my|our) (?P<key>[\w ]{2,40}?) (?:is|are) (?:now )?(?P<value>(?!not ).+)", None, False),
    (r"(?:i|we) (?:now )?(?:live in|moved to) (?P<value>.+)", "home", False),
    (r"i (?:now )?work (?:at|for) (?P<value>.+)", "employer", False),
    (r"i(?:'m| am) (?:also )?allergic to (?P<value>.+)", "allergy", True),
]  # fmt: skip


@dataclass(frozen=True)
class Statement:
    key: str
    value: str
    text: str
    many: bool = False


def normal(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


def extract(text: str) -> list[Statement]:
    found = []
    for sentence in re.split(r"(?<=[.!?])\s+", text.replace("’", "'")):
        if sentence.endswith("?"):
            continue
        for form, key, many in _FORMS:
            if match := re.fullmatch(_LEAD + form, normal(sentence)):
                parts = match.groupdict()
                value = parts.get("count") or parts["value"].removesuffix(" now")
                value = str(_NUMBERS.index(value)) if value in _NUMBERS else value
                found.append(Statement(key or parts["key"], value, sentence, many))
                break
    return found
