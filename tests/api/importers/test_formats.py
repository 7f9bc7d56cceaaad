import io
import json
import zipfile

import pytest

import memstream
from memstream.importers import json_values
from memstream.importers.files import Contents, Options
from memstream.importers.items import Skipped
from support.scopes import locations, texts
from support.services import cli

T = 1_709_283_600  # 2024-03-01T09:00:00Z


def node(key, parent, role=None, text="", at=None, **fields):
    content = {"content_type": fields.pop("kind", "text"), "parts": [text]}
    message = {"author": {"role": role}, "create_time": at, "content": content, **fields}
    return key, {"id": key, "parent": parent, "message": message if role else None}


CHATGPT = [
    {
        "id": "c1",
        "title": "Moving",
        "create_time": T,
        "current_node": "last",
        "mapping": dict(
            [
                node("last", "new", "assistant", "Enjoy Köln.", T + 5),
                node("root", None),
                node(
                    "system",
                    "root",
                    "system",
                    metadata={"is_visually_hidden_from_conversation": True},
                ),
                node("custom", "system", "user", "Be brief", kind="user_editable_context"),
                node("first", "custom", "user", "I live in Lisbon."),
                node("call", "first", "assistant", "search()", T + 1, recipient="web"),
                node("old", "call", "user", "I moved to Oslo.", T + 99),
                node("new", "call", "user", "I moved to Köln.", T + 60),
            ]
        ),
    }
]


def turn(key, sender, text, second, **fields):
    at = second and f"2024-03-01T09:00:{second:02}Z"
    return {"uuid": key, "sender": sender, "text": text, "created_at": at, **fields}


CLAUDE = [
    {
        "uuid": "c1",
        "created_at": "2024-03-01T09:00:00Z",
        "chat_messages": [
            turn("c", "human", "I moved to Köln.", 9),
            turn("d", "assistant", "Enjoy.", None),
            turn(
                "b",
                "assistant",
                "Not supported",
                5,
                content=[{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Nice."}],
            ),
            turn("a", "human", "I live in Lisbon.", 5),
        ],
    },
    {
        "uuid": "c2",
        "chat_messages": [
            turn("a", "human", "Hello", 20, parent_message_uuid="0"),
            turn("b", "assistant", "Abandoned", 21, parent_message_uuid="a"),
            turn("c", "assistant", "Hi", 22, parent_message_uuid="a"),
        ],
    },
    {"uuid": "c3", "chat_messages": []},
]


def entry(key, parent, role, content, second, **fields):
    common = {"sessionId": "s1", "cwd": "/repo", "timestamp": f"2024-03-01T09:00:{second:02}Z"}
    return {
        "type": role,
        "uuid": key,
        "parentUuid": parent,
        "message": {"role": role, "content": content},
        **common,
        **fields,
    }


def use(key, name, **given):
    return {"type": "tool_use", "id": key, "name": name, "input": given}


TRANSCRIPT = [
    {"type": "summary", "summary": "Earlier work", "leafUuid": "x"},
    entry("a", None, "user", "<command-name>/model</command-name>", 0),
    entry("b", "a", "user", "Caveat: local commands", 1, isMeta=True),
    entry("c", "b", "user", "I use npm.", 2),
    entry("d", "c", "assistant", [{"type": "text", "text": "Noted."}], 3),
    entry("e", "b", "user", "I use pnpm in Köln.", 4),
    entry(
        "f",
        "e",
        "assistant",
        [
            {"type": "text", "text": "Writing."},
            use("t1", "Write", file_path="/repo/a.py"),
            use("t2", "Edit", file_path="/repo/b.py"),
        ],
        5,
    ),
    entry("g", "f", "user", [{"type": "tool_result", "tool_use_id": "t1", "content": "Done"}], 6),
    entry(
        "h",
        "f",
        "user",
        [{"type": "tool_result", "tool_use_id": "t2", "content": "No", "is_error": True}],
        7,
    ),
    entry("i", None, "user", "I am a subagent's prompt", 8, isSidechain=True),
]
MESSAGES = [
    {"role": "system", "content": "Be kind"},
    {"role": "user", "content": "I moved to Köln.", "timestamp": T},
    {"role": "assistant", "content": "Enjoy."},
]
MEM0 = {
    "results": [
        {
            "id": "m1",
            "memory": "Lives in Köln",
            "user_id": "lee",
            "metadata": None,
            "created_at": "2024-03-01T01:00:00-08:00",
            "updated_at": None,
        }
    ]
}
CSV = (
    "timestamp,role,content\n"
    '2024-03-01 09:00,user,"I moved to Köln, at last."\n'
    '2024-03-13 09:00,assistant,"Enjoy\nit."\n'
)


def lines(values):
    return "\n".join(json.dumps(value, ensure_ascii=False) for value in values) + "\n"


def pretty(value):
    return json.dumps(value, ensure_ascii=False, indent=2)


FILES = {
    "chatgpt": (
        pretty(CHATGPT),
        ["09:00:00 I live in Lisbon.", "09:01:00 I moved to Köln.", "09:01:00 Enjoy Köln."],
    ),
    "claude": (
        pretty(CLAUDE),
        [
            "09:00:05 I live in Lisbon.",
            "09:00:05 Nice.",
            "09:00:09 I moved to Köln.",
            "09:00:09 Enjoy.",
            "09:00:20 Hello",
            "09:00:22 Hi",
        ],
    ),
    "transcript": (
        lines(TRANSCRIPT),
        [
            "09:00:04 I use pnpm in Köln.",
            "09:00:05 Writing.",
            "09:00:06 /repo/a.py",
            "09:00:07 /repo/b.py",
        ],
    ),
    "message array": (pretty(MESSAGES), ["09:00:00 I moved to Köln.", "09:00:00 Enjoy."]),
    "message lines": (lines(MESSAGES), ["09:00:00 I moved to Köln.", "09:00:00 Enjoy."]),
    "fine-tuning": (
        lines([{"messages": MESSAGES}]),
        ["09:00:00 I moved to Köln.", "09:00:00 Enjoy."],
    ),
    "mem0": (pretty(MEM0), ["01:00:00 Lives in Köln"]),
    "csv": (CSV, ["09:00:00 I moved to Köln, at last.", "09:00:00 Enjoy\nit."]),
}


def read(text, encoding="utf-8", **options):
    return list(
        Contents(io.BytesIO(text.encode(encoding)), Options(user="kim", **options)).events()
    )


def told(events):
    fields = [json.loads(event.raw) for event in events]
    return [
        f"{f['at'][11:19]} {f.get('text') or f.get('target') or f['messages'][0]['content']}"
        for f in fields
    ]


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_what_was_said_with_its_time(name, monkeypatch):
    monkeypatch.setattr(json_values, "_CHUNK", 7)
    text, expected = FILES[name]
    assert told(read(text)) == expected


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_each_format_reads_the_same_however_it_was_saved(name, encoding):
    text = FILES[name][0]
    assert read(f"\n\n{text}\n \n".replace("\n", "\r\n"), encoding) == read(text)
    assert read(f"My export\n```json\n{text}\n```", encoding) == read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Chat log, March\n\n Time Stamp ;ROLE;Content\n"
        "01.03.2024 09:00;User;I moved to Köln, at last.\n"
        ';;\n13.03.2024 09:00;Assistant;"Enjoy\nit."',
        "sep=|\nDate|Time|Sender|Message\n"
        "3/1/24|9:00 AM|Human|I moved to Köln, at last.\n"
        '3/13/24|9:00 AM|AI|"Enjoy\nit."',
        "created_at\trole\ttext\n"
        "01/03/2024 09:00\tuser\tI moved to Köln, at last.\n"
        '13/03/2024 09:00\tbot\t"Enjoy\nit."',
        "at,role,content\n"
        '"March 1st, 2024 9am UTC",user,"I moved to Köln, at last."\n'
        '45364.375,assistant,"Enjoy\nit."',
    ],
    ids=range(4),
)
def test_a_table_reads_the_same_in_any_spelling(text):
    assert read(text) == read(CSV)


