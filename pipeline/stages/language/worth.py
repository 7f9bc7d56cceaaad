"""Whether a statement is worth keeping as a fact in its own right."""

import re
from itertools import pairwise

from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.subjects import noun_phrase
from memstream.pipeline.stages.language.values import appointed_time
from memstream.pipeline.stages.language.words import Word, mentions, phrases, tokenise

_YOU = ("you", "your", "yours", "yourself", "u", "ya")
_DATED = ("yesterday", "last", "ago", "recently", "today", "just")
_ASKED_FOR = ("name", "reply language", "indentation")
_ADJECTIVE = re.compile(r"(ing|ed|ful|ive|ous|less|ble|ish|ent|ant|al|ic|y)$")
_STYLES = {"indentation", "temperature unit", "units", "distance unit", "currency"}


def is_asserted(statement: Statement) -> bool:
    """Said as true of the real world, not asked, wished or supposed."""
    clause = statement.clause
    if clause.mood == "question" or clause.subordinate:
        return False
    if clause.mood == "modal" and statement.ended is None and not is_instruction(statement):
        return False
    return not mentions(clause.dropped + clause.words, "unsure")


def is_instruction(statement: Statement) -> bool:
    """A standing instruction to the agent, not a task for now."""
    clause = statement.clause
    if statement.to_a_person:
        return False
    first = clause.subject[0].low if clause.subject else ""
    wanting = first in ("i", "we") and clause.verb in ("want", "like", "prefer", "need", "rather")
    obliging = first == "you" and any(w.low in ("can", "should", "must") for w in clause.helpers)
    if not (clause.mood == "command" or wanting or obliging) or "passing" in statement.cues:
        return False
    if clause.verb in ("thank", "hope", "remember", "forget", "love") or _is_pep_talk(statement):
        return False
    kinds = {*statement.shape.kinds}
    if clause.verb == "let" and not kinds - {"name"}:
        return False
    styled = bool(_STYLES & kinds) or mentions(clause.predicate, "styles")
    if (
        styled
        and clause.verb in ("show", "give", "display", "report")
        and clause.predicate[1].low.endswith("s")
    ):
        return True
    habitual = clause.verb in ("use", "indent", "prefer", "stick", "default", "switch", "avoid")
    named = statement.firm and clause.mood == "command" and statement.key in _ASKED_FOR
    habitual |= any(a.low == "my" and b.low.endswith("s") for a, b in pairwise(clause.predicate))
    return "standing" in statement.cues or (styled and habitual) or named


def _is_pep_talk(statement: Statement) -> bool:
    """ "Keep it up" and "never give up" have the form of an instruction."""
    run = statement.clause.predicate
    concrete = any(_is_concrete(w) for w in run[1:])
    cheering = phrases("cheering").at(run)
    about_us = any(w.low in ("your", "yourself") for w in run) and statement.aside
    return not statement.shape.kinds and (
        not concrete or about_us or bool(cheering and statement.aside)
    )


def _is_concrete(token: Word) -> bool:
    timing = token.among("time_units") or token.low.endswith("ly")
    return token.content and not token.among("vague") and not timing


