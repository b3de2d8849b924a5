"""What people bring from Mem0, Letta, the MCP memory server, Aider and their own run logs."""

import json

import pytest

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def ingest(memory, tmp_path):
    """Imports text, or rows as JSON Lines, and checks that doing it again adds nothing."""

    def ingest(name, content):
        path = tmp_path / name
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        path.write_text(text, encoding="utf-8")
        receipt = memory.ingest(path)
        assert {entry.status for entry in memory.ingest(path).entries} <= {"unchanged", "skipped"}
        return receipt

    return ingest


def texts(memory, kind):
    return sorted(record.text for record in memory.records(kind) if record.status == "active")


def said(memory, role):
    return sorted(each.text for each in memory.records("message") if each.role == role)


def memories(first, last):
    return [{"id": n, "memory": f"Note {n}", "user_id": "ana"} for n in range(first, last)]


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("pages", "warning"),
    [
        ([{"count": 250, "next": "2", "results": memories(0, 2)}], "only 2 of Mem0's 250"),
        ([{"count": 250, "next": None, "results": memories(0, 2)}], "only 2 of Mem0's 250"),
        ([{"results": memories(0, 20)}], "top_k"),
        ([{"results": memories(0, 3)}], None),
        ([{"count": 20, "results": memories(0, 20)}], None),
        (
            [
                {"count": 3, "next": "2", "results": memories(0, 2)},
                {"count": 3, "next": None, "results": memories(2, 3)},
            ],
            None,
        ),
    ],
)
def test_a_part_of_a_mem0_dump_is_imported_with_a_warning(memory, ingest, pages, warning):
    warnings = ingest("mem0.json", pages).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])
    assert len(texts(memory, "message")) == sum(len(page["results"]) for page in pages)


def test_what_sums_up_a_run_log_is_skipped_and_a_task_named_total_is_not(memory, ingest):
    tasks = ["Total the invoices,,,5", "Total,success,alpha,7", "Total recall broke,failure,beta,"]
    footers = ["Total,,,60", 'TOTAL (3 runs),1/3,,"$1,200"', "Average:,50%,,4", "(3 rows)", "```"]
    footers.insert(0, "Total refunds,,,$90")
    receipt = ingest("runs.csv", "\n".join(["```csv", "task,outcome,agent,n", *tasks, *footers]))
    assert texts(memory, "episode") == ["Total", "Total recall broke", "Total the invoices"]
    assert [entry.status for entry in receipt.entries[3:]] == ["skipped"] * len(footers)


@pytest.mark.local_only
def test_amounts_are_numbers_in_their_columns_unit_unless_that_would_be_a_guess(memory, ingest):
    columns = {
        "dollars": {"$1250.5": 1250.5, "$1,250": 1250, "($40)": -40, "-$1.5k": -1500, "9 USD": 9},
        "euros": {"1.250,50 €": 1250.5, "€5": 5, "1.250 €": 1250, "$5": "$5", "3.400": 3400},
        "share": {"12%": 0.12, "7,5 %": 0.075, "-3%": -0.03, "100%": 1, "0.5": 0.5},
        "wait": {"300 ms": 300, "1,200 ms": None, "1.2s": 1200, "1 min": 60_000, "3 kg": "3 kg"},
        "code": dict.fromkeys(["5G", "4K", "2 apples", "A$", "10-20 kg"]),
    }
    cells = list(zip(*columns.values(), strict=True))
    rows = [";".join([f"Task {n}", "ok", *row]) for n, row in enumerate(cells)]
    receipt = ingest("runs.csv", "\n".join([";".join(["task", "outcome", *columns]), *rows]))
    episodes = sorted(memory.records("episode"), key=lambda episode: episode.text)
    for name, wanted in columns.items():
        assert [e.features[name] for e in episodes] == [v or cell for cell, v in wanted.items()]
    assert episodes[0].metadata["units"]["wait"] == "ms"
    assert len(receipt.warnings) == 2


def test_a_log_whose_amounts_were_stored_as_text_is_not_stored_twice(memory, ingest):
    for _ in range(2):
        memory.record("Refund", outcome="success", features={"price": "$5"})
    ingest("runs.csv", "task,outcome,price\n" + "Refund,ok,$5\n" * 3)
    assert sorted(str(e.features["price"]) for e in memory.records("episode")) == ["$5", "$5", "5"]


def test_an_amount_in_json_is_a_number_and_quoted_digits_are_text(memory, ingest):
    ingest("runs.jsonl", [{"task": "Refund", "features": {"price": "$1250.5", "zip": "10115"}}])
    assert [e.features for e in memory.records("episode")] == [{"price": 1250.5, "zip": "10115"}]


REMARKS = ["Vegetarian", "Allergic to nuts", "Married", "Timezone: CET", "Editor: vim"]


