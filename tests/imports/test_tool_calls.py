"""Tool calls in each chat format, as `record` and `advise` take them."""

import json

import pytest

from wellworn import InvalidInput

pytestmark = pytest.mark.sqlite_only

ARGS = {"command": "make docs"}
SDK = {"toolCallId": "1", "toolName": "sh"}
SDK_CALL = {"role": "assistant", "content": [{"type": "tool-call", **SDK, "input": ARGS}]}
V4 = {**SDK, "state": "result", "args": ARGS, "result": "out"}
LANGCHAIN = {
    "content": [{"type": "tool_use", "id": "1", "name": "sh", "input": ARGS}],
    "tool_calls": [{"id": "1", "name": "sh", "args": ARGS}],
}
LANGCHAIN_RESULT = {"content": "out", "tool_call_id": "1", "status": "error"}
UNREADABLE = {"role": "assistant", "content": [{"type": "tool_request", "tool": "sh"}]}


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def ui(state, **fields):
    part = {"type": "tool-sh", "toolCallId": "1", "state": state, "input": ARGS, **fields}
    return [{"role": "assistant", "parts": [{"type": "step-start"}, part]}]


def sdk_result(**fields):
    return [SDK_CALL, {"role": "tool", "content": [{"type": "tool-result", **SDK, **fields}]}]


def bedrock(**result):
    call = {"toolUse": {"toolUseId": "1", "name": "sh", "input": ARGS}}
    answer = {"toolResult": {"toolUseId": "1", **result}}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


@pytest.mark.parametrize(
    ("messages", "observation", "outcome"),
    [
        (ui("input-available"), None, None),
        (ui("output-available", output={"n": 1}), '{"n": 1}', None),
        (ui("output-available", output="out", type="dynamic-tool", toolName="sh"), "out", None),
        (ui("output-error", errorText="out"), "out", 0),
        (ui("output-denied", approval={"approved": False}), "Denied by the user.", 0),
        ([{"role": "assistant", "content": "", "toolInvocations": [V4]}], "out", None),
        (
            [
                {
                    "role": "assistant",
                    "content": "Running it",
                    "parts": [{"type": "tool-invocation", "toolInvocation": V4}],
                    "toolInvocations": [V4],
                }
            ],
            "out",
            None,
        ),
        (sdk_result(output={"type": "text", "value": "out"}), "out", None),
        (sdk_result(output={"type": "error-json", "value": {"n": 1}}), '{"n": 1}', 0),
        (sdk_result(output={"type": "content", "value": [{"text": "out"}]}), "out", None),
        (sdk_result(output={"type": "execution-denied"}), "Denied by the user.", 0),
        (sdk_result(result="out", isError=True), "out", 0),
        (bedrock(content=[{"text": "out"}], status="error"), "out", 0),
        (bedrock(content=[{"json": {"n": 1}}]), '{"n": 1}', None),
        (
            [
                {"role": "model", "parts": [{"functionCall": {"name": "sh", "args": ARGS}}]},
                {"role": "function", "parts": [{"functionResponse": {"response": {"n": 1}}}]},
            ],
            '{"n": 1}',
            None,
        ),
        ([{"type": "ai", "data": LANGCHAIN}, {"type": "tool", "data": LANGCHAIN_RESULT}], "out", 0),
        ([{"type": "constructor", "kwargs": k} for k in (LANGCHAIN, LANGCHAIN_RESULT)], "out", 0),
    ],
)
def test_a_call_and_its_result_are_one_step(memory, messages, observation, outcome):
    (id_,) = memory.record("Build the docs", steps=messages).ids
    read = [(s.action, s.arguments, s.observation, s.outcome) for s in memory.get(id_).steps]
    assert read == [("sh", ARGS, observation, outcome)]


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (UNREADABLE, "tool_request"),
        ({"role": "assistant", "content": "", "toolRequests": [{"name": "sh"}]}, "toolRequests"),
        ({"role": "assistant", "parts": [{"callTool": {"name": "sh"}}]}, "callTool"),
        ({"role": "tool", "content": "out"}, "without its call"),
    ],
)
def test_tool_work_that_cannot_be_read_is_named(memory, message, named):
    with pytest.raises(InvalidInput, match=named):
        memory.record("Build the docs", steps=[message])


def test_an_unread_call_among_others_is_warned_of(memory, caplog):
    (id_,) = memory.record("Build the docs", steps=[SDK_CALL, UNREADABLE]).ids
    assert len(memory.get(id_).steps) == 1
    assert "tool_request" in caplog.text


def test_an_import_names_the_unread_part_in_its_receipt(memory, tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text(json.dumps({"task": "Build the docs", "messages": [UNREADABLE]}))
    (entry,) = memory.ingest(path).entries
    assert entry.status == "skipped"
    assert "tool_request" in entry.reason


def test_plain_chat_has_no_steps(memory):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    (id_,) = memory.record("Greet", steps=[*chat, {**chat[1], "tool_calls": []}]).ids
    assert memory.get(id_).steps == ()


def test_a_call_without_a_result_is_about_to_run(memory):
    error = "/bin/sh: 1: python: not found"
    for task in ("Check the seed", "Count the rows", "Print the plan"):
        wrong = {"action": "python app.py", "observation": error, "outcome": False}
        right = {"action": "python3 app.py", "observation": "ok", "outcome": True}
        memory.record(task, steps=[wrong, right])
    (call,) = ui("input-available", input={"command": "python app.py"})
    (done,) = ui("output-available", input={"command": "python app.py"}, output="ok")
    assert "python3" in memory.advise(call).text
    assert memory.advise(done).text == ""
    with pytest.raises(InvalidInput, match="no command or tool call"):
        memory.advise({"role": "assistant", "content": "Hello"}, earlier=[call])
