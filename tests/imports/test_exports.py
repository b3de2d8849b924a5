"""Each service's own format, in small files written for these tests."""

import json
import zipfile

import pytest

from tests.support.reading import texts
from wellworn import InvalidInput

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def reasons(receipt):
    return [entry.reason for entry in receipt.entries if entry.status == "skipped"]


def node(parent, role, text, time=1_700_000_000):
    content = {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role}, "content": content, "create_time": time}
    return {"parent": parent, "message": message}


CHATGPT = {
    "id": "c1",
    "title": "Bread",
    "current_node": "kept",
    "mapping": {
        "root": {"parent": None, "message": None},
        "sys": node("root", "system", "Be helpful"),
        "ask": node("sys", "user", "Why is my loaf flat?"),
        "dropped": node("ask", "assistant", "No idea", 1_700_000_005),
        "kept": node("ask", "assistant", "The yeast is old\ue200cite\ue202x\ue201", 1_700_000_009),
    },
}


def test_a_chatgpt_zip_gives_the_branch_that_the_user_saw(memory, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps([CHATGPT]))
        archive.writestr("chat.html", "<html>Why is my loaf flat?</html>")
        archive.writestr("photo.png", b"\x89PNG" + bytes(range(32)) * 9)
    receipt = memory.ingest(tmp_path / "export.zip")
    asked, answered = memory.records()
    assert (asked.role, asked.session, str(asked.at.date())) == ("user", "c1", "2023-11-14")
    assert (answered.text, answered.metadata["title"]) == ("The yeast is old", "Bread")
    assert len(reasons(receipt)) == 4
    assert memory.ingest(tmp_path / "export.zip").counts == {"unchanged": 2, "skipped": 4}


def test_a_claude_export_keeps_pasted_text(memory, tmp_path):
    turns = [
        {
            "uuid": "1",
            "sender": "human",
            "text": "Sum up",
            "attachments": [{"extracted_content": "A"}],
        },
        {"uuid": "2", "sender": "assistant", "content": [{"type": "text", "text": "It says A"}]},
    ]
    export = [{"uuid": "c", "created_at": "2026-02-01T10:00:00Z", "chat_messages": turns}]
    (tmp_path / "any name").write_text(json.dumps(export, indent=2))
    memory.ingest(tmp_path / "any name")
    assert [(m.role, m.text) for m in memory.records()] == [
        ("user", "Sum up"),
        ("document", "A"),
        ("assistant", "It says A"),
    ]


def claude_code_rows():
    def row(kind, content):
        return {"type": kind, "sessionId": "s", "message": {"role": kind, "content": content}}

    def command(call, failed):
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "pytest"}}
        result = {"type": "tool_result", "tool_use_id": call, "content": "out", "is_error": failed}
        return [row("assistant", [use]), row("user", [result])]

    return [
        {"type": "summary", "summary": "A session"},
        row("user", "Fix the parser<system-reminder>hidden</system-reminder>"),
        *command("a", failed=True),
        *command("b", failed=False),
        row("assistant", [{"type": "thinking"}, {"type": "text", "text": "Fixed"}]),
    ]


def test_a_claude_code_transcript_gives_messages_and_an_episode_as_it_grows(memory, tmp_path):
    rows, path = claude_code_rows(), tmp_path / "session.jsonl"
    memory.ingest(write_lines(path, rows[:4]))
    assert [episode.outcome for episode in memory.records("episode")] == [None]
    memory.ingest(write_lines(path, rows))
    (episode,) = memory.records("episode")
    assert texts(memory.records("message")) == ["Fix the parser", "Fixed"]
    assert ([step.outcome for step in episode.steps], episode.result) == ([0, 1], "success")


def test_a_codex_session_gives_each_message_once(memory, tmp_path):
    def row(stream, **payload):
        return {"timestamp": "2026-01-18T02:00:00Z", "type": stream, "payload": payload}

    def said(role, text):
        content = [{"type": "input_text", "text": text}]
        return row("response_item", type="message", role=role, content=content)

    rows = [
        row("session_meta", id="s9"),
        said("user", "<environment_context>cwd</environment_context>"),
        said("user", "List the files"),
        row("event_msg", type="user_message", message="List the files"),
        row("response_item", type="function_call", name="shell", call_id="1", arguments='{"c":1}'),
        row("response_item", type="function_call_output", call_id="1", output="a.py"),
        said("assistant", "There is one"),
    ]
    memory.ingest(write_lines(tmp_path / "rollout.jsonl", rows))
    assert texts(memory.records("message", session="s9")) == ["List the files", "There is one"]
    assert next(memory.records("episode")).steps[0].observation == "a.py"


@pytest.fixture
def mem0_dump(tmp_path):
    rows = [
        {"id": "1", "memory": "Likes window seats", "user_id": "ana", "metadata": {"app": "air"}},
        {"id": "2", "memory": "Likes aisle seats", "user_id": "bo"},
        {"id": "3", "memory": "Has a voucher", "user_id": "bo", "expiration_date": "2020-01-01"},
        {"id": "4", "memory": "Nobody's", "user_id": None},
    ]
    (tmp_path / "dump.json").write_text(json.dumps({"results": rows}))
    return tmp_path / "dump.json"


def test_several_users_data_is_refused_whole(memory, mem0_dump):
    with pytest.raises(InvalidInput, match="scope_by='user_id'"):
        memory.ingest(mem0_dump)
    with pytest.raises(InvalidInput, match="has the field 'owner'"):
        memory.ingest(mem0_dump, scope_by="owner")
    assert memory.scopes() == []


def test_scope_by_gives_each_user_a_scope(memory, mem0_dump):
    receipt = memory.ingest(mem0_dump, scope_by="user_id")
    assert reasons(receipt) == ["it expired on 2020-01-01", "it has no user_id"]
    assert memory.scopes() == ["ana", "bo"]
    assert texts(memory.scoped("bo").records("message")) == ["Likes aisle seats"]
    assert next(memory.scoped("ana").records("message")).metadata["app"] == "air"


@pytest.mark.parametrize(
    "log",
    [
        "task,agent,outcome,steps,features.size,duration\n"
        "sort mail,bot,Passed,open -> file,3,9\nsort mail,bot,maybe,,,\n",
        '{"task": "sort mail", "agent": "bot", "success": true, "size": 3, "duration": 9,'
        ' "steps": [{"tool": "open"}, {"tool": "file"}]}\n{"task": "x", "outcome": "maybe"}\n',
    ],
)
def test_a_run_log_gives_episodes(memory, tmp_path, log):
    (tmp_path / "log").write_text(log)
    assert "'maybe', is not success" in reasons(memory.ingest(tmp_path / "log"))[0]
    assert memory.ingest(tmp_path / "log").counts["unchanged"] == 1
    (episode,) = memory.records("episode")
    assert (episode.agent, episode.result, episode.features) == ("bot", "success", {"size": 3})
    assert [step.action for step in episode.steps] == ["open", "file"]