def is_worth_keeping(statement: Statement) -> bool:
    clause, about, shape = statement.clause, statement.about, statement.shape
    if not shape.values:
        return False
    if is_instruction(statement):
        return True
    if (
        clause.verb == "let"
        or about.owner is None
        or clause.mood in ("command", "fragment", "modal")
    ):
        return False
    if not _is_self_contained(statement):
        return False
    if about.referring and about.thing:  # "it" is too often not the last thing named
        return (
            statement.firm
            and not statement.aside
            and len(clause.predicate) <= len(shape.values) + 3
        )
    if statement.aside and not _is_well_formed(statement):
        return False
    if statement.firm and shape.kinds and (about.anchored or not statement.for_a_task):
        return True
    if about.thing and not clause.negated and appointed_time(clause):
        return any(map(_is_concrete, about.thing))
    if not about.anchored:
        return _belongs(statement)
    rest = clause.predicate[1:]
    marked = bool(shape.kinds) or any(w.name for w in about.thing)
    concrete = [w for w in rest if _is_concrete(w)]
    if len(about.thing) > 4 and not marked:
        return False
    if phrases("chatter").at(clause.predicate):
        asks = (
            clause.verb == "need" and bool(clause.subject) and clause.subject[0].low in ("i", "we")
        )
        return (
            marked
            and clause.verb in ("keep", "need", "give", "see")
            and not statement.aside
            and not asks
        )
    first = [w for w in noun_phrase(rest) if w.content]
    if marked:
        feeling = clause.verb == "be" and first and all(w.among("vague") for w in first)
        return not feeling and not (first and first[-1].among("errands"))
    if statement.firm and not shape.negated and not statement.aside and concrete:
        return True
    if not concrete or _is_intention(statement) or any(w.among("subordinators") for w in rest[:3]):
        return False
    if (
        clause.predicate[0].among("vague")
        and clause.predicate[0].form == "past"
        and not clause.subject
    ):
        return False
    if statement.aside:
        return _stands_out(statement, concrete)
    if about.thing and about.thing[0].form == "gerund":
        return False
    if clause.verb == "be" and not statement.firm:  # "I am an architect", but not "I am thrilled"
        plain = [w for w in rest if not w.among("adverbs")]
        if about.thing:
            return (
                clause.mood == "present"
                and len(plain) <= 3
                and not plain[0].among("vague")
                and len(plain) == len(rest)
                and not _ADJECTIVE.search(plain[-1].low)
            )
        return plain[0].low in ("a", "an", "on", "in") and clause.mood == "present"
    if clause.passive and clause.mood == "present" and not about.thing:
        return False
    if about.thing and clause.predicate[0].form == "gerund":
        return False
    return _is_concrete((noun_phrase(rest) or concrete)[-1]) or len(concrete) > 1


def _is_well_formed(statement: Statement) -> bool:
    """Loose talk defeats a shallow parse, and what comes of it is garbled rather than wrong."""
    clause = statement.clause
    verb = clause.predicate[0]
    unhelped = verb.form == "gerund" and not any(w.verb == "be" for w in clause.helpers)
    odd_front = any(
        w.content and not (w.name or w.number or w.among("time_units") or w.low in _DATED)
        for w in clause.front
    )
    if not clause.subject and (
        verb.among("vague")
        or not any(w.name or w.low in _DATED or w.among("determiners") for w in clause.predicate)
    ):
        return False
    if (
        statement.to_a_person
        and any(w.low == "," for w in clause.predicate)
        and not statement.shape.kinds
    ):
        return False
    personal = statement.about.anchored or (statement.about.named and statement.firm)
    return (
        verb.verb is not None
        and not unhelped
        and not odd_front
        and (personal or not statement.to_a_person)
    )


def _is_intention(statement: Statement) -> bool:
    """Without a name or a date, "I'm going to" and "I can" are resolve, not plans."""
    clause = statement.clause
    run = clause.predicate
    able = any(w.low == "can" for w in clause.helpers) and not clause.negated
    towards = run[0].verb in ("go", "get") and run[1].low == "to" and any(w.verb for w in run[2:3])
    return clause.mood == "future" or able or towards


def _is_self_contained(statement: Statement) -> bool:
    """It does not lean on a "you", "it" or "that" which only the conversation explains."""
    clause = statement.clause
    rest = clause.predicate[1:]
    if (
        any(w.low in _YOU for w in clause.words)
        or not rest
        or (rest[-1].among("prepositions") and statement.aside)
    ):
        return False
    if not clause.subject and statement.aside and clause.mood != "past":
        return False
    runs_on = any(w.low in ("is", "was") for w in rest) and not any(
        w.among("subordinators") or w.low == "that" for w in rest
    )
    if runs_on or (
        statement.aside and clause.negated and not statement.firm and clause.mood != "present"
    ):
        return False
    marked = bool(statement.shape.kinds)
    for place, token in enumerate(rest):
        following = rest[place + 1] if place + 1 < len(rest) else None
        if token.among("pointing") and not (following and following.among("time_units")):
            alone = following is None or not following.content or token.low in ("it", "them", "him")
            alone |= token.low == "her" and bool(following and following.name)
            if (alone and place < 3) or (not marked and token.low != "her"):
                return False
    return True


