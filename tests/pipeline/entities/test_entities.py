import pytest

import memstream
from support.scopes import facts


def told(scope, *messages):
    for message in messages:
        scope.add(message)
    return scope


def links(scope, name):
    return {(link.relation, link.name) for link in scope.entity(name).links}


def names(scope):
    return sorted(entity.name for entity in scope.entities())


FAMILY = (
    "My manager is Priya.",
    "Priya's son Arjun is nineteen.",
    "Arjun studies at Delft University.",
    "My son studies at Leeds College.",
    "Priya studied at Oxford.",
)


def test_entities_and_their_links_in_every_mode(kim):
    told(kim, *FAMILY)

    priya = kim.entity("my boss")
    assert (priya.name, priya.aliases) == ("Priya", ["my manager"])
    assert links(kim, "priya") == {
        ("son", "Arjun"),
        ("former school", "Oxford"),
        ("manager of", "user"),
    }
    assert "My manager is Priya." in [memory.text for memory in priya.memories]
    assert kim.entity("my manager's son").name == "Arjun"
    assert {"Priya", "Arjun", "Delft University", "my son"} <= {*names(kim)}
    with pytest.raises(memstream.NotFound):
        kim.entity("my sister")


@pytest.mark.parametrize(
    ("said", "asked", "name"),
    [
        (["My sister Priya lives in Leeds."], "my sister", "Priya"),
        (["Priya is my sister."], "sister", "Priya"),
        (["Tomas, my landlord, fixed the boiler."], "my landlord", "Tomas"),
        (["We adopted a cat called Miso."], "my cat", "Miso"),
        (["We adopted a cat called Miso."], "my pet", "Miso"),
        (["I have a daughter. Her name is Ana."], "my daughter", "Ana"),
        (["My dog's name is Rex."], "my dog", "Rex"),
        (["I report to Dana Wu."], "my manager", "Dana Wu"),
        (["I report to Dana Wu."], "Dana", "Dana Wu"),
        (["My brother Robert goes by Bob."], "Bob", "Robert"),
        (["My manager is Priya.", "Her son is called Arjun."], "Priya's son", "Arjun"),
        (
            ["My manager is Priya.", "Priya has a son named Arjun."],
            "the son of my manager",
            "Arjun",
        ),
        (["My older sister Mia and my younger sister Zoe visited."], "my younger sister", "Zoe"),
        (["I had lunch with my manager Priya.", "My new manager is Tom."], "my manager", "Tom"),
        (["I work at Acme."], "my employer", "Acme"),
        (["My sister lives in Leeds."], "my sister", "my sister"),
    ],
)
def test_the_ways_in_which_people_introduce_someone(scope, said, asked, name):
    assert told(scope, *said).entity(asked).name == name


@pytest.mark.parametrize(
    "said",
    [
        "If I lived in Paris I would walk everywhere.",
        "Do I work at Acme?",
        "Artists like Monet painted outside.",
        "We read about Mother Teresa.",
        "My dog walker Sam is late.",
        "I spend Monday on my managing of Italian accounts.",
    ],
)
def test_what_states_no_link_gives_none(scope, said):
    assert [link for entity in told(scope, said).entities() for link in entity.links] == []


def test_two_people_with_one_name_stay_two(scope):
    told(scope, "My sister Anna lives in Graz.", "My colleague Anna lives in Porto.")

    assert names(scope).count("Anna") == 2
    assert ("home", "Graz") in links(scope, "my sister")
    assert links(scope, "my colleague Anna") == {("home", "Porto"), ("colleague of", "user")}
    assert "Graz" in scope.recall("Where does my sister live?")[0].text
    assert "Porto" in scope.recall("Where does my colleague live?")[0].text


def test_a_key_or_a_subject_makes_a_link(scope):
    scope.remember("Priya", key="manager")
    scope.remember("lives in Leeds", subject="Priya")

    assert links(scope, "my manager") == {("home", "Leeds"), ("manager of", "user")}


def test_entities_follow_undo_forgetting_and_erasure(scope):
    scope.add("My manager is Priya.")
    change = scope.add("My manager is Tom now.").wait()
    assert scope.entity("my manager").name == "Tom"

    scope.undo(change.id)
    assert names(scope) == ["Priya", "user"]

    forgetting = scope.forget(facts(scope)[0].id).wait()
    assert names(scope) == []
    scope.undo(forgetting.id)
    scope.erase(scope.entity("Priya").memories[0].id)
    assert names(scope) == []


def test_entities_keep_to_their_user_and_project(directory_client, tenant):
    def scope(user, project=None):
        return directory_client.scope(user, tenant=tenant, project=project)

    scope("kim", "shop").remember("Priya", key="client")

    assert "Priya" in names(scope("kim", "shop"))
    assert names(scope("kim", "blog")) == names(scope("lee", "shop")) == []


def test_a_question_follows_several_links(scope):
    told(scope, *FAMILY)

    for question in ("Where does my manager's son study?", "Where does the son of my boss study?"):
        assert "Delft" in scope.recall(question)[0].text
    assert "Leeds" in scope.recall("Where does my son study?")[0].text


def test_a_speaker_is_found_by_what_the_other_calls_them(scope):
    turns = [
        ("elise", "Hey Kate, how was the weekend?"),
        ("Emi", "I went climbing in the hills."),
        ("elise", "Thanks Kate! I went sailing myself."),
    ]
    for name, content in turns:
        scope.add({"role": "user", "name": name, "content": content})

    assert scope.entity("Kate").name == "Emi"
    assert "climbing" in scope.recall("What sport did Kate do?")[0].text


@pytest.mark.parametrize(
    "question",
    [
        "Where does Zed live?",
        "What is Zed's job?",
        "Where does my sister live?",
        "Where does my manager's daughter study?",
        "Tell me about Zed.",
    ],
)
def test_a_question_on_someone_never_mentioned_scores_low_and_adds_nothing(scope, question):
    told(scope, *FAMILY, "I live in Berlin.", "I work as a nurse.", "Tom's sister lives in Rome.")

    assert all(hit.score < 0.3 for hit in scope.recall(question))
    assert "Relevant memories" not in str(scope.context(question))
    assert scope.recall("Where do I live?")[0].score > 0.5
    assert scope.recall("Where does Kim live?")[0].score > 0.3


def test_a_question_on_oneself_is_not_answered_with_a_relative(scope):
    told(scope, "My sister Anna lives in Graz.", "My brother works as a chef.")
    told(scope, "Big news: I moved to Berlin last week!", "I'm a nurse at the county hospital.")

    assert "Berlin" in scope.recall("where do I live")[0].text
    assert "nurse" in scope.recall("What do I work as?")[0].text
    assert "Graz" in scope.recall("where does my sister live")[0].text