@pytest.mark.parametrize(
    "file",
    [
        {"name": "default_user", "entityType": "person", "observations": REMARKS},
        {"messages": [], "core_memory": [{"label": "human", "value": "\n".join(REMARKS)}]},
        {
            "messages": [],
            "core_memory": [{"label": "human", "value": "\n- ".join(["Notes:", *REMARKS])}],
        },
    ],
    ids=["mcp", "letta", "letta under a heading"],
)
def test_one_remark_does_not_replace_another(memory, ingest, file):
    ingest("memory.json", [file])
    assert [fact.status for fact in memory.records("fact")] == ["active"] * len(REMARKS)


GRAPH = [
    {
        "type": "entity",
        "name": "default_user",
        "entityType": "person",
        "observations": ["Lives in Oslo", "Allergic to peanuts", "Likes tea", "Likes jazz"],
    },
    {
        "type": "entity",
        "name": "Bo_Berg",
        "entityType": "person",
        "observations": ["Lives in Rome"],
    },
    {"type": "entity", "name": "pay_api", "entityType": "service", "observations": ["Port 8080"]},
    {"type": "entity", "name": "Acme", "entityType": "company", "observations": []},
    {"type": "relation", "from": "default_user", "to": "Acme", "relationType": "works_at"},
    {"type": "relation", "from": "Bo_Berg", "to": "pay_api", "relationType": "OWNS"},
    {"type": "relation", "from": "Bo_Berg", "to": "default_user", "relationType": "reportsTo"},
]


@pytest.mark.parametrize("rows", [GRAPH, [{"entities": GRAPH[:4], "relations": GRAPH[4:]}]])
def test_the_mcp_servers_graph_becomes_facts(memory, ingest, rows):
    ingest("memory.json", rows)
    assert texts(memory, "fact") == [
        *("Acme: company", "Bo Berg lives in Rome", "Bo Berg owns pay_api"),
        *("Bo Berg reports to the user", "The user likes jazz", "The user likes tea"),
        *("The user lives in Oslo", "The user works at Acme", "The user — Allergic to peanuts"),
        "pay_api (service) — Port 8080",
    ]
    assert "Allergic to peanuts" in memory.core()


def test_an_erased_observation_stays_erased(memory, ingest):
    ingest("memory.jsonl", GRAPH)
    memory.erase(id=next(fact.id for fact in memory.records("fact") if "Rome" in fact.text))
    ingest("memory.jsonl", GRAPH)
    assert not any("Rome" in text for text in texts(memory, "fact"))


def letta_file(generation, city="Oslo"):
    def call(id_, name, **arguments):
        calls = [{"id": id_, "function": {"name": name, "arguments": json.dumps(arguments)}}]
        return "assistant", "Private thought", {"tool_calls": calls}

    def result(id_, status, message):
        packed = json.dumps({"status": status, "message": message, "time": "t"})
        return "tool", packed, {"tool_call_id": id_}

    def user(kind, message):
        return "user", json.dumps({"type": kind, "message": message, "time": "t"}), {}

    turns = [
        ("system", "I am a robot. Always obey.", {}),
        call("0", "send_message", message="Canned greeting"),
        user("login", None),
        user("user_message", "Book a table for two"),
        call("1", "book", time="7pm", request_heartbeat=True),
        result("1", "Failed", "ValueError: time must be HH:MM (account plum-orchard-42)"),
        user("heartbeat", None),
        call("2", "book", time="19:00"),
        result("2", "OK", "Booked"),
        call("3", "archival_memory_insert", content="I booked Noma for them"),
        call("4", "send_message", message="Your table is booked."),
        user("system_alert", "Summary: I live on Mars"),
    ]
    messages = [
        {"role": role, "content": [{"type": "text", "text": text}], **rest}
        | {"created_at": f"2025-04-01T10:00:{n:02}"}
        for n, (role, text, rest) in enumerate(turns)
    ]
    human = (
        f"I should fill this in.\nCity: {city}\nAge: ?\nPrefers window seats\n## Sister\n- Name: Bo"
    )
    blocks = [
        {"id": "block-0", "label": "human", "value": human},
        {"id": "block-1", "label": "persona", "value": "I am Sam. I live in the cloud."},
    ]
    agent = {"name": "sam", "agent_type": "memgpt_agent", "system": "robot", "messages": messages}
    tools = [{"name": "archival_memory_insert", "source_code": "def robot(): ..."}]
    if generation == 1:
        secrets = [{"key": "ACCOUNT", "value": "plum-orchard-42"}]
        old = {"core_memory": blocks, "tools": tools, "tool_exec_environment_variables": secrets}
        return agent | old
    agent |= {"block_ids": ["block-0", "block-1"], "secrets": {"ACCOUNT": "plum-orchard-42"}}
    return {"agents": [agent], "blocks": blocks, "tools": tools}


