import pytest

from support.scopes import texts


def send(scope, *lists):
    for words in lists:
        scope.add(
            [{"role": "assistant" if w.isupper() else "user", "content": w} for w in words.split()]
        )
    return " ".join(texts(scope, "episode"))


@pytest.mark.parametrize(
    ("lists", "stored"),
    [
        (["a", "a B c", "a B c D e"], "a B c D e"),
        (["a B", "a B"], "a B"),
        (["a B c D", "c D e F"], "a B c D e F"),
        (["a B c D", "a B c X", "a B c X e"], "a B c D X e"),
        (["y K", "y K y K", "y K y K y"], "y K y K y"),
        (["lisbon OK", "berlin OK", "lisbon OK"], "lisbon OK berlin OK lisbon OK"),
        (["yes", "SURE", "yes"], "yes SURE yes"),
        (["a B", "x Y", "a B c D", "x Y z"], "a B x Y c D z"),
    ],
    ids=["whole", "same", "window", "regenerated", "echoes", "said again", "lone", "interleaved"],
)
def test_resent_messages_are_stored_once_and_repeated_ones_again(scope, lists, stored):
    assert send(scope, *lists) == stored


def test_the_same_words_in_another_conversation_are_new(directory_client, tenant):
    for conversation in ("one", "two"):
        stored = send(
            directory_client.scope("kim", tenant=tenant, conversation=conversation), "a B"
        )
    assert stored == "a B a B"
