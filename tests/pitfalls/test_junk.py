from support.doors import Http, through
from support.scopes import facts, texts


@through("add", but="hook")
def test_a_system_prompt_leaves_no_memory(door, chat):
    for _ in range(200 if type(door) is Http else 3):  # the number is the writer's concern alone
        chat.add({"role": "system", "content": "You are Ada. You live in Paris."})
    assert chat.memories() == []


@through("add", but="cli hook")  # these take one text
def test_a_conversation_that_is_sent_whole_each_turn_is_stored_once(chat):
    said = ["Hello", "Hi!", "Plan a trip", "Where to?", "Hello", "Hi!"]
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    for end in range(1, len(turns) + 1):
        chat.add(turns[:end])
    assert texts(chat, "episode") == said


@through("add", "context")
def test_our_own_context_block_adds_and_reinforces_nothing(chat):
    chat.add("I live in Berlin.")
    block = chat.context("where do I live?")
    assert "Berlin" in block
    chat.add(block)
    chat.add(f"{block}\nAny plans?")

    assert [len(fact.sources) for fact in facts(chat)] == [1]
    assert texts(chat, "episode") == ["I live in Berlin.", "Any plans?"]


@through("add", "remember", but="langgraph")
def test_what_others_like_and_where_they_live_is_not_the_users(chat):
    chat.add({"role": "assistant", "content": "I love jazz"})
    chat.say("my sister lives in Porto")

    assert [fact.subject for fact in facts(chat)] == ["my sister"]
    assert facts(chat, about="me") == []


@through("add")
def test_what_is_supposed_played_or_pasted_gives_no_fact(door, tenant, kim):
    letter = "Can you answer this?\n\nDear Sir,\nI live in Lagos and my name is Ada.\nYours, Ada"
    for number, text in enumerate(["What if I moved to Oslo?", "Pretend I'm a pilot", letter]):
        door.scope("kim", tenant=tenant, conversation=str(number)).add(text)
    assert (len(texts(kim, "episode")), facts(kim)) == (3, [])


@through("add", "remember")
def test_secrets_are_masked_whichever_way_they_come(door, kim, tenant):
    secrets = ["sk-" + "a1B2" * 8, "MIIEvQIBADANBg" * 3, "4111 1111 1111 1111"]
    private = "\n".join(["-----BEGIN PRIVATE KEY-----", secrets[1], "-----END PRIVATE KEY-----"])
    kim.say(f"Use {secrets[0]} for walrus", private, f"My card is {secrets[2]}")

    stored = "".join(door.client.export(tenant=tenant))
    assert "for walrus" in stored
    assert [secret for secret in secrets if secret in stored] == []
