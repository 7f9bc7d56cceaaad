"""For `claims.py`: decide whether each statement adds a fact, or repeats, replaces or ends one.

The judge reads each candidate fact beside the message. A sure verdict retires the fact. A doubtful
one keeps both, and the new fact notes which it may have replaced. To retire a true fact is worse
than to keep a stale one, so the bar for sure is high. `training/README.md` says how it was chosen.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from memstream.pipeline.facts import exact
from memstream.pipeline.facts.candidates import Candidates
from memstream.pipeline.facts.models import Judgement
from memstream.pipeline.facts.statements import MAX_STATEMENTS, Statement, Utterance
from memstream.pipeline.facts.subjects import USER
from memstream.pipeline.text.speech import TextRange
from memstream.pipeline.text.words import content_terms, tokenise
from memstream.pipeline.write.prepare import Rules
from memstream.schemas.entries import Fact

SURE = 0.9
# For where a change is rare: in chat between people, and once a statement has retired one fact.
VERY_SURE = 0.98
DOUBTFUL = 0.5
_SAME = 0.6
_SAME_IF_EXPLICIT = 0.9
_POINTED = 0.3  # the mean weight of a statement's words, for a verdict to rest on it
_WHOLE_CHARS = 450  # a longer message is judged a sentence at a time
# The tagger's "gate" is its odds that a sentence changes an earlier fact. From these, it is open.
_OPEN_GATE = 0.15
# The most candidates that are judged, and the least nearness that each must have.
_CHANGING = 3, 0.1  # with the gate open
_STATING = 2, 0.45  # with it shut
_RUNNER_UP = 0.8  # once a verdict is found, only a candidate this near to that one's is judged


@dataclass(frozen=True)
class Verdict:
    """What one statement does, and to which stored fact."""

    effect: Literal["add", "repeat", "replace", "retract"]
    statement: Statement
    fact: Fact | None = None
    doubts: tuple[Fact, ...] = ()  # the facts that the statement may have replaced
    rewords: bool = False  # a repeat that says more than the fact, and so gives it new words
    # Only in a project; `work/projects.py` sets them.
    shared: bool = False  # a new fact is about the person, and belongs to no project
    overrides: tuple[str, ...] = ()  # see `Claim.overrides`


def judge_statements(
    utterance: Utterance, statements: Sequence[Statement], candidates: Candidates, rules: Rules
) -> list[Verdict]:
    """A verdict for each statement that is worth keeping or that changes a fact."""
    judging = _Judging(utterance, candidates, rules)
    for passage, own, changing in _passages(utterance, statements):
        most, floor = _CHANGING if changing else _STATING
        said = passage.of(utterance.text)
        texts = [s.text for s in own] + ([said] if changing else [])
        attributes = {s.shape.attribute for s in own if s.shape.attribute}
        if changing:
            attributes |= rules.attributes.hinted_in(tokenise(said))
        bar = 0.0
        for fact, nearness in candidates.near(texts, attributes, floor)[: most + len(own[1:4])]:
            if nearness >= bar and judging.judge(fact, passage, own):
                if all(map(judging.is_settled, own)):
                    bar = max(bar, nearness * _RUNNER_UP)
        # Judge a forgotten or undone "I live in Leeds" too. Otherwise, if it were restored after
        # "I live in York", both would be current.
        for statement in own:
            if statement.sure and statement.shape.attribute and not judging.is_settled(statement):
                for fact in candidates.taken_back(statement.shape.attribute)[:1]:
                    judging.judge(fact, statement.place, [statement])
    return judging.verdicts(statements)


def _passages(
    utterance: Utterance, statements: Sequence[Statement]
) -> Iterator[tuple[TextRange, list[Statement], bool]]:
    """What the judge is to read, each with its statements and whether its gate is open."""
    whole = [TextRange(0, len(utterance.text))]
    parts = whole if len(utterance.text) <= _WHOLE_CHARS else utterance.sentences
    words, number, without_statement = utterance.words, 0, 0
    for part in parts:
        odds = 0.0
        while number < len(words) and words[number].start < part.end:
            odds, number = odds + words[number].gate, number + 1
        own = [s for s in statements if part.holds(s.place.start)]
        changing = odds >= _OPEN_GATE
        without_statement += changing and not own
        if any(s.sure for s in own) or (changing and (own or without_statement <= MAX_STATEMENTS)):
            yield TextRange(part.start, max([part.end, *(s.place.end for s in own)])), own, changing


class _Judging:
    """The verdicts on one message. Each fact gets at most one, and each statement one home."""

    def __init__(self, utterance: Utterance, candidates: Candidates, rules: Rules) -> None:
        self._utterance, self._candidates, self._rules = utterance, candidates, rules
        self._found: list[Verdict] = []
        self._doubted: dict[TextRange, tuple[Statement, list[Fact]]] = {}

    def is_settled(self, statement: Statement) -> bool:
        return any(verdict.statement.place == statement.place for verdict in self._found)

    def judge(self, fact: Fact, passage: TextRange, own: list[Statement]) -> bool:
        """Judge one fact, and return whether the passage repeats or retires it."""
        if any(verdict.fact and verdict.fact.slot == fact.slot for verdict in self._found):
            return False
        verdict = self._by_rule(fact, passage, own)
        if verdict is None and fact.valid_from > self._utterance.at:
            verdict = self._against_later(fact, own)
        elif verdict is None:
            verdict = self._by_judge(fact, passage, own)
        if verdict:
            self._keep(verdict)
        return verdict is not None

    def _keep(self, verdict: Verdict) -> None:
        """Record a verdict. A statement takes one fact's place, and only ends any others."""
        for number, earlier in enumerate(self._found):
            if earlier.statement.place != verdict.statement.place or earlier.effect == "retract":
                continue
            if verdict.effect == "repeat" and earlier.effect == "replace":
                self._found[number] = replace(earlier, effect="retract")
            elif verdict.effect == "repeat":
                return
            else:
                verdict = replace(verdict, effect="retract")
        self._found.append(verdict)

    def _by_rule(self, fact: Fact, passage: TextRange, own: list[Statement]) -> Verdict | None:
        """A verdict with no model: from equal words, an id, or the `attributes` setting."""
        stated, attributes = _as_said(fact), self._rules.attributes
        for statement in own:
            if exact.plain(statement.said) == exact.plain(stated):
                return Verdict("repeat", statement, fact)
            if statement.sure and exact.give_other_identifiers(stated, statement.said):
                return Verdict("replace", statement, fact)
        attribute = attributes.own(fact.shape.attribute)
        if attribute is None:
            return None
        run = tokenise(passage.of(self._utterance.text))
        if attributes.is_ended_in(attribute, run) and run[-1].low != "?":
            if fact.shape.words & {*content_terms(run)} or attribute.name in attributes.hinted_in(
                run
            ):
                return Verdict("retract", self._utterance.statement_at(passage), fact)
        for statement in () if attribute.many else own:
            alike = (statement.key, statement.shape.owner) == (attribute.name, fact.shape.owner)
            differs = not statement.shape.words <= fact.shape.words
            if alike and differs and statement.sure and attributes.is_plainly_own(statement.said):
                return Verdict("replace", statement, fact)
        return None

    def _against_later(self, fact: Fact, own: list[Statement]) -> Verdict | None:
        """Judge the other way round, as a late message may hold the older value."""
        for statement in (s for s in own if s.sure and not _are_about_others(s, fact)):
            judgement = self._rules.models.judge(statement.said, _as_said(fact))
            if judgement.retires >= SURE and judgement.replaces > judgement.ends:
                return Verdict("replace", statement, fact)
            if judgement.same >= _SAME and (verdict := _repeat(statement, fact, judgement)):
                return verdict
        return None

    def _by_judge(self, fact: Fact, passage: TextRange, own: list[Statement]) -> Verdict | None:
        """Ask the model. A sure verdict becomes a claim that ends the fact."""
        if own and all(_are_about_others(statement, fact) for statement in own):
            return None
        lead = f"{self._utterance.question} " if self._utterance.question else ""
        judgement = self._rules.models.judge(
            self._for_the_judge(fact),
            lead + passage.of(self._utterance.text),
        )
        if judgement.same < _SAME and judgement.retires < DOUBTFUL:
            return None
        shift = passage.start - len(lead)
        weights = {
            TextRange(word.start + shift, word.end + shift): word.weight
            for word in judgement.words
            if word.start >= len(lead)
        }
        statement = _pointed_at(own, weights)
        if statement and _are_about_others(statement, fact):
            return None
        if judgement.same >= _SAME:
            return _repeat(statement, fact, judgement) if statement else None
        retiring = [v.statement for v in self._found if v.effect != "repeat"]
        rare = self._utterance.chatting or statement in retiring
        unsure = judgement.retires < (VERY_SURE if rare else SURE)
        if unsure or (statement and self._is_of_another_attribute(statement, fact)):
            if statement:
                self._doubted.setdefault(statement.place, (statement, []))[1].append(fact)
            return None
        statement = statement or self._sentence_at(weights, passage)
        if judgement.ends > judgement.replaces:
            return Verdict("retract", statement, fact)
        return Verdict("replace", _with_topic(statement, fact), fact)

    def _is_of_another_attribute(self, statement: Statement, fact: Fact) -> bool:
        """A new home is no new job, if the speaker has a home for it to replace."""
        attribute = statement.shape.attribute
        if not attribute or fact.shape.attribute in (None, attribute):
            return False
        return self._candidates.offered(attribute)

    def _for_the_judge(self, fact: Fact) -> str:
        """The fact as the model reads it, with "my sister" named if the message does."""
        stated = _in_first_person(_as_said(fact), self._utterance.name)
        relation = fact.shape.owner
        if relation.startswith("my ") and stated.lower().startswith(f"{relation} "):
            name = self._candidates.name_of(relation)
            if name and name not in stated and name.lower() in self._utterance.text.lower():
                return f"My {relation[3:]} {name}{stated[len(relation) :]}"
        return stated

    def _sentence_at(self, weights: dict[TextRange, float], passage: TextRange) -> Statement:
        """Where no span holds the new value, the sentence that the judge points at does."""
        peak = max(weights, key=weights.__getitem__, default=passage)
        sentence = next((s for s in self._utterance.sentences if s.holds(peak.start)), passage)
        return self._utterance.statement_at(sentence)

    def verdicts(self, statements: Sequence[Statement]) -> list[Verdict]:
        verdicts = list(self._found)
        seen = {exact.plain(verdict.statement.said) for verdict in verdicts}
        for statement in statements:
            said = exact.plain(statement.said)
            if said not in seen and not self.is_settled(statement):
                if statement.sure or statement.place in self._doubted:
                    seen.add(said)
                    verdicts.append(Verdict("add", statement))
        verdicts.sort(key=lambda verdict: verdict.statement.place)
        return [self._with_doubts(verdict) for verdict in verdicts]

    def _with_doubts(self, verdict: Verdict) -> Verdict:
        _, doubted = self._doubted.get(verdict.statement.place, (None, []))
        return verdict if verdict.effect == "retract" else replace(verdict, doubts=tuple(doubted))


