"""Mask secrets and private parts. Twice does no harm, so the client and the writer both do it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from memstream.pipeline.tables import table
from memstream.schemas.events import (
    MAX_EVENT_BYTES,
    MAX_STEP_CHARS,
    Event,
    MessageEvent,
    PlanEvent,
    ProposalEvent,
)

# Ids, tenants and users are left alone: masking could make two of them one. So is a record's
# value, which must come back exactly.
_FREE_TEXT = ("text", "note", "result", "target", "to", "source", "metadata", "summary", "failure")
# Also as JSON may spell it, in a record that could not be read.
_PRIVATE = re.compile(r"(?:<|\\u003c)(?P<closing>\\?/)?private(?:>|\\u003e)", re.IGNORECASE)


@dataclass(frozen=True)
class _Rule:
    label: str
    hints: tuple[str, ...]
    pattern: re.Pattern[str]
    luhn: bool

    def replace(self, match: re.Match[str]) -> str:
        if self.luhn and not _passes_luhn(match[0]):
            return match[0]
        start, end = match.span("secret" if "secret" in self.pattern.groupindex else 0)
        before, after = match.string[match.start() : start], match.string[end : match.end()]
        return f"{before}[masked {self.label}]{after}"


@cache
def _rules() -> list[_Rule]:
    return [
        _Rule(row["label"], tuple(row["hints"]), re.compile(row["pattern"]), "luhn" in row)
        for row in table("text/secrets")["patterns"]
    ]


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _without_private(text: str) -> str:
    """A part that is never closed runs to the end of the text, and parts may nest."""
    kept, depth, start = [], 0, 0
    for found in _PRIVATE.finditer(text):
        if not found["closing"]:
            kept += [] if depth else [text[start : found.start()], "[masked private]"]
            depth += 1
        elif depth:
            depth, start = depth - 1, found.end()
    return "".join(kept) + ("" if depth else text[start:])


def mask(text: str) -> str:
    """The text with its private parts and secrets replaced by labels."""
    text = _without_private(text)
    lower = text.lower()
    for rule in _rules():
        if any(hint in lower for hint in rule.hints):
            text = rule.pattern.sub(rule.replace, text)
    return text


def redact(event: Event) -> Event:
    """The event with all of its free text masked."""
    masked = {name: mask_value(value) for name in _FREE_TEXT if (value := vars(event).get(name))}
    if isinstance(event, MessageEvent):
        masked["messages"] = tuple(
            message.model_copy(update={"content": mask(message.content)})
            for message in event.messages
        )
    if isinstance(event, ProposalEvent):
        masked["claims"] = [c.model_copy(update={"text": mask(c.text)}) for c in event.claims]
    if isinstance(event, PlanEvent):
        # A mask can be longer than what it hides, and a step must stay within its limit.
        masked["steps"] = [
            step.model_copy(update={"text": mask(step.text)[:MAX_STEP_CHARS]})
            for step in event.steps
        ]
    return event.model_copy(update=masked)


def mask_value(value: Any, name: str = "") -> Any:
    """A JSON value with its texts masked. Under a `name` such as "password", the whole text is."""
    if isinstance(value, dict):
        return {mask(key): mask_value(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_value(item, name) for item in value]
    if not isinstance(value, str):
        return value
    return "[masked secret]" if re.search(table("text/secrets")["names"], name) else mask(value)


def mask_raw(raw: bytes) -> str:
    """The text of a record that may be anything at all."""
    text = raw[: 2 * MAX_EVENT_BYTES].decode("utf-8", "backslashreplace")
    # An escape's last letter would otherwise read as the start of the secret after it.
    return re.sub(r"(\\[nrt])\x1f", r"\1", mask(re.sub(r"(\\[nrt])", "\\1\x1f", text)))