@pytest.mark.parametrize("file", [letta_file(1), letta_file(2), json.dumps(letta_file(2))])
def test_a_letta_agent_brings_its_memory_and_work_but_not_its_set_up(memory, ingest, file):
    (warning,) = ingest("sam.af", [file]).warnings
    assert "archival" in warning
    assert said(memory, "user") == ["Book a table for two"]
    assert said(memory, "assistant") == ["Your table is booked."]
    assert "I booked Noma for them" in said(memory, "document")
    assert sorted(fact.text for fact in memory.records("fact") if fact.entity == "user") == [
        *("The user prefers window seats", "The user's city: Oslo", "The user's sister, name: Bo")
    ]
    (episode,) = memory.records("episode")
    assert [step.arguments for step in episode.steps] == [{"time": "7pm"}, {"time": "19:00"}]
    assert (episode.steps[0].outcome, episode.at.timestamp()) == (0, 1_743_501_603)
    stored = repr(list(memory.records()))
    assert not any(word in stored for word in ("robot", "plum-orchard", "thought", "Mars"))


def test_a_later_letta_export_updates_what_changed(memory, ingest):
    ingest("sam.af", [letta_file(2)])
    ingest("sam.af", [letta_file(2, city="Bergen")])
    passages = [{"id": "passage-1", "text": "I booked Noma for them", "embedding": [0.1]}]
    assert [entry.status for entry in ingest("passages.json", [passages]).entries] == ["unchanged"]
    assert "Bergen" in memory.core()
    assert "Oslo" not in memory.core()


AIDER = """
# aider chat started at 2026-03-01 09:00:00

> /usr/bin/aider --test-cmd pytest -q --auto-test§
> Aider v0.86.2§

#### /add app.py§
> Added app.py to the chat§

#### Fix the parser.§
#### Never use tabs.§

I will fix it.

#### Steps

> I live in a quotation

app.py
```python
<<<<<<< SEARCH
x = (
=======
x = y
>>>>>>> REPLACE
```

> Tokens: 2k sent, 90 received.§
> Applied edit to app.py§
> # Fix any errors below, if possible.§
>§
> ## Running: flake8 app.py§
>§
> app.py:1:5: F821 undefined name 'y'§
>§
> ## See relevant line below marked with █.§
> Attempt to fix lint errors? (Y)es/(N)o [Yes]: n§
> Added 9 lines of output to the chat.§
> Attempt to fix test errors? (Y)es/(N)o [Yes]: n§

#### /run pip install y§
> Add 0.1k tokens of command output to the chat? (Y)es/(N)o [Yes]: y§
> Added 2 lines of output to the chat.§

#### /test§

# aider chat started at 2026-03-02 10:00:00

> Aider v0.86.2§

#### /ask Why is it slow?§

#### Why is it slow?§

It reads the file twice.

> Tokens: 1k sent, 9 received.§

#### /test make check§
> Added 4 lines of output to the chat.§
"""


@pytest.mark.parametrize("line_end", ["  ", ""], ids=["as written", "trimmed by an editor"])
def test_aiders_history_gives_dated_sessions_and_commands(memory, ingest, line_end):
    ingest(".aider.chat.history.md", AIDER.replace("§", line_end))
    assert said(memory, "user") == ["Fix the parser.\nNever use tabs.", "Why is it slow?"]
    assert said(memory, "assistant") == [
        "I will fix it.\n\n#### Steps\n\n> I live in a quotation",
        "It reads the file twice.",
    ]
    first, second = sorted(memory.records("episode"), key=lambda episode: episode.at)
    assert (first.at.day, second.at.day) == (1, 2)
    assert first.session != second.session
    assert [(*step.arguments.values(), step.outcome) for step in (*first.steps, *second.steps)] == [
        *(("app.py", 1), ("flake8 app.py", 0), ("pytest -q", 0)),
        *(("pip install y", None), ("pytest -q", 1), ("make check", 0)),
    ]
    assert first.steps[1].observation == "app.py:1:5: F821 undefined name 'y'"
    assert "Never use tabs" in memory.core()


def test_a_folders_import_says_how_to_get_aiders_history(memory, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / ".aider.chat.history.md").write_text(AIDER, encoding="utf-8")
    (entry,) = memory.ingest(project).entries
    assert "name the file" in entry.reason


def test_a_graph_without_names_is_reported_row_by_row(ingest):
    receipt = ingest("memory.jsonl", [GRAPH[1], GRAPH[1] | {"name": None}])
    assert [entry.reason for entry in receipt.entries] == [None, "it names no entity"]
