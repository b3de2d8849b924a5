"""Chats between people, and the branches and archives of chats with an assistant."""

import io
import json
import random
import zipfile
from datetime import datetime, timedelta

import pytest

from wellworn import InvalidInput, Memory


@pytest.fixture
def quick():
    with Memory(":memory:", embedder=None) as memory:
        yield memory


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(
                name, content if isinstance(content, str | bytes) else json.dumps(content)
            )
    return packed.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


def stored(memory):
    return sorted(memory.records("message"), key=lambda message: message.at)


def said(memory):
    return [(message.speaker, message.text) for message in stored(memory)]


def current(memory, kind):
    return {record.text for record in memory.records(kind) if record.status == "active"}


# WhatsApp


@pytest.mark.parametrize(
    "stamp",
    [
        "21/05/2024, 21:05 -",
        "5/21/24, 9:05\u202fPM -",
        "21/5/24, 9:05 p.\u00a0m. -",
        "21/05/2024 9:05 da noite -",
        "21.05.24, 9:05 abends -",
        "21-05-2024 21:05 -",
        "21.5.2024 klo 21.05 -",
        "21/05/2024 à 21:05 -",
        "2024-05-21 21:05 -",
        "2024/5/21 晚上9:05 -",
        "2024. 5. 21. 오후 9:05 -",
        "21/5/2567 21:05 -",
        "\u200f٢١\u200f/٥\u200f/٢٠٢٤، ٩:٠٥ م -",
        "[21.05.24, 21:05:00]",
        "\u200e[5/21/24, 9:05:00\u202fPM]",
        "[2024/05/21 下午9:05:00]",
        "21.05.24 21:05:00:",
    ],
)
def test_whatsapp_in_each_locale(quick, save, stamp):
    lines = [f"{stamp} Nora added Piet", f"{stamp} Nora: Bring:", "", "- the tent", ""]
    quick.ingest(save("_chat.txt", "\r\n".join(lines)))
    [message] = stored(quick)
    assert (message.speaker, message.text) == ("Nora", "Bring:\n\n- the tent")
    assert f"{message.at:%Y-%m-%d %H:%M}" == "2024-05-21 21:05"


@pytest.mark.parametrize(
    ("stamp", "bodies"),
    [
        (
            "21/05/2024, 09:0{} -",
            [
                'Nora changed the subject from "Trip" to "Trip: May"',
                "Nora: <Medien ausgeschlossen>",
                "Nora: This message was deleted",
                "Nora: IMG-20240521-WA0001.jpg (Datei angehängt)\nOur tent",
                "\u202a+47 555 01\u202c: Hi @\u2068Nora\u2069 <3 <This message was edited>",
            ],
        ),
        (
            "\u200e[21/05/2024, 09:0{}:00]",
            [
                "Trip: \u200eLes messages et les appels sont chiffrés de bout en bout.",
                "Nora: \u200eimage absente",
                "Nora: \u200e<attached: 00000012-PHOTO-2024-05-21-09-02-00.jpg>",
                "~\u202fNora: Our tent \u200eimage omitted",
                "\u202a+47\u00a0555\u00a001\u202c: Hi @Nora <3 \u200e<This message was edited>",
            ],
        ),
    ],
)
def test_whatsapp_keeps_only_what_people_wrote(quick, save, stamp, bodies):
    lines = (f"{stamp.format(n)} {body}\n" for n, body in enumerate(bodies))
    receipt = quick.ingest(save("chat.zip", zipped({"_chat.txt": "".join(lines)})))
    assert said(quick) == [("Nora", "Our tent"), ("+47 555 01", "Hi @Nora <3")]
    assert receipt.counts == {"stored": 2, "skipped": 3}


