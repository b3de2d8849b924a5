"""Keys, addresses and replies, through the real SDKs against a server on loopback."""

import json
import traceback

import pytest

from tests.support.model_server import Reply
from tests.support.resident import own_residents
from wellworn import (
    AnthropicModel,
    InvalidInput,
    Memory,
    ModelError,
    OpenAIEmbedder,
    OpenAIModel,
    Prompt,
)
from wellworn.cli.doctor import examine
from wellworn.resident import Call, Resident

HELLO = Prompt("Be brief.", "Hello")


def ask(llm, **options):
    with Memory(":memory:", llm=llm, **{"embedder": None, **options}) as memory:
        memory.configure(enrich=False)
        memory.remember("The boiler is serviced in March.")
        return memory.ask("When is the boiler serviced?")


@pytest.fixture(autouse=True)
def replies(model_server):
    model_server.script("", "Hi")
    model_server.script("answer", {"answer": "March", "records": [1]})


def test_the_model_and_the_embedder_each_send_their_own_key(model_server, monkeypatch, caplog):
    monkeypatch.setenv("WELLWORN_LLM_API_KEY", "for-the-model\n")
    monkeypatch.setenv("WELLWORN_EMBEDDER_API_KEY", "for-the-embedder")
    ask(model_server.spec, embedder=model_server.spec)
    assert {(call.template, call.headers["authorization"]) for call in model_server.calls} == {
        ("answer", "Bearer for-the-model"),
        ("embeddings", "Bearer for-the-embedder"),
    }
    assert not caplog.text


def test_a_key_in_python_wins_and_a_changed_variable_is_followed(model_server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "not-for-this-host")
    given, read = AnthropicModel("m", base_url=model_server.url, api_key="own"), AnthropicModel("m")
    for key in "old", "new":
        monkeypatch.setenv("WELLWORN_LLM_API_KEY", key)
        given.complete(HELLO)
        read.complete(HELLO)
    given.close(), read.close()
    sent = [c.headers.get("x-api-key") or c.headers["authorization"] for c in model_server.calls]
    assert [key.removeprefix("Bearer ") for key in sent] == ["own", "old", "own", "new"]
    assert "not-for-this-host" not in str(model_server.calls)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_providers_key_still_goes_to_another_host_with_one_warning(
    model_server, provider, monkeypatch, caplog
):
    monkeypatch.delenv("WELLWORN_LLM_API_KEY")
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(variable, "the-providers-key")
    ask(model_server.spec if provider == "openai" else model_server.anthropic_spec)
    assert "the-providers-key" in str(model_server.calls[0].headers)
    assert caplog.text.count(f"{variable} is sent to 127.0.0.1") == 1
    assert "the-providers-key" not in caplog.text


@pytest.mark.parametrize("name", ["WELLWORN_LLM", "WELLWORN_EMBEDDER", "AZURE_OPENAI"])
def test_a_caller_with_a_new_key_gets_a_resident_that_has_it(name):
    variable = f"{name}_API_KEY"
    with own_residents() as residents:
        calls = (Call([], None, "/", {**residents.variables, variable: k}) for k in ("old", "new"))
        old, new = map(Resident, calls)
    assert old.address != new.address
    assert new.variables[variable] == "new"


def test_doctor_names_each_key_and_host(model_server, monkeypatch):
    monkeypatch.delenv("WELLWORN_LLM_API_KEY")
    spec = model_server.spec
    found = examine(":memory:", scope=None, embedder=spec, llm=spec, rebuild=False)
    details = {each.subject: each.detail for each in found}
    assert details["embedder"].endswith("at 127.0.0.1 with WELLWORN_EMBEDDER_API_KEY")
    assert "4,096 tokens" in details["model"]
    assert "Warning: OPENAI_API_KEY is sent to 127.0.0.1" in details["model"]


@pytest.mark.parametrize("key", ["plain words only", "two\nlines of it"])
def test_no_error_or_traceback_shows_the_key(model_server, monkeypatch, key):
    monkeypatch.setenv("WELLWORN_LLM_API_KEY", key)
    model_server.script("answer", Reply(f"I do not know {key}", status=401))
    with pytest.raises(ModelError, match="WELLWORN_LLM_API_KEY") as raised:
        ask(model_server.spec)
    assert key[4:] not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ("?api-version=2024-10-21", "/openai/deployments/mine"),
        ("/openai/?api-version=2024-10-21", "/openai/deployments/mine"),
        ("/openai/responses?api-version=2025-04-01-preview", "/openai/deployments/mine"),
        ("/openai/deployments/d?api-version=2024-10-21", "/openai/deployments/d"),
        ("/openai/deployments/d/chat/completions?api-version=2024-10-21", "/openai/deployments/d"),
        ("/openai/deployments/d/embeddings?api-version=2023-05-15", "/openai/deployments/d"),
        ("/openai/deployments/embeddings?api-version=2023-05-15", "/openai/deployments/embeddings"),
        ("/openai/v1/?api-version=preview", "/openai/v1"),
        ("/models/chat/completions?api-version=2024-05-01-preview", "/models"),
    ],
)
def test_azure_urls_keep_their_version_and_send_azures_key(model_server, monkeypatch, given, base):
    monkeypatch.delenv("WELLWORN_LLM_API_KEY")
    monkeypatch.delenv("WELLWORN_EMBEDDER_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure")
    model = OpenAIModel("mine", base_url=model_server.url + given)
    embedder = OpenAIEmbedder("mine", base_url=model_server.url + given)
    model.complete(HELLO), embedder.embed(["Hello"])
    model.close(), embedder.close()
    query = given.partition("?")[2]
    assert [(call.path, call.headers["api-key"]) for call in model_server.calls] == [
        (f"{base}/chat/completions?{query}", "azure"),
        (f"{base}/embeddings?{query}", "azure"),
    ]


def test_any_url_may_name_its_route_and_have_a_query(model_server):
    ask(f"{model_server.spec}/chat/completions?team=a")
    ask(f"{model_server.anthropic_spec}/v1/messages?team=a")
    paths = [call.path for call in model_server.calls]
    assert paths == ["/v1/chat/completions?team=a", "/v1/messages?team=a"]
    with pytest.raises(InvalidInput, match="http"):
        OpenAIModel("m", base_url="localhost:11434")


def test_content_may_be_a_list_whose_thoughts_are_not_the_reply(model_server):
    thought = [{"type": "text", "text": '{"answer": "June", "records": [1]}'}]
    content = [
        {"type": "text", "text": '{"answer": "March", '},
        {"type": "text", "text": '"records": [1]}'},
        {"type": "thinking", "thinking": thought},
    ]
    body = {"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}
    model_server.script("answer", Reply(json.dumps(body), raw=True))
    assert ask(model_server.spec).text == "March"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply('{"error": {"message": "No provider is left"}}', raw=True), "No provider is left"),
        (Reply('{"choices": ["text"]}', raw=True), "openai:scripted failed"),
        (Reply("This model's maximum context length is 2048", status=400), "set llm_context"),
    ],
)
def test_a_failure_names_its_cause_and_is_not_repeated(model_server, reply, message):
    model_server.script("answer", reply)
    with pytest.raises(ModelError, match=message):
        ask(model_server.spec)
    assert len(model_server.calls) == 1


@pytest.mark.parametrize("spec", ["spec", "anthropic_spec"])
def test_surplus_and_malformed_items_do_not_void_a_reply(model_server, spec):
    model_server.script("answer", {"answer": "March", "records": ["first", None, *range(1, 40)]})
    answer = ask(getattr(model_server, spec))
    assert (answer.text, len(answer.citations)) == ("March", 1)
