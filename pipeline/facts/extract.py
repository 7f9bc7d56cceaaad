"""Find the facts in one message, and claim them, for `write/conversation.py` and `reextract.py`."""

from collections.abc import Sequence

from memstream.pipeline.facts.claims import Decision
from memstream.pipeline.facts.statements import MAX_STATEMENTS, Statement, Utterance
from memstream.pipeline.text import speech
from memstream.pipeline.work import projects
from memstream.schemas.entries import Episode

_ROLE_PLAY_TURNS = 6
_SHORT_REPLY_WORDS = 10
_QUESTION_CHARS = 160
_EARLIER_CHARS = 500


def role_play_turns_left(said: str | None, context: Sequence[Episode]) -> int:
    """How many of the user's turns belong to a role play, from this one on.

    `said` is None for a turn that is not the user's.
    """
    left = context[-1].pretending if context else 0
    if said is None:
        return left
    begins = speech.role_play_change(said)
    if begins is None:
        return max(0, left - 1)
    return _ROLE_PLAY_TURNS + 1 if begins else 0


def is_to_the_agent(episode: Episode, context: Sequence[Episode]) -> bool:
    """False between two named people, for whom "forget that" is a figure of speech."""
    others = (turn.subject for turn in context if turn.subject != episode.subject)
    return not (episode.subject and any(others))


def extract_facts(
    decision: Decision,
    said: str,
    episodes: list[Episode],
    context: list[Episode],
    *,
    implicit: bool,
) -> None:
    """Claim a message's facts. `episodes` are its passages, `context` the turns before."""
    first = episodes[0]
    # In the turn that begins a role play, the tagger itself can see what is pretended.
    if 0 < first.pretending <= _ROLE_PLAY_TURNS:
        return
    chatting = not is_to_the_agent(first, context)
    requests = [] if chatting else list(speech.to_remember(said))
    if not implicit and not requests:
        return
    utterance = decision.utterance(
        said,
        _question_answered(said, first, context),
        name=first.subject,
        chatting=chatting,
        earlier=[e.text[-_EARLIER_CHARS:] for e in context[-3:] if e.role != "tool"],
    )
    statements = _with_requests(utterance, requests)
    recent = [id_ for turn in context if turn.subject == first.subject for id_ in turn.facts]
    wanted = [statement for statement in statements if implicit or statement.explicit]
    for verdict in projects.placed(decision, decision.judge(utterance, wanted, recent)):
        if implicit or verdict.statement.explicit:
            words = verdict.statement.place.of(said)
            holders = [e.id for e in episodes if words[:40] in e.text or words[-40:] in e.text]
            decision.carry_out(verdict, episode_ids=holders[:2] or [first.id])


def _question_answered(said: str, reply: Episode, context: list[Episode]) -> str:
    """The other side's last question, if this is a short reply to it."""
    if not context or len(said.split()) > _SHORT_REPLY_WORDS:
        return ""
    last = context[-1]
    if last.role in ("tool", None) or (last.role, last.subject) == (reply.role, reply.subject):
        return ""
    closing = [sentence.of(last.text) for sentence in speech.sentences(last.text)[-2:]]
    questions = [s for s in closing if s.endswith("?") and len(s) <= _QUESTION_CHARS]
    return questions[-1] if questions else ""


def _with_requests(utterance: Utterance, requests: list[speech.TextRange]) -> list[Statement]:
    """The statements, with what follows "Remember that" made explicit."""
    statements = list(utterance.statements)
    for request in requests[:MAX_STATEMENTS]:
        inside = [
            s for s in statements if s.place.start < request.end and s.place.end > request.start
        ]
        parts = inside if utterance.covers(inside, request) else [utterance.statement_at(request)]
        statements = [s for s in statements if s not in inside]
        statements += (part.as_explicit() for part in parts)
    return statements