def test_an_unclear_date_is_refused_until_the_order_is_given(open_memory, save):
    memory = open_memory(embedder=None)
    path = save("chat.txt", "03/04/2024, 09:00 - Nora: Hello\n03/04/2024, 09:01 - Piet: Hi\n")
    with pytest.raises(InvalidInput, match=r"line 1 has the date 03/04/2024.*--date-order dmy"):
        memory.ingest(path)
    with pytest.raises(InvalidInput, match="date_order must be"):
        memory.ingest(path, date_order="day")
    memory.ingest(path, date_order="mdy")
    assert {message.at.month for message in stored(memory)} == {3}
    memory.ingest(path, date_order="dmy")
    assert [message.at.month for message in stored(memory)] == [4, 4]
    memory.scoped("table").ingest(save("a.csv", "text,date\nHi,03/04/2024\n"), date_order="dmy")
    assert stored(memory.scoped("table"))[0].at.month == 4


def test_whatsapp_dates_are_read_rightly_or_refused(quick, save):
    chance, read = random.Random(5), 0
    for trial in range(40):
        pattern = chance.choice(["%d/%m/%Y, %H:%M", "%m/%d/%y, %I:%M %p", "%d/%m/%y, %I:%M %p"])
        times = [datetime(2023, 1, 1) + timedelta(days=chance.randrange(700))]  # noqa: DTZ001
        for _ in range(chance.randrange(4)):
            times.append(times[-1] + timedelta(minutes=chance.randrange(1, 40_000)))
        text = "".join(f"{at.strftime(pattern)} - Nora: Hello\n" for at in times)
        memory = quick.scoped(f"trial-{trial}")
        try:
            memory.ingest(save("_chat.txt", text))
        except InvalidInput:
            assert all(at.day <= 12 for at in times)
        else:
            assert [message.at.replace(tzinfo=None) for message in stored(memory)] == times
            read += 1
    assert read > 25


def test_whatsapp_loses_no_words_in_silence(quick, save):
    lines = "Our trip\n[21.05.24, 09:00:01] Nora: Ask \u200ePiet Olsen\n"
    receipt = quick.ingest(save("_chat.txt", lines))
    assert said(quick) == [("Nora", "Ask Piet Olsen")]
    assert "before the first line" in receipt.entries[0].reason


def test_a_log_is_not_taken_for_whatsapp(quick, save):
    quick.ingest(
        save("a.txt", "[21/05/2024, 09:00:01] INFO: started\n[21/05/2024, 09:00:02] Done\n")
    )
    assert [message.role for message in stored(quick)] == ["document"]


CHAT = """\
21/05/2024, 09:00 - Piet: I'm allergic to shellfish. I live in Perth. Never book night flights.
21/05/2024, 09:01 - Nora: I live in Oslo. Always reply in Norwegian.
21/05/2024, 09:02 - Piet: ok
21/05/2024, 09:02 - Piet: ok
21/05/2024, 09:03 - Piet: Nora lives in Lima. Don't reply in Norwegian anymore.
21/05/2024, 09:04 - Nora: [20/05, 18:00] Uma: Hello
I have diabetes
"""


def assert_only_noras(memory):
    core = memory.core()
    assert "Oslo" in core and "reply in Norwegian" in core
    assert not [
        word for word in ("shellfish", "Perth", "night", "Lima", "diabetes") if word in core
    ]
    recalled = memory.recall("who said to reply in Norwegian? Hello Uma", limit=9).text
    assert "Nora (user): " in recalled and "Piet (user)" not in recalled
    assert "Piet lives in Perth" in current(memory, "fact")
    assert not [fact for fact in current(memory, "fact") if "Lima" in fact or "night" in fact]


def test_nobody_is_the_user_until_the_caller_says_who(open_memory, save):
    memory, path = open_memory(embedder=None), save("trip.txt", CHAT)
    with pytest.raises(InvalidInput, match=r"Nobody in it is called 'Nor'.*Piet, Nora"):
        memory.ingest(path, me="Nor")
    [warning] = memory.ingest(path).warnings
    assert "--me NAME" in warning and "Piet, Nora" in warning
    assert "Oslo" not in memory.core() and "Perth" not in memory.core()

    assert memory.ingest(path, me="nora").counts == {"revised": 2, "unchanged": 4}
    assert_only_noras(memory)
    again = memory.ingest(path)
    assert (again.counts, again.warnings) == ({"unchanged": 6}, ())
    memory.remember("I moved to Bergen")
    assert "Bergen" in memory.core() and "lives in Oslo" not in memory.core()


