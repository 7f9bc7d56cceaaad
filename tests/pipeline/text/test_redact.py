import pytest

from memstream.pipeline.text.redact import mask, mask_raw, redact
from memstream.schemas.events import parse_event

BODY = "a1B2c3D4" * 5
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + BODY


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *((f"use {p}{BODY} there", BODY) for p in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-")),
        ("id AKIA" + "Q7" * 8, "Q7Q7"),
        (f"{PEM}\n-----END RSA PRIVATE KEY----- done", BODY),
        (f"{PEM}\n{BODY}", BODY),
        (f"Authorization: Bearer {BODY}", BODY),
        (f"eyJ{BODY}.eyJ{BODY}.{BODY}", BODY),
        (f'AWS_SECRET_ACCESS_KEY="{BODY}"', BODY),
        (f"my api key is {BODY}", BODY),
        ("postgres://app:s3cr@t@db/main", "s3cr"),
        ("My password is hunter2.", "hunter2"),
        ("the password for the wifi is tr0ub4dor", "tr0ub4dor"),
        ('{"password": "correct horse"}', "horse"),
        ("card 4111 1111 1111 1111 exp 12/29", "1111"),
        ("card 4111-1111-1111-1111.", "1111"),
        ("pay with 5555555555554444", "4444"),
        ("amex 3782 822463 10005", "822463"),
    ],
)
def test_secrets_are_masked_and_masking_again_changes_nothing(text, secret):
    masked = mask(text)
    assert secret not in masked
    assert "[masked " in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The gate code is 4417.",
        "Order 4111111111111112 shipped at 1767225600000.",
        "My password is weak, and the secret is patience.",
        "I use scikit-learn, or sk-learn-for-short-as-they-say.",
        "commit 751bff37182d3f1213fa05d7196b954e230abad9",
        "See https://example.org:8080/a@b for the token limit.",
        "Call +44 20 7946 0958.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("unit", ["password ", "sk-", "eyJ-", "4111 ", "://a:", PEM[:31], "token="])
def test_a_megabyte_of_near_secrets_is_masked_within_the_tests_time_limit(unit):
    assert mask(unit * (1_000_000 // len(unit)) + " end").endswith(" end")


def test_every_free_text_of_an_event_is_masked():
    key = f"sk-{BODY}"
    fields = {"target": f"curl {key}", "to": key, "note": key, "result": {"out": key}}
    metadata = {"deep": [{"value": key}], "db_password": "plainword"}
    event = parse_event(
        {"type": "action", "user": "k", "action": "run", **fields, "metadata": metadata}
    )

    stored = redact(event).model_dump_json()
    assert BODY not in stored
    assert "plainword" not in stored


def test_a_secret_after_a_json_escape_is_masked_in_a_raw_record():
    assert mask_raw(f'{{"a": "x\\nsk-{BODY}'.encode()) == '{"a": "x\\n[masked key]'