def _as_said(fact: Fact) -> str:
    """A fact's text without its speaker's name, and with a subject that only the caller gave."""
    if fact.shape.speaker:
        return fact.text.removeprefix(f"{fact.shape.speaker}: ")
    owner = fact.shape.owner
    unsaid = (
        fact.explicit and owner != USER and not {*content_terms(tokenise(owner))} & fact.shape.words
    )
    return f"{owner}: {fact.text}" if unsaid else fact.text


def _in_first_person(stated: str, speaker: str | None) -> str:
    """Put "I" or "my" back where the refiner or the first release wrote a name."""
    for named, own in ((f"{speaker}'s ", "My "), (f"{speaker} ", "I ")) if speaker else ():
        if stated.startswith(named):
            return own + stated.removeprefix(named)
    return stated


def _are_about_others(statement: Statement, fact: Fact) -> bool:
    """Whether they differ in an id, or name namesakes: a sister and a colleague Anna."""
    new, old = statement.shape.aliases, fact.shape.aliases
    namesakes = bool(new and old) and new[0] == old[0] == statement.subject and new[1] != old[1]
    return namesakes or exact.name_other_things(_as_said(fact), statement.said)


def _pointed_at(own: list[Statement], weights: dict[TextRange, float]) -> Statement | None:
    def weight(statement: Statement) -> float:
        inside = [given for place, given in weights.items() if statement.place.holds(place.start)]
        return fmean(inside or [0.0])

    best = max(own, key=weight, default=None)
    return best if best and (best.explicit or weight(best) >= _POINTED) else None


def _repeat(statement: Statement, fact: Fact, judgement: Judgement) -> Verdict | None:
    """A repeat, unless the texts differ in an id, number, sign or name."""
    stated = _as_said(fact)
    gained, lost = exact.lacking(statement.said, stated), exact.lacking(stated, statement.said)
    if statement.explicit and (lost or judgement.same < _SAME_IF_EXPLICIT):
        return None
    if gained and (lost or fact.explicit):
        return None
    return Verdict("repeat", statement, fact, rewords=bool(gained))


def _with_topic(statement: Statement, fact: Fact) -> Statement:
    """After "My car is a Saab", "it's a Volvo" is stored as "My car is a Volvo"."""
    pronoun = re.match(r"(?i)it(?:['’]?s| is) ", statement.said)
    topic = re.match(r"(?i)(?:my|our|the) [^\W\d][\w' -]{1,40}? is ", _as_said(fact))
    if pronoun and topic:
        return replace(statement, said=topic[0] + statement.said[pronoun.end() :])
    return statement