def test_a_chat_between_two_is_named_after_the_other(open_memory, save):
    memory = open_memory(embedder=None)
    memory.ingest(save("WhatsApp Chat - Piet (1).zip", zipped({"_chat.txt": CHAT})))
    assert_only_noras(memory)


def test_a_later_export_adds_only_what_is_new(quick, save):
    quick.ingest(save("old.txt", CHAT))
    later = (
        CHAT.split("\n", 1)[1].replace("Piet:", "Piet Olsen:") + "22/05/2024, 08:00 - Nora: ok\n"
    )
    assert quick.ingest(save("new.txt", later)).counts["stored"] == 1
    quick.ingest(save("other.txt", "21/05/2024, 09:02 - Uma: ok\n"))
    assert len(stored(quick)) == 8


def test_someone_alone_in_a_session_is_not_the_user(quick):
    memory = quick.scoped("ana")
    memory.remember("I live in Perth. Never book night flights", speaker="Bo", session="thread")
    memory.remember("Noted", role="assistant", session="thread")
    memory.remember("I live in Oslo", speaker="Ana", session="other")
    assert "Oslo" in memory.core()
    assert "Perth" not in memory.core() and "night" not in memory.core()


def test_me_names_the_user_in_a_table_too(quick, save):
    table = "speaker,text,session\nBo,I live in Perth. Never fly at night,a\nAna,I live in Oslo,b\n"
    quick.ingest(save("chat.csv", table), me="Ana")
    assert "Oslo" in quick.core()
    assert "Perth" not in quick.core() and "night" not in quick.core()


# Telegram


def telegram(number, sender, text, **more):
    return {
        "id": number,
        "type": "message",
        "date": f"2025-05-03T12:{number:02}:00",
        "date_unixtime": str(1746266400 + 60 * number),
        "from": sender,
        "from_id": {"Ines": "user1", "Olek": "user2"}[sender],
        "text": text,
        **more,
    }


TELEGRAM = {
    "name": "Olek",
    "type": "personal_chat",
    "id": 2,
    "messages": [
        telegram(1, "Olek", ["Do ", {"type": "bold", "text": "not"}, " book. I live in Perth"]),
        telegram(2, "Ines", "I live in Porto"),
        telegram(3, "Ines", "I have diabetes", forwarded_from=None),
        telegram(4, "Ines", [{"type": "blockquote", "text": "I am vegan\nI have asthma"}, "Wow"]),
        telegram(5, "Ines", [{"type": "text_link", "text": "Map", "href": "https://a.example"}]),
        telegram(6, "Ines", "", photo="photos/1.jpg"),
        {"id": 7, "type": "service", "action": "phone_call", "text": ""},
    ],
}


def test_a_telegram_chat_and_then_the_whole_account(open_memory, save):
    memory = open_memory(embedder=None)
    memory.ingest(save("result.json", TELEGRAM))
    assert said(memory) == [
        ("Olek", "Do not book. I live in Perth"),
        ("Ines", "I live in Porto"),
        ("Someone (forwarded by Ines)", "I have diabetes"),
        ("Ines", "> I am vegan\n> I have asthma\nWow"),
        ("Ines", "Map (https://a.example)"),
    ]
    assert stored(memory)[0].at.isoformat() == "2025-05-03T12:01:00+02:00"

    alone = [telegram(9, "Olek", "I am allergic to nuts. Always deploy on Fridays")]
    group = {"messages": alone, "id": 8, "type": "private_group", "name": "Trip"}
    account = {"about": "", "chats": {"list": [TELEGRAM]}, "left_chats": {"list": [group]}}
    account["personal_information"] = {"user_id": 1}
    assert memory.ingest(save("result.json", account)).counts["stored"] == 1
    core = memory.core()
    assert "Porto" in core
    assert not [w for w in ("Perth", "diabetes", "vegan", "asthma", "nuts", "Fridays") if w in core]


def test_a_cut_off_telegram_export_gives_what_it_has(quick, save):
    whole = json.dumps(TELEGRAM)
    receipt = quick.ingest(save("result.json", whole[: whole.index("diabetes")]))
    assert len(stored(quick)) == 2
    assert "not valid JSON" in receipt.entries[-1].reason


