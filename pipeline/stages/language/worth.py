"""Whether a statement is worth keeping as a fact in its own right."""

from memstream.pipeline.stages.language.statements import Statement
from memstream.pipeline.stages.language.words import mentions, phrases, tokenise

_POINTING = ("it", "that", "this", "them", "these", "those", "there", "him", "one", "ones", "they")
_YOU = ("you", "your", "yours", "yourself", "u", "ya")
_STYLES = {"indentation", "temperature unit", "units", "distance unit", "currency"}


def is_asserted(statement: Statement) -> bool:
    """Said as true of the real world, not asked, wished or supposed."""
    clause = statement.clause
    if clause.mood == "question" or clause.subordinate:
        return False
    if clause.mood == "modal" and not is_instruction(statement):
        return False
    return not mentions(clause.words, "unsure")


def is_instruction(statement: Statement) -> bool:
    """A standing instruction to the agent, not a task for now."""
    clause = statement.clause
    first = clause.subject[0].low if clause.subject else ""
    wanting = first in ("i", "we") and clause.verb in ("want", "like", "prefer", "need", "rather")
    if clause.mood != "command" and first != "you" and not wanting:
        return False
    if first == "you" and not any(
        w.low in ("can", "should", "must", "may") for w in clause.helpers
    ):
        return False
    if "passing" in statement.cues or clause.verb in ("thank", "let", "hope", "remember", "forget"):
        return False
    if (
        clause.verb in ("keep", "give", "stop")
        and len(clause.predicate) <= 3
        and not statement.shape.kinds
    ):
        return False  # "keep it up", "never give up"
    styled = bool(_STYLES & {*statement.shape.kinds}) and not any(
        w.number for w in clause.words[:3]
    )
    habitual = clause.verb in ("use", "indent", "prefer", "stick", "default", "switch")
    return "standing" in statement.cues or (styled and habitual)


def is_worth_keeping(statement: Statement) -> bool:
    clause, about, shape = statement.clause, statement.about, statement.shape
    if not shape.values:
        return False
    if is_instruction(statement):
        return any(w.content and not w.among("vague") for w in clause.predicate[1:])
    if about.owner is None or clause.mood in ("command", "fragment"):
        return False
    rest = clause.predicate[1:]
    marked = bool(shape.kinds)
    if any(w.low in _YOU for w in clause.words):
        return False
    for place, token in enumerate(rest):
        following = rest[place + 1] if place + 1 < len(rest) else None
        alone = following is None or not following.content or token.low in ("it", "them", "him")
        if (
            token.low in _POINTING
            and (place < 3 or not marked)
            and not (following and following.among("time_units"))
        ) and (alone or not marked):
            return False
    concrete = [w for w in rest if w.content and not w.among("vague") and not w.among("time_units")]
    if not concrete:
        return False
    if statement.firm and (about.anchored or marked):
        return marked or not any(w.among("subordinators") for w in rest[:2])
    if not about.anchored:
        ours = any(w.low in ("my", "our", "me", "us", "we") for w in rest)
        definite = bool(about.words) and about.words[0].low == "the"
        known = bool({*shape.kinds} - {"name", "number", "date"})
        if about.named:
            return (marked and clause.verb != "be") or (ours and clause.verb == "be") or known
        return (
            marked and (ours or definite or known or clause.mood == "present") and bool(about.thing)
        )
    if phrases("chatter").at(clause.predicate):
        return marked and clause.verb in ("keep", "need", "give", "see", "help", "talk")
    if marked:
        return True
    if clause.mood == "future" or any(w.among("subordinators") for w in rest[:2]):
        return False
    if clause.verb == "be":  # "I am an architect", but not "I am thrilled"
        lead = next((w for w in rest if not w.among("adverbs")), None)
        return (
            lead is not None
            and lead.low in ("a", "an", "on", "in")
            and clause.mood == "present"
            and not about.thing
        )
    if clause.passive and clause.mood == "present" and not about.thing:
        return False
    return (
        not about.thing
        or clause.mood != "present"
        or len(concrete) > 1
        or clause.verb in ("have", "run", "use")
    )


def is_small_talk(text: str) -> bool:
    """Nothing but greetings, thanks and assent. Any word of another language is more than that."""
    run = tokenise(text[:200])
    polite = {p for m in phrases("small_talk").within(run) for p in range(m.start, m.end)}
    return len(text) < 200 and not any(
        w.content and place not in polite and not w.among("vague") and not w.among("time_units")
        for place, w in enumerate(run)
    )