def _belongs(statement: Statement) -> bool:
    """Whether something said of a name or a thing is about the speaker's world, not the world."""
    clause, about, shape = statement.clause, statement.about, statement.shape
    if not shape.kinds and not (statement.firm and about.named) and statement.aside:
        return False
    if not shape.kinds and about.thing:
        return False
    ours = any(w.low in ("my", "our", "me", "us", "we") for w in clause.predicate)
    known = bool({*shape.kinds} - {"name", "number", "date"})
    famous = about.named or any(w.name for w in about.thing)
    if statement.for_a_task and famous and not ours and not (statement.firm and shape.attribute):
        return False  # the premise of a puzzle, or general knowledge
    if about.named:
        about_me = ours and clause.verb == "be"
        return (
            (statement.firm and len(about.words) < 3)
            or known
            or about_me
            or (bool(shape.kinds) and clause.verb != "be" and shape.lasting)
        )
    if (
        not about.thing
        or about.words[0].low in ("a", "an", "some")
        or (about.referring and statement.aside)
    ):
        return False
    return bool(shape.kinds) and (known or (shape.lasting and (ours or not statement.aside)))


def _stands_out(statement: Statement, concrete: list[Word]) -> bool:
    """Among much else, a statement with no name or number needs a date or some detail."""
    clause = statement.clause
    rest = clause.predicate[1:]
    if (
        statement.about.thing
        or clause.negated
        or (clause.front and not any(w.among("time_units") for w in clause.front))
    ):
        return False
    start = next((place for place, w in enumerate(rest) if w.content), 0)
    head = (noun_phrase(rest[start:]) or rest)[-1]
    if statement.firm and any(w.low == "we" for w in clause.subject) and len(concrete) < 2:
        return False
    if statement.firm:
        return (
            _is_concrete(head)
            and rest[0].low not in ("the", "seeing", "being", "having", "to")
            and not rest[0].among("prepositions")
        ) or statement.key == "allergy"
    if clause.verb == "be":
        return False
    dated = any(w.low in _DATED for w in clause.words) and clause.mood != "present"
    if not dated and (rest[0].low == "the" or any(w.low == "we" for w in clause.subject)):
        return False  # which one, and who else, only the conversation tells
    we = bool(clause.subject) and clause.subject[0].low == "we"
    if dated or (
        len(concrete) > 1
        and phrases("beginning").at(clause.predicate)
        and clause.mood == "past"
        and not we
    ):
        return _is_concrete(head) or len(concrete) > 1
    details = [w for w in concrete if not w.verb or w.among("noun_verbs")]
    return len(details) > 1 + we and _is_concrete(head) and bool(clause.subject)


def is_small_talk(text: str) -> bool:
    """Nothing but greetings, thanks and assent. Any word of another language is more than that."""
    run = tokenise(text[:200])
    polite = {p for m in phrases("small_talk").within(run) for p in range(m.start, m.end)}
    return len(text) < 200 and not any(
        w.content and place not in polite and not w.among("vague") and not w.among("time_units")
        for place, w in enumerate(run)
    )


def to_the_point(text: str) -> str:
    """The text from its first sentence that is about something, past any greetings."""
    for sentence in re.finditer(r"[^\s.!?].*?(?:[.!?]+(?=\s)|$)", text[:400], re.MULTILINE):
        run = tokenise(sentence[0])
        polite = {p for m in phrases("small_talk").within(run) for p in range(m.start, m.end)}
        telling = (w for place, w in enumerate(run) if w.content and place not in polite)
        if sum(not (w.among("vague") or w.among("time_units") or w.verb) for w in telling) >= 2:
            return text[sentence.start() :]
    return ""