def test_telegrams_html_is_refused_with_the_way_out(quick, save):
    page = '<html><title>Exported Data</title><body><div class="page_wrap">Hi</div></body></html>'
    with pytest.raises(InvalidInput, match="with JSON as the format"):
        quick.ingest(save("messages.html", page))


# Slack


def slack(second, user, text, **more):
    return {
        "type": "message",
        "user": user,
        "text": text,
        "ts": f"17162820{second:02}.000100",
    } | more


SHARED = {"is_share": True, "author_name": "Uma", "text": "Hello\nI have diabetes"}
DAY = [
    slack(0, "U2", "<@U2> has joined the channel", subtype="channel_join"),
    slack(1, "U1", "I live in Oslo. <@U2> see <#C1|> &amp; <https://a.example?a&amp;b|the plan>"),
    slack(2, "U2", "I live in Perth. Never deploy on Fridays", thread_ts="1716282002.000100"),
    slack(3, "U3", "I live in Lima", thread_ts="1716282002.000100"),
    slack(4, "U1", "&gt; I am vegan\nGood for you", attachments=[SHARED]),
    slack(5, None, "", subtype="bot_message", username="CI", attachments=[{"title": "Build red"}]),
]
WORKSPACE = {
    "channels.json": [{"id": "C1", "name": "general"}],
    "general/2024-05-21.json": DAY,
    "users.json": [
        {"id": "U1", "name": "nora", "profile": {"real_name": "Nora Berg", "email": "n@a.example"}},
        {"id": "U2", "name": "piet", "profile": {"real_name": "Piet Olsen"}},
        {"id": "U3", "name": "helper", "is_bot": True},
    ],
}


def test_a_slack_export(open_memory, save, tmp_path):
    memory = open_memory(embedder=None)
    receipt = memory.ingest(save("export.zip", zipped(WORKSPACE)), me="n@a.example")
    assert said(memory) == [
        (
            "Nora Berg",
            "I live in Oslo. @Piet Olsen see #general & the plan (https://a.example?a&b)",
        ),
        ("Piet Olsen", "I live in Perth. Never deploy on Fridays"),
        ("helper", "I live in Lima"),
        ("Nora Berg", "> I am vegan\nGood for you\n> Uma: Hello\n> I have diabetes"),
        ("CI", "Build red"),
    ]
    day, thread = "slack:general:2024-05-21", "slack:general:1716282002.000100"
    assert [message.session for message in stored(memory)] == [day, thread, thread, day, day]
    assert receipt.warnings == ()
    core = memory.core()
    assert "Oslo" in core
    assert not [word for word in ("Perth", "Fridays", "Lima", "vegan", "diabetes") if word in core]

    zipfile.ZipFile(tmp_path / "export.zip").extractall(tmp_path / "unpacked")
    assert memory.ingest(tmp_path / "unpacked").counts["unchanged"] == 5


def test_a_slack_channel_without_its_list_of_people(quick, save):
    receipt = quick.ingest(save("general/2024-05-21.json", DAY[:3]))
    assert "users.json" in receipt.warnings[0]
    quick.ingest(save("export.zip", zipped(WORKSPACE)))
    assert len(stored(quick)) == 5
    assert stored(quick)[0].speaker == "Nora Berg"


# Other apps, and other people

THEIRS, OURS = "I live in Perth. Never book night flights", "I live in Tromsø"
OTHER_APPS = {
    "messenger": [
        {"sender_name": name, "timestamp_ms": 1716282000000, "content": text}
        for name, text in (("Piet", THEIRS), ("Nora", OURS.encode().decode("latin-1")))
    ],
    "google-chat": [
        {"creator": {"name": name}, "created_date": "Tuesday, May 21, 2024 at 9:00:00\u202fAM UTC"}
        | {"text": text}
        for name, text in (("Piet", THEIRS), ("Nora", OURS))
    ],
    "teams": [
        {"from": {"user": {"displayName": name}}, "createdDateTime": "2024-05-21T09:00:00Z"}
        | {"body": {"content": text}}
        for name, text in (("Piet", THEIRS), ("Nora", OURS))
    ],
    "sms": [
        {"address": "+47 555", "type": kind, "date": "1716282000000", "body": text}
        for kind, text in (("1", THEIRS), ("2", OURS))
    ],
    "me": [
        {"Sender Name": name, "Type": kind, "Sent Date": "2024-05-21 09:00", "Text": text}
        for name, kind, text in (("Piet", "Incoming", THEIRS), ("Me", "Outgoing", OURS))
    ],
    "imessage": [
        {"is_from_me": 0, "Message Date": "2024-05-21 09:00", "text": THEIRS},
        {"is_from_me": 1, "Message Date": "2024-05-21 09:00", "text": OURS},
    ],
}


