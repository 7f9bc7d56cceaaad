"""Split a sentence into clauses, and find each one's subject and verb."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memstream.pipeline.stages.language.words import Word, phrases, word, words

Run = tuple[Word, ...]
Mood = Literal["present", "past", "perfect", "future", "modal", "command", "question", "fragment"]

SUBJECTS = ("i", "we", "you", "he", "she", "it", "they")
_BREAKS = {",", ";", ":", "-", "–", "—", "(", ")", "since", "which", "when", "after", "as", "where"}
_MODALS = ("would", "could", "should", "might", "may")
_ASKING = ("what", "why", "how", "where", "who", "which", "when", "whose", "any")
_FRONTING = ("when", "whenever", "every", "last", "next", "this", "back", "most", "each", "once")


@dataclass(frozen=True)
class Clause:
    front: Run = ()  # a phrase before the subject: "for tests", "back in 2012"
    subject: Run = ()
    helpers: Run = ()  # auxiliaries and adverbs before the verb
    predicate: Run = ()  # the verb and all after it; in a fragment, everything
    mood: Mood = "fragment"
    dropped: Run = ()  # fillers before it, which are left out of its text but can be cues
    subordinate: bool = False

    @property
    def words(self) -> Run:
        return self.front + self.subject + self.helpers + self.predicate

    @property
    def verb(self) -> str:
        return "" if self.mood == "fragment" else self.predicate[0].verb or self.predicate[0].low

    @property
    def negated(self) -> bool:
        after = self.predicate[1:3] if self.verb in ("be", "have") else ()
        return any(w.low in ("not", "never", "no") for w in self.helpers + after)

    @property
    def passive(self) -> bool:
        helped = any(w.verb in ("be", "get") for w in self.helpers)
        return helped and self.predicate[0].form == "past"


def clauses(sentence: Sequence[Word]) -> list[Clause]:
    asks = any(w.low == "?" for w in sentence[-3:])
    run = [w for w in sentence if w.low[0].isalnum() or w.content or w.low in _BREAKS | {"'s"}]
    found: list[Clause] = []
    waiting: Run = ()
    for link, part in _parts(run):
        clause = _parse(part)
        before = found[-1] if found else None
        if before and before.mood == "question" and not clause.subject:
            continue
        if clause.mood == "fragment" and not clause.predicate:
            waiting += clause.dropped
        elif not found and _is_front(part, clause):
            waiting += (*clause.words, word(","))
        else:
            if before and link in ("and", "but", "then", ",") and not clause.subject:
                clause = _share_subject(clause, before)
            if waiting and waiting[-1].low == ",":
                clause = replace(clause, front=waiting + clause.front)
            else:
                clause = replace(clause, dropped=waiting + clause.dropped)
            subordinate = clause.subordinate or link in ("when", "which", "where", "as")
            subordinate |= clause.front[:1] != () and clause.front[-1].low in (
                "since",
                "after",
                "like",
            )
            found.append(replace(clause, subordinate=subordinate))
            waiting = ()
    if waiting and not found:
        found.append(Clause(predicate=waiting))
    elif waiting:
        found[-1] = replace(found[-1], dropped=found[-1].dropped + waiting)
    if asks and found and not any(clause.mood == "question" for clause in found):
        last = found.pop()
        commas = [place for place, w in enumerate(last.predicate) if w.low == ","]
        if commas and len(last.predicate) - commas[-1] > 2 and last.subject:
            found.append(replace(last, predicate=last.predicate[: commas[-1]]))  # "..., any ideas?"
        found.append(replace(last, mood="question"))
    return found


def _is_front(part: Run, clause: Clause) -> bool:
    opener = clause.words[0]
    if opener.low in ("when", "whenever", "if", "unless", "once"):
        return clause.mood != "question" and not clause.front
    return clause.mood == "fragment" and (opener.among("prepositions") or opener.low in _FRONTING)


def _share_subject(clause: Clause, before: Clause) -> Clause:
    """In "I work here and have a dog", the second clause is no command."""
    if clause.mood in ("fragment", "question") or before.mood == "fragment":
        return clause
    if before.mood == "command":
        return replace(clause, front=before.front, mood="command")
    if not before.subject or (clause.predicate[0].form == "gerund" and not before.helpers):
        return clause
    if clause.mood == "command" and any(w.low in ("me", "please") for w in clause.words):
        return clause
    if before.mood in ("modal", "future") and clause.mood == "command":
        return replace(clause, subject=before.subject, helpers=before.helpers, mood=before.mood)
    if clause.mood == "command" and before.mood != "present":
        return clause
    mood = "present" if clause.mood == "command" else clause.mood
    helpers = clause.helpers or (before.helpers if clause.predicate[0].form == "gerund" else ())
    return replace(clause, subject=before.subject, helpers=helpers, mood=mood)


def _parts(run: list[Word]) -> Iterator[tuple[str, Run]]:
    """Cut where a new clause begins, and give each part with the word that led to it."""
    start, link = 0, ""
    for place, token in enumerate(run):
        if place <= start or not (token.low in _BREAKS or token.among("conjunctions")):
            continue
        left, right = tuple(run[start:place]), _until_break(run, place + 1)
        if token.low in (";", ":", "—", "–", "-") or _cuts(left, token, right):
            yield link, left
            start, link = place + 1, token.low
    if start < len(run):
        yield link, tuple(run[start:])


def _until_break(run: list[Word], start: int) -> Run:
    end = start + 1
    while end < len(run) and run[end].low not in (",", ";", ":", "-", "—", "–", "and", "but"):
        end += 1
    return tuple(run[start:end])


def _cuts(left: Run, token: Word, right: Run) -> bool:
    before, after = _parse(left), _parse(right)
    if token.low == "," and (not before.predicate or not after.predicate):
        return True
    if before.mood == "fragment" and token.low not in (",", "so", "but", "since", "because"):
        return False  # "Mum and Dad sold up"
    if token.low in ("since", "after", "as", "when", "where"):
        return bool(after.subject) and not after.front
    if after.mood != "fragment":
        listed = after.predicate[0].form == "gerund" and not after.subject
        one_noun = len(right) == 1 and right[0].form != "past"
        return not one_noun and not (listed and token.low == "and" and not before.helpers)
    opens = right[0] if right else token
    ends = before.mood == "past" and phrases("ends_object").at(before.predicate)
    if token.low == "," and (opens.low in ("that", "there") or (ends and len(right) > 1)):
        return True
    return token.low == "but" or (
        token.low == ","
        and (
            before.mood == "fragment" or opens.among("prepositions") or opens.among("conjunctions")
        )
        and opens.low != "and"
    )


def _parse(part: Run) -> Clause:
    start = 0
    while start < len(part):
        filler = phrases("fillers").at(part, start)
        if part[start].low in _BREAKS - {"when", "which", "where", "as", "since", "after"}:
            start += 1
        elif filler and not _is_subject(part, filler.start, filler.end):
            start = filler.end
        elif lead := _lead_in(part[start:]):
            start += lead
        elif part[start].low == "no" and len(part) == start + 1:
            start += 1
        else:
            break
    dropped, run = part[:start], part[start:]
    if not run:
        return Clause(dropped=dropped)
    if _is_question(run):
        return Clause(predicate=run, mood="question", dropped=dropped)
    front = _front_length(run)
    body = run[front:]
    opening = _verb_place(body)
    if opening is None:
        return Clause(predicate=run, dropped=dropped)
    while opening and _is_helper(body, opening - 1) and not body[opening - 1].among("auxiliaries"):
        opening -= 1
    main = _main_verb(body, opening)
    mood = _mood(body[:opening], body[opening:main], body[main])
    main += _led_verb(body[main:]) if mood in ("past", "perfect") else 0
    subject, helpers, predicate = body[:opening], body[opening:main], body[main:]
    subordinate = run[0].low in ("when", "whenever", "while", "once") and not front
    return Clause(run[:front], subject, helpers, predicate, mood, dropped, subordinate)


def _lead_in(run: Run) -> int:
    """The length of "lately", or of "the doctor says", before a subject."""
    for place in range(1, min(len(run) - 1, 7)):
        if run[place].low in (*SUBJECTS, "my", "our", "the"):
            before = [w for w in run[:place] if w.low not in ("that", "me", "us")]
            adverb = place == 1 and (run[0].among("adverbs") or run[0].low.endswith("ly"))
            adverb &= not run[0].name and run[0].low != "not" and run[place].low != "the"
            reported = len(before) > 1 and phrases("reporting").at(before, len(before) - 1)
            hearsay = run[0].low in ("someone", "somebody", "people", "a")
            return place if adverb or (reported and not hearsay and _verb_place(run[place:])) else 0
    return 0


def _is_subject(part: Run, start: int, end: int) -> bool:
    """ "That" in "that is good", and "update" in "update the docs", are not fillers."""
    if end == len(part) or part[start].low not in ("that", "update", "note", "wait"):
        return False
    return end - start == 1 and part[end].low not in (*SUBJECTS, "my", "our")


def _is_question(run: Run) -> bool:
    if len(run) < 2:
        return False
    first, second = run[0], run[1]
    if first.low in _ASKING:
        return first.low not in ("when", "where") or second.among("auxiliaries")
    if first.low in ("was", "have", "had", "did", "am", "do", "been"):
        return second.low in (*SUBJECTS, "there")
    opens_subject = second.among("determiners") or second.among("possessives") or second.name
    return first.among("auxiliaries") and (second.low in (*SUBJECTS, "there") or opens_subject)


def _front_length(run: Run) -> int:
    first = run[0]
    timed = first.among("time_units") or first.number or first.low in ("a", "these")
    if not (first.among("prepositions") or first.low in _FRONTING or timed):
        return 0
    skip = 2 if first.low in ("when", "whenever", "once") else 1
    for place in range(skip, min(len(run) - 1, 10)):
        token = run[place]
        if token.low in SUBJECTS and _verb_place(run[place:]) is not None:
            return place
        if skip == 1 and (token.among("auxiliaries") or token.form == "past"):
            break
        if token.low in ("my", "our") and not run[place - 1].among("prepositions") and place > 1:
            return place
    for name in ("standing", "replacing"):  # "from now on write dates in full"
        if first.among("prepositions") and (match := phrases(name).at(run)):
            return match.end if match.end < len(run) else 0
    return 0


def _is_helper(run: Run, place: int) -> bool:
    token = run[place]
    following = run[place + 1].low if place + 1 < len(run) else ""
    return (
        token.among("auxiliaries")
        or (token.among("adverbs") and token.low != "back")
        or (token.low == "no" and following == "longer")
        or (token.low in ("all", "both") and place > 0)
        or (
            token.low.endswith("ly")
            and token.verb is None
            and not token.name
            and len(token.low) > 6
        )
    )


def _verb_place(run: Run) -> int | None:
    """Where the verb group begins, which is also the length of the subject."""
    place = 0
    pronoun = bool(run) and run[0].low in SUBJECTS
    place += pronoun
    while place < len(run) and _is_helper(run, place) and not run[place].among("auxiliaries"):
        place += 1
    if place == len(run):
        return None
    token = run[place]
    if pronoun:
        return place if token.content or token.among("auxiliaries") or token.verb else None
    later = _finite_after(run, place + 1)
    if token.low == "let":
        return place
    if token.among("auxiliaries"):
        return place
    if (
        token.form == "base"
        and token.among("verbs")
        and not any(w.low in ("is", "are") for w in run[place : place + 4])
    ):
        return place
    following = run[place + 1] if place + 1 < len(run) else None
    if (
        token.form == "third"
        and later is None
        and following
        and (following.name or not following.content)
    ):
        return place  # "... and lives in Lyon"
    if token.form == "gerund" and (finite := _first_auxiliary(run, place)):
        return finite  # "Having a team is great"
    if token.verb and token.form != "third":
        noun = token.form != "past" and later is not None and following is not None
        if not (
            noun
            and following
            and (following.content or later == place + 1 or token.form == "gerund")
        ):
            return place
    return later


def _first_auxiliary(run: Run, start: int) -> int | None:
    finite = (
        "is",
        "was",
        "has",
        "can",
        "will",
        "helps",
        "makes",
        "gave",
        "gives",
        "brings",
        "means",
        "feels",
        "felt",
        "made",
    )
    return next((place for place in range(start + 1, len(run)) if run[place].low in finite), None)


def _finite_after(run: Run, start: int) -> int | None:
    for place in range(start, min(len(run), 10)):
        token, before = run[place], run[place - 1]
        following = run[place + 1] if place + 1 < len(run) else None
        if token.low == "i" and before.low == "and":
            return _verb_place(run[place:]) and place + 1
        if token.among("subordinators") or token.low in (*SUBJECTS, "that") or token.low == ",":
            return None
        if token.among("auxiliaries") and not token.name:
            return place if before.low != "to" else None
        nominal = before.among("possessives") or before.among("prepositions") or before.low == "'s"
        nominal |= before.among("determiners") and before.low not in ("all", "both", "that", "this")
        if not token.verb or token.form == "gerund" or nominal or before.among("neutral"):
            continue
        if token.form == "past":
            if (
                token.low not in ("called", "named")
                or place == 1
                or not (following and following.name)
            ):
                return place
            return None
        if (
            before.name
            and token.form == "third"
            and following
            and not following.among("auxiliaries")
        ):
            return place
        plural = any(w.low.endswith("s") or w.low == "and" for w in run[:place])
        if token.form == "base" and not plural:
            continue
        opens_object = following is not None and (
            following.name or following.number or not following.content
        )
        opens_object &= not (
            following and (following.among("auxiliaries") or following.low in ("here", "of"))
        )
        later_auxiliary = any(w.low in ("is", "are") for w in run[place + 1 : place + 6])
        if token.verb not in words("noun_verbs") or (opens_object and not later_auxiliary):
            return place
        if (
            following
            and following.content
            and not following.verb
            and not later_auxiliary
            and token.form == "third"
        ):
            return place
    return None


def _main_verb(run: Run, start: int) -> int:
    """Skip the auxiliaries, unless one of them is all the verb there is."""
    main = None
    for place in range(start, len(run)):
        token = run[place]
        if token.among("auxiliaries"):
            main = place
        elif token.verb == "get" and place + 1 < len(run) and run[place + 1].form == "past":
            return place + 1
        elif not _is_helper(run, place):
            if main is None:
                return place
            auxiliary = run[main].verb
            same_form = auxiliary == "have" and token.low in ("come", "become", "run")
            participle = (
                same_form
                or token.form == "past"
                or (auxiliary == "be" and token.low.endswith("ing"))
            )
            bare = auxiliary not in ("be", "have") and (token.content or token.verb)
            return place if (participle and not token.name) or bare else main
    return start if main is None else main


def _led_verb(run: Run) -> int:
    """How far on the real verb is in "had to cancel" or "finished moving"; 0 if it is the first."""
    if len(run) > 3 and run[0].verb in ("have", "decide", "manage") and run[1].low == "to":
        return 2 if run[2].verb and run[2].verb != "be" else 0
    if len(run) > 3 and run[0].verb == "finish" and phrases("changing").at(run, 1):
        return int(run[1].form == "gerund")
    return 0


def _mood(subject: Run, helpers: Run, verb: Word) -> Mood:
    lows = [w.low for w in (*helpers, verb)]
    if any(low in _MODALS for low in lows):
        return "modal"
    if "will" in lows or "shall" in lows:
        return "future"
    if any(low in ("was", "were", "did", "had") for low in lows):
        return "past"
    if any(w.verb == "have" for w in helpers):
        return "present" if verb.form == "gerund" or verb.low == "got" else "perfect"
    if verb.form == "past" and not any(w.verb in ("be", "do") or w.low == "can" for w in helpers):
        return "past"
    bare = verb.form in ("base", None) and not any(w.low in ("can", "longer") for w in helpers)
    return "command" if not subject and bare else "present"
