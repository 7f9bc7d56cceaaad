"""Turn a short answer and the question before it into the sentence that was meant."""

import re

from memstream.pipeline.stages.language.clauses import Clause
from memstream.pipeline.stages.language.words import render, tokenise

_MAX_WORDS = 6
_YES = re.compile(r"(yes|yeah|yep|yup|correct|that's right|i do|i am)\b", re.IGNORECASE)
_NO = re.compile(r"(no|nope|nah|not any ?more|not really)\b", re.IGNORECASE)
_EVASIVE = re.compile(
    r"\b(why|idea|sure|dunno|secret|business|rather|guess|nothing|none|whatever|thanks|thank"
    r"|skip|pass|later|depends|hmm|lol|ok|okay|hi|hello|nowhere|good|great|fine)\b",
    re.IGNORECASE,
)
_OPEN = [
    (r"(?:what|who|when|where|which) (is|are) your (.+)", r"My \2 \1 {}"),
    (r"what should i call you", "Call me {}"),
    (r"what do you do(?: for .+)?", "I work as {}"),
    (r"how old are you", "I am {} years old"),
    (r"how old is your (.+)", r"My \1 is {} years old"),
    (r"how many (.+?) do you (.+)", r"I \2 {} \1"),
    (r"where do you work", "I work at {}"),
    (r"where are you from", "I am from {}"),
    (r"where (?:do you|are (?=you)) ?(?!you)(.+)", r"I \1 in {}"),
    (r"where are you (.+)", r"I am \1 in {}"),
    (r"where does your (.+) (\w+)", r"My \1 \2s in {}"),
    (
        r"(?:what|which) (?!do |are )(.+?) (?:do you (?:use|have)|are you (?:using|on))",
        r"My \1 is {}",
    ),
    (r"(?:what|which|who)(?: .+?)? do you (.+)", r"I \1 {}"),
    (r"(?:what|which|who)(?: .+?)? are you (.+)", r"I am \1 {}"),
    (r"(?:do you have )?any (allergies)", "I am allergic to {}"),
]
_CLOSED = [
    (r"do you (still )?(.+)", r"I \2", r"I do not \2"),
    (r"are you (still )?(.+)", r"I am \2", r"I am not \2"),
]


def spelled_out(answer: str, parsed: list[Clause], before: str) -> str | None:
    questions = re.findall(r"[^.!?\n]+(?=\?)", before[-500:])
    if not questions or "?" in answer or not parsed or len(answer.split()) > _MAX_WORDS + 4:
        return None
    question = re.sub(r"^.*[,:] |^(and|so) ", "", render(tokenise(questions[-1])), flags=re.I)
    question = re.sub(r" (now|currently|these days|right now)$", "", question)
    answer = answer.strip()
    if (_YES.match(answer) or _NO.match(answer)) and len(answer.split()) <= 3:
        for pattern, yes, no in _CLOSED:
            match = re.fullmatch(pattern, question, re.IGNORECASE)
            if match and not re.match("want|need|like me|mean|think|sure|ready|mind", match[2]):
                told = match.expand(yes if _YES.match(answer) else no)
                return re.sub(r"\byour\b", "my", told)
        return None
    first = parsed[0]
    bare = first.predicate[1:] if first.subject and first.subject[0].low == "it" else first.words
    short = first.mood in ("fragment", "command") or bare != first.words
    if not short or not 0 < len(bare) <= _MAX_WORDS or _EVASIVE.search(render(bare)):
        return None
    value = render(bare[1:] if bare[0].low in ("in", "at") else bare)
    for pattern, form in _OPEN:
        if match := re.fullmatch(pattern, question, re.IGNORECASE):
            return match.expand(form).replace("{}", value)
    return None