@pytest.mark.parametrize("app", OTHER_APPS)
def test_an_app_without_a_reader_keeps_its_senders_and_times(quick, save, app):
    path = save("chat.json", {"messages": OTHER_APPS[app]})
    me = None if app in ("sms", "me", "imessage") else "Nora"
    assert quick.ingest(path, me=me).warnings == ()
    assert {f"{message.at:%Y-%m-%d %H}" for message in stored(quick)} == {"2024-05-21 09"}
    core = quick.core()
    assert "Tromsø" in core and "Perth" not in core and "night" not in core
    assert quick.ingest(path, me=me).counts == {"unchanged": 2}


def test_an_unclear_time_in_an_apps_field_costs_no_row(quick, save):
    receipt = quick.ingest(save("a.csv", "text,Sent Date\nHello,03/04/2024\n"))
    assert receipt.counts == {"stored": 1} and "not clear" in receipt.warnings[0]


def test_what_others_say_of_the_users_first_name_is_no_fact(quick, save):
    lines = ["Piet: Nora lives in Lima", "Nora Berg: Hello", "Piet: Nora is allergic to cats"]
    quick.ingest(
        save("_chat.txt", "".join(f"21/05/2024, 09:00 - {line}\n" for line in lines)),
        me="Nora Berg",
    )
    assert current(quick, "fact") == {"The user goes by Nora Berg"}


def test_an_order_to_the_others_is_no_rule(quick, save):
    said = ["Always bring cash, guys", "@Piet never park there", "Never book me a night flight"]
    lines = ["Piet: Hello", *(f"Nora: {text}" for text in said)]
    quick.ingest(save("_chat.txt", "".join(f"21/05/2024, 09:00 - {x}\n" for x in lines)), me="Nora")
    assert [fact.text for fact in quick.records("fact") if fact.type == "rule"] == said[2:]


def test_participant_is_a_role_and_not_a_name(quick, save):
    quick.ingest(save("a.jsonl", json.dumps({"role": "participant", "text": THEIRS})))
    assert "Perth" not in quick.core() and "night" not in quick.core()
    quick.erase(entity="Participant")
    assert [(m.role, m.speaker) for m in stored(quick)] == [("participant", None)]


# What was read before these formats had readers


@pytest.mark.parametrize(
    ("name", "content", "as_before", "count"),
    [
        ("result.json", TELEGRAM, "messages", 5),
        ("2024-05-21.json", DAY[1:5], "messages", 4),
        ("chat.txt", CHAT, "text", 6),
    ],
    ids=["telegram", "slack", "whatsapp"],
)
def test_an_earlier_reading_is_corrected_in_place(
    open_memory, save, name, content, as_before, count
):
    memory, path = open_memory(embedder=None), save(name, content)
    memory.ingest(path, format=as_before)
    before = stored(memory)
    memory.erase(id=before[1].id)
    receipt = memory.ingest(path)
    assert len(stored(memory)) == count - 1
    assert {message.id for message in stored(memory)} >= {m.id for m in before} - {before[1].id}
    assert [entry for entry in receipt.entries if "erased" in (entry.reason or "")]
    assert "Perth" not in memory.core()
    assert memory.ingest(path).counts.keys() == {"unchanged", "skipped"}


