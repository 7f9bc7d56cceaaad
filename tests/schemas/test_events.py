from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from memstream.schemas.errors import InvalidInput
from memstream.schemas.events import decode_event, encode_event, parse_event


def message(messages="Hi", **fields):
    return parse_event({"type": "message", "user": "kim", "messages": messages, **fields})


@pytest.mark.parametrize(
    "at",
    [
        "2026-03-01T09:00:00Z",
        "2026-03-01 09:00",
        "2026-03-01T10:00:00+01:00",
        1772355600,
        1772355600000,
        "1772355600",
        datetime(2026, 3, 1, 9),  # noqa: DTZ001
    ],
)
def test_a_time_has_one_reading(at):
    assert message(at=at).at == datetime(2026, 3, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "at", ["03/01/2026", "soon", True, float("nan"), 1e30, "0001-01-01T00:00+05"]
)
def test_a_time_that_is_ambiguous_or_absurd_is_refused(at):
    with pytest.raises(InvalidInput, match="at: must be ISO 8601"):
        message(at=at)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("human", "Hi"), [("user", "Hi")]),
        (SimpleNamespace(type="ai", content="Hi", tool_calls=[]), [("assistant", "Hi")]),
        ({"type": "human", "data": {"content": "Hi"}}, [("user", "Hi")]),
        ({"role": "developer", "content": "Be brief"}, [("system", "Be brief")]),
        (
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "name": "f", "input": {"x": 1}}],
            },
            [("assistant", 'Called f({"x": 1})')],
        ),
        (
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "content": [{"type": "text", "text": "I am a page"}]},
                    {"type": "text", "text": "Thanks"},
                ],
            },
            [("tool", "I am a page"), ("user", "Thanks")],
        ),
        ({"type": "function_call_output", "output": "42"}, [("tool", "42")]),
    ],
)
def test_messages_of_each_framework_are_read(given, expected):
    assert [(m.role, m.content) for m in message(given).messages] == expected


def test_an_event_survives_the_wire():
    event = message([{"role": "user", "content": [{"type": "image"}, "Hi"]}], metadata={"a": None})
    assert decode_event(encode_event(event)) == event
    assert event.skipped_parts == 1


def test_an_error_does_not_repeat_the_value():
    with pytest.raises(InvalidInput) as raised:
        message(at="private words")
    assert "private" not in str(raised.value)
