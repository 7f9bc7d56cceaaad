import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.pipeline.facts.periods import periods
from memstream.schemas.entries import Claim

CLAIMS = st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), st.booleans()), max_size=8)


@given(CLAIMS, st.randoms())
def test_periods_do_not_depend_on_the_order_of_arrival(stated, random):
    def derived(arrivals):
        claims = [
            Claim(id=str(at), event_id="e", slot="s", at=at, order=order, value=v, many=m, denies=d)
            for order, (at, (v, m, d)) in enumerate(arrivals)
        ]
        return [
            ([c.id for c in p.claims], p.state, p.ended_by and p.ended_by.id)
            for p in periods(claims)
        ]

    timed = list(enumerate(stated))
    assert derived(random.sample(timed, len(timed))) == derived(timed)


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(["Lisbon", "Berlin", "Oslo"]), min_size=2, max_size=6), st.randoms()
)
def test_nor_do_the_facts_that_messages_leave(directory_client, cities, random):
    def history(timed):
        scope = directory_client.scope(uuid.uuid4().hex)
        for day, city in timed:
            scope.add(f"I live in {city}.", at=f"2026-01-0{day + 1}", id=day)
        (fact,) = scope.memories(kinds="fact")
        return [(m.text, m.valid_from, m.valid_to, m.sources) for m in scope.history(fact.id)]

    timed = list(enumerate(cities))
    assert history(random.sample(timed, len(timed))) == history(timed)