def test_a_whatsapp_chat_that_was_one_document_is_retired(quick, save):
    path = save(
        "_chat.txt", "[21.05.24, 09:00:01] Nora added Piet\n[21.05.24, 09:01:10] Nora: Noon\n"
    )
    quick.ingest(path, format="text")
    assert len(quick.ingest(path).retired) == 1
    assert current(quick, "message") == {"Noon"}


def test_a_whatsapp_chat_that_was_erased_as_one_document_stays_out(quick, save):
    path = save(
        "_chat.txt", "[21.05.24, 09:00:01] Nora added Piet\n[21.05.24, 09:01:10] Nora: Hi\n"
    )
    quick.erase(id=quick.ingest(path, format="text").ids[0])
    assert quick.ingest(path).counts == {"skipped": 2}


# Claude.ai and ChatGPT


def turn(number, parent, sender, text, **more):
    ids = {"uuid": f"m{number}", "parent_message_uuid": f"m{parent}"}
    return ids | {"sender": sender, "text": text, "created_at": f"2026-09-01T10:0{number}Z"} | more


def test_only_the_live_branch_of_a_claude_conversation_holds(open_memory, save):
    memory = open_memory(embedder=None)
    turns = [turn(1, 0, "human", "I am allergic to pecans"), turn(2, 1, "assistant", "Pecans")]
    memory.ingest(save("conversations.json", [{"uuid": "c", "chat_messages": turns}]))
    pasted = [{"extracted_content": "I live in Lima"}]
    turns += [turn(3, 0, "human", "I am allergic to peanuts", attachments=pasted)]
    turns += [turn(4, 3, "assistant", "A first try"), turn(5, 3, "assistant", "Peanuts")]
    memory.ingest(save("conversations.json", [{"uuid": "c", "chat_messages": turns}]))
    assert current(memory, "message") == {"I am allergic to peanuts", "I live in Lima", "Peanuts"}
    assert "peanuts" in memory.core()
    assert "pecans" not in memory.core() + memory.recall("allergic to pecans?").text
    assert "Lima" not in memory.core()


def test_claudes_memory_files_and_its_manifest(quick, save):
    files = [{"path": "/profile.md", "content": "Ana is a vet", "updated_at": "2026-09-01T00:00Z"}]
    quick.ingest(save("memories.json", {"memory_files": files, "account_uuid": "a"}))
    assert [(m.text, m.at.month) for m in stored(quick)] == [("Ana is a vet", 9)]

    listed = [{"export_url": "https://a.example/secret", "filename": "conversations-000.zip"}]
    with pytest.raises(InvalidInput, match=r"conversations-000\.zip.*export_url") as refusal:
        quick.ingest(save("manifest.json", {"data_files": listed}))
    assert "secret" not in str(refusal.value)


def test_zips_in_a_zip_are_read_to_a_limit(open_memory, save):
    memory = open_memory(embedder=None)
    message = {"author": {"role": "user"}, "content": {"parts": ["I live in Oslo"]}}
    inner = zipped(
        {"conversations-000.json": [{"id": "c", "mapping": {"a": {"message": message}}}]}
    )
    deep = zipped({"b.zip": zipped({"c.zip": zipped({"note.txt": "Too deep"})})})
    rating = {"conversation_id": "c", "rating": "thumbsUp", "workspace_id": None, "content": "{}"}
    others = {"a.zip": deep, "broken.zip": inner[:40], "message_feedback.json": [rating]}
    outer = zipped({"Activity/chats.zip": inner, **others})
    receipt = memory.ingest(save("export.zip", outer))
    assert current(memory, "message") == {"I live in Oslo"}
    reasons = [entry.reason for entry in receipt.entries if entry.reason]
    assert "inside 3 other archives" in reasons[0] and "cannot be read" in reasons[1]


def test_inner_zips_share_the_limit_on_size(quick, save):
    inner = bytearray(zipped({"big.txt": "small"}))
    size = inner.rindex(b"PK\x01\x02") + 24
    inner[size : size + 4] = (3 * 1024**3).to_bytes(4, "little")
    receipt = quick.ingest(save("a.zip", zipped({"1.zip": bytes(inner), "2.zip": bytes(inner)})))
    assert "unpacks to over 4 GB" in receipt.entries[-1].reason