def test_a_table_that_could_be_misread_is_refused_by_its_line():
    ambiguous = "date,text\n2024-01-01,One\n01/02/2024,Two"
    with pytest.raises(memstream.InvalidInput, match=r"line 3: 01/02/2024 .* --date-order"):
        read(ambiguous)
    assert b"2024-02-01" in read(ambiguous, date_order="dmy")[1].raw

    with pytest.raises(memstream.InvalidInput, match=r"line 2 is not UTF-8.* --encoding"):
        read(CSV, "cp1252")
    assert list(
        Contents(io.BytesIO(CSV.encode("cp1252")), Options("kim", encoding="cp1252")).events()
    ) == read(CSV)
    with pytest.raises(memstream.InvalidInput, match="neither JSON, nor CSV"):
        read("Dear diary, today was fine.")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("soon,Hi", "full date"),
        ("2024-03-01 9:00 EST,Hi", "zone"),
        ("March 3,Hi", "full date"),
        ("2024-03-01,", "no text"),
        ("2024-03-01,Hi, you", "more cells"),
    ],
)
def test_a_bad_row_is_named_and_its_neighbours_are_read(row, cause):
    first, bad, last = read(f'at,text\n2024-03-01,"One\nline more"\n{row}\n2024-03-01,Two')
    assert (bad.line, cause in bad.cause, len(told([first, last]))) == (4, True, 2)


def test_an_unclosed_quote_is_named_with_the_lines_that_it_swallows():
    _, bad = read('text\nOne\n"Two\nThree\n')
    assert (bad.line, "up to line 4" in bad.cause) == (3, True)


def test_a_bad_item_or_a_cut_off_array_is_named_by_line():
    text = '[\n{"mapping": 3},\n{"role": "user", "content": "Hi"},\n{"role": "us'
    broken, good, cut = read(text)
    assert (broken.line, isinstance(good, Skipped), cut.line) == (2, False, 4)
    assert "nothing after this" in cut.cause
    assert read(pretty({"results": [{"memory": "A"}, {"memory": ""}]}))[1].cause[:7] == "item 2:"


def test_a_zip_and_a_folder_are_imported_once_and_a_grown_export_adds_only_its_news(tmp_path):
    store, export = {"url": tmp_path / "store"}, tmp_path / "export.zip"
    (tmp_path / "projects/repo").mkdir(parents=True)
    (tmp_path / "projects/repo/s1.jsonl").write_text(lines(TRANSCRIPT))
    for conversations in (CHATGPT, [{**CHATGPT[0], "id": "c0", "current_node": "first"}, *CHATGPT]):
        with zipfile.ZipFile(export, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data/conversations.json", json.dumps(conversations))
            archive.writestr("data/user.json", '{"email": "kim@example.org"}')
        done = cli(store, "import", export, tmp_path / "projects", "--user", "kim")
        assert done.returncode == 0, done.stderr

    with memstream.connect(store["url"]) as client:
        kim = client.scope("kim")
        assert len(kim.log()) == 3 + 4 + 1
        assert [text for text in texts(kim, "fact") if "moved" in text or "live" in text] == [
            "I moved to Köln."
        ]
        assert locations(kim) == ["/repo/a.py"]
    refused = cli(store, "import", "-", input=pretty(CLAUDE))
    assert (refused.returncode, refused.stderr.count("give --user")) == (2, 1)
