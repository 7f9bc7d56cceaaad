"""Write a statement so that it can be read without the message around it."""

from datetime import datetime

from memstream.pipeline.stages.language.dates import with_dates
from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.subjects import USER
from memstream.pipeline.stages.language.words import Word, render, third_person, word


def worded(statement: Statement, speaker: str, said_at: datetime) -> str:
    """The user's facts stay in their own first person. A named speaker's carry the name."""
    clause = statement.clause
    subject = statement.about.words
    if not subject and clause.mood not in ("command", "fragment"):
        ongoing = clause.predicate[0].form == "gerund" and not clause.helpers
        since = (*clause.helpers, *clause.predicate)[0].low == "been"
        subject = (word("I"), *[word("am")] * ongoing, *[word("have")] * since)
    verbs = [*clause.helpers, *statement.told]
    if subject and verbs and not verbs[0].name:
        verbs[0] = word(verbs[0].low)
    run = [*clause.front, *subject, *verbs]
    while (
        run
        and (
            run[-1].low in ("btw", "too", "though", "lol", "please")
            or not run[-1].text[-1].isalnum()
        )
        and not run[-1].content
    ):
        run.pop()
    parts = (
        ["I" if w.low == "i" else w.text for w in run]
        if speaker == USER
        else _reported(run, speaker)
    )
    text = render(parts)
    if speaker != USER and speaker not in text:
        text = f"{speaker}: {text}"
    if text.partition(" ")[0].islower():
        text = text[0].upper() + text[1:]
    return with_dates(text, said_at, past=clause.mood in ("past", "perfect")) + "."


def _reported(run: list[Word], speaker: str) -> list[str]:
    names = {
        "i": speaker,
        "me": speaker,
        "my": f"{speaker}'s",
        "mine": f"{speaker}'s",
        "myself": "themself",
        "we": f"{speaker} and others",
        "us": f"{speaker} and others",
        "our": f"{speaker}'s",
    }
    parts: list[str] = []
    agreeing = False
    for place, token in enumerate(run):
        text = names.get(token.low, token.text) if not token.name else token.text
        if token.low in ("my", "our") and any(part.startswith(speaker) for part in parts):
            text = "their"
        if (
            agreeing
            and not token.among("adverbs")
            and not token.low.endswith(("ely", "lly", "tly"))
        ):
            agreeing = False
            modal = token.among("auxiliaries") and token.low not in ("am", "have", "do")
            if ((token.form == "base" or token.low == "am") and not modal) or (
                token.content and not token.verb and not token.low.endswith("ing")
            ):
                text = third_person(token.low)
        agreeing |= token.low == "i" and not (place and run[place - 1].low == "and")
        parts.append(text)
    return parts
