"""Finding one's way in the inspector, in a real browser."""

import html
import random
import re
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.conftest import Clock
from tests.models.test_model_facts import Chat, fact
from tests.support import shop as sample
from tests.support.embedders import Hashing
from tests.support.postgres import empty_store
from tests.support.service import bearer, new_key, serving
from tests.support.work import NO_PYTEST, failed, passed, record_refunds
from wellworn import Memory, Message
from wellworn.api.internal import Browse
from wellworn.memory import send
from wellworn.models.protocols import EmbedderDown
from wellworn.recall.cues import WEIGHTS
from wellworn.server.inspector.trials import CUES
from wellworn.upkeep import inspection

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre>`<b id="forged">`'
SHOP = "scope=shop&shared=personal"

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shop(request, embedder, tmp_path_factory):
    """A full store, for the tests that only read."""
    with ExitStack() as opened:
        db, clock = tmp_path_factory.mktemp("shop") / "memory.db", Clock()
        if request.param == "postgresql":
            db = opened.enter_context(empty_store())
        options = {"embedder": embedder, "clock": clock, "settings": {"background": False}}
        yield sample.fill(opened.enter_context(Memory(db, llm="none", **options)), clock)


@pytest.fixture(scope="module")
def visitor(browser, shop):
    """A page on the full store."""
    with (
        serving(shop.scoped("default"), rate=1000) as client,
        browser.new_page(base_url=str(client.base_url)) as page,
    ):
        yield page


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def page(browser, client):
    with browser.new_page(base_url=str(client.base_url)) as page:
        yield page


def section(page, heading):
    return page.locator("section", has=page.get_by_role("heading", name=heading))


def follow(page, name, role="link", **options):
    with page.expect_navigation():
        page.get_by_role(role, name=name, **options).first.click()


def listed(page):
    return page.locator("main .records > li > a.text").all_inner_texts()


def find(memory, kind, words):
    return next(record for record in memory.records(kind) if words in record.text)


def test_a_full_store_opens_on_its_scopes_and_a_scope_on_what_it_knows(visitor):
    visitor.goto("/ui/")
    expect(visitor.locator(".card h2")).to_have_text(["ana", "personal", "shop"])
    expect(visitor.locator(".card").last).to_contain_text(re.compile("6 messages.*1 to rev", re.S))
    follow(visitor, "shop")
    expect(section(visitor, "Rules")).not_to_contain_text("force-push")
    follow(visitor, "Also reads")
    visitor.get_by_label("personal").check()
    follow(visitor, "Read these too", "button")
    for heading, shown in {
        "Rules": "Use uv, not pip.*Never force-push.*from personal",
        "Profile": "lives in Leeds",
        "Top lessons": "uv run pytest.*worked 3 of 3 times",
        "Awaiting review": "cut-a-release",
        "Served lately": "no outcome yet.*force-push.*helped.*order 1202.*did not help.*order 1201",
    }.items():
        expect(section(visitor, heading)).to_contain_text(re.compile(shown, re.S))


def test_an_unknown_scope_says_so(visitor):
    for path in ("", "records"):
        visitor.goto(f"/ui/{path}?scope=shpo")
        expect(visitor.locator("main")).to_contain_text(re.compile("“shpo”.*ee the scopes", re.S))


def test_a_message_is_found_read_in_its_conversation_and_traced_to_what_replaced_it(visitor):
    visitor.goto(f"/ui/records?{SHOP}")
    visitor.get_by_label("Words").fill("STAGING port")
    follow(visitor, "Search", "button")
    assert [text[-5:] for text in listed(visitor)] == ["6543.", "5432."]
    follow(visitor, "5432")
    turns = visitor.locator(".turns > li")
    expect(turns).to_contain_text(list(sample.KICKOFF))
    expect(visitor.locator("#this")).to_contain_text(re.compile(r"user\s*2026-06-01 12:06 UTC"))
    expect(section(visitor, "Superseded by")).to_contain_text("6543")
    follow(visitor, "Back to the list")
    expect(visitor.get_by_label("Words")).to_have_value("STAGING port")
    follow(visitor, "infra")
    assert len(listed(visitor)) == 1
    follow(visitor, "6543")
    expect(section(visitor, "It supersedes")).to_contain_text("5432")


def test_recall_shows_what_an_agent_gets_and_says_why(visitor, shop):
    asked = {"agent": "billing", "capability": "refunds"}
    visitor.goto(f"/ui/recall?{SHOP}")
    for label, value in {"query": "refund order 77", **asked}.items():
        visitor.get_by_label(label.capitalize()).fill(value)
    follow(visitor, "Recall", "button")
    expected = shop.recall("refund order 77", **asked, track=False)
    assert visitor.locator("pre").inner_text() == expected.text
    expect(visitor.locator(".cues").first).to_contain_text("A skill that fits goes ahead")
    bars = visitor.locator(".cues .rate").evaluate_all(
        "rows => rows.map(r => [r.lastChild.textContent, r.querySelector('rect + rect').outerHTML])"
    )
    pairs = [(abs(float(p)), float(re.search(r'width="(.*)%', bar)[1])) for p, bar in bars]
    longest = max(points for points, _ in pairs)
    assert all(abs(width - 100 * points / longest) < 4 for points, width in pairs)
    expect(visitor.locator(".cues").nth(1)).to_contain_text("Close in meaning")

    visitor.goto(f"/ui/recall?{SHOP}&query=staging+port&budget=5")
    expect(visitor.locator("main")).to_contain_text("none of it fits in 5 tokens")
    visitor.goto(f"/ui/recall?{SHOP}&query=Who+painted+the+Mona+Lisa")
    expect(visitor.locator("main")).to_contain_text("Nothing relevant")


def test_every_cue_has_words():
    assert {name.partition(".")[0] for name in WEIGHTS} <= set(CUES)


def test_advice_is_tried_and_leads_to_the_lesson_and_the_steps_that_failed(visitor):
    visitor.goto(f"/ui/advise?{SHOP}&step=ls")
    expect(visitor.locator("main")).to_contain_text("No advice")
    visitor.get_by_label("Command", exact=True).fill("pytest -q")
    visitor.get_by_label("What it printed").fill(NO_PYTEST)
    follow(visitor, "Advise", "button")
    expect(section(visitor, "What the model sees")).to_contain_text("uv run pytest")
    follow(visitor, "command not found")
    expect(section(visitor, "Evidence")).to_contain_text("worked 3 of 3")
    follow(visitor, "Fix the tax totals")
    expect(section(visitor, "Details")).to_contain_text(re.compile('bugfix.*area: "tax"', re.S))
    expect(visitor.locator(".steps .failed")).to_contain_text([NO_PYTEST])
    visitor.goto(f"/ui/activity?{SHOP}")
    expect(section(visitor, "Served lately").locator("li")).to_have_count(3)  # No trace of the try.


def test_a_shared_record_names_its_scope_and_links_keep_the_shared_scopes(visitor):
    visitor.goto(f"/ui/?{SHOP}")
    follow(visitor, "Never force-push")
    expect(visitor.locator(".notice")).to_contain_text("shared scope personal")
    expect(visitor.get_by_role("button", name="Retire")).to_have_count(0)
    links = visitor.locator("a").evaluate_all("links => links.map(link => link.search)")
    others = {link.partition("&id")[0] for link in links if SHOP not in link}
    assert others == {"", "?scope=personal"}
    follow(visitor, "Open it there")
    expect(visitor.get_by_role("button", name="Retire")).to_be_visible()


def test_an_entity_leads_to_its_mentions(visitor):
    visitor.goto("/ui/entities?scope=ana&q=lisb")
    expect(visitor.locator(".rate")).to_contain_text(["1 fact, 1 mention"])
    follow(visitor, "Lisbon")
    follow(visitor, "Bea", exact=True)
    follow(visitor, "See all")
    follow(visitor, "Messages")
    assert [text[:8] for text in listed(visitor)] == ["Carl: Be", "user: My"]
    follow(visitor, "sailing")
    expect(visitor.locator("main")).to_contain_text("not known to be the user")


def test_a_rate_counts_only_the_known_outcomes(visitor):
    visitor.goto(f"/ui/agents?{SHOP}")
    rate = visitor.locator(".rate", has_text="With pager")
    expect(rate).to_contain_text(re.compile(r"3 more without an outcome\s*2 of 3 \(67%\)"))


def test_an_error_keeps_the_navigation_and_the_place(visitor):
    visitor.goto(f"/ui/recall?{SHOP}&query=port")
    visitor.get_by_label("Agent").fill("x" * 5000)
    follow(visitor, "Recall", "button")
    expect(visitor.get_by_role("alert")).to_contain_text("agent")
    expect(visitor.locator(".place")).to_contain_text(re.compile("shop.*personal", re.S))
    follow(visitor, "Go back")
    expect(visitor.get_by_label("Query")).to_have_value("port")
    assert visitor.goto("/ui/nowhere").status == 404
    expect(visitor.get_by_role("alert")).to_have_text("There is no such page.")


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_no_page_is_wider_than_a_phone(visitor, shop):
    shown = [
        *(("message", "5432"), ("fact", "pytest"), ("episode", "cart")),
        *(("skill", "refund"), ("skill", "Publish")),
    ]
    paths = [
        *("?", "scopes?", "sharing?", "records?", "entities?", "agents?", "activity?", "login?"),
        *("advise?step=pytest&", f"records?entity={'x' * 150}&", "recall?query=refund+order+77&"),
    ]
    visitor.set_viewport_size({"width": 390, "height": 800})
    try:
        for path in [*(f"record?id={find(shop, *each).id}&" for each in shown), *paths]:
            assert visitor.goto(f"/ui/{path}{SHOP}").ok, path
            assert visitor.evaluate("document.documentElement.scrollWidth") == 390, path
        assert visitor.locator("pre").bounding_box()["y"] < 800  # The context comes first.
    finally:
        visitor.set_viewport_size({"width": 1280, "height": 720})


def test_a_person_traces_a_belief_corrects_it_and_undoes_a_mark(page, memory):
    (paris,) = memory.remember("I live in Paris", speaker="Ana", at="2026-01-01").ids
    memory.remember("I moved to Oslo", speaker="Ana", at="2026-03-01")
    page.goto("/ui/")
    follow(page, "lives in Oslo")
    expect(section(page, "Timeline")).to_contain_text("Paris")
    page.get_by_text("Correct", exact=True).click()
    page.get_by_label("Text").fill("Ana lives in Bergen")
    follow(page, "Save", "button")
    follow(page, "Pin", "button")
    assert [(f.text, f.pinned) for f in memory.records("fact")] == [("Ana lives in Bergen", True)]
    follow(page, "I live in Paris")
    expect(section(page, "Superseded by")).to_be_visible()
    follow(page, "Mark as current", "button")
    expect(section(page, "Superseded by")).to_have_count(0)
    assert memory.get(paris).status == "active"


def test_pages_hold_each_match_once_in_either_direction(memory, monkeypatch):
    monkeypatch.setattr(inspection, "MOST_SEARCHED", 9)
    luck = random.Random(1)
    said = [
        Message(f"{luck.choice(['red', 'blue', 'green'])} {n}", at=f"2026-01-0{luck.randint(1, 3)}")
        for n in range(40)
    ]
    memory.remember(said)
    for words in ("", "red", "none"):
        wanted = [record.id for record in memory.records() if words in record.text][::-1]
        pages = [send(memory, Browse(words=words, size=4))]
        while pages[-1].older:
            pages.append(send(memory, Browse(words=words, size=4, before=pages[-1].older)))
        assert [record.id for each in pages for record in each.records] == wanted
        del pages[:-1]
        while pages[0].newer:
            pages.insert(0, send(memory, Browse(words=words, size=4, after=pages[0].newer)))
        assert [record.id for each in pages for record in each.records] == wanted


def test_records_are_paged_both_ways_and_retired_ones_are_found(page, memory):
    ids = memory.remember([f"Crate {number} is in Århus" for number in range(120)]).ids
    memory.update(ids[7], status="retired")
    page.goto("/ui/records?kind=message")
    firsts = []
    for link in ("Older", "Older", "Newer", "Newer"):
        follow(page, link)
        firsts.append((listed(page)[0].split()[2], len(listed(page))))
    assert firsts == [("69", 50), ("19", 20), ("69", 50), ("119", 50)]
    expect(page.get_by_role("link", name="Newer")).to_have_count(0)
    page.get_by_label("Words").fill("åRHUS")
    page.get_by_label("Status").select_option("Retired")
    follow(page, "Search", "button")
    assert listed(page) == ["user: Crate 7 is in Århus"]
    for query, count in {"q=%25": 0, f"q={ids[3]}": 1, f"kind=message&after={ids[116]}": 3}.items():
        page.goto(f"/ui/records?{query}")
        assert len(listed(page)) == count, query


@sqlite_only
def test_a_search_that_stops_at_its_limit_says_so_and_goes_on(client, memory, monkeypatch):
    monkeypatch.setattr(inspection, "MOST_SEARCHED", 10)
    memory.remember(["needle", *(f"hay {number}" for number in range(14))])
    first = client.get("/ui/records?q=NEEDLE").text
    assert ("has not reached the end" in first, "needle" in first) == (True, False)
    second = client.get(html.unescape(re.search(r'href="([^"]*)">Older', first)[1])).text
    assert ("has not reached the end" in second, "needle" in second) == (False, True)


@sqlite_only
def test_a_long_trace_is_paged_and_its_failures_are_linked(page, memory):
    steps = [*(passed(f"make part{number}") for number in range(130)), failed("pytest", NO_PYTEST)]
    page.goto(f"/ui/record?id={memory.record('Build it', steps=steps).ids[0]}")
    expect(page.locator("#steps")).to_contain_text("1 to 100 of 131")
    follow(page, "step 131")
    expect(page.locator(".failed")).to_be_in_viewport()


@sqlite_only
def test_an_empty_store_says_how_to_fill_it(client):
    for path in ("/ui/", "/ui/scopes"):
        assert re.search("Nothing is stored yet.*wellworn remember", client.get(path).text, re.S)


def test_signing_in_keeps_the_link_and_shows_only_the_keys_own(page, memory):
    for name in ("ana", "al", "bo"):
        (id_,) = memory.scoped(name).remember(f"A secret of {name}").ids
    token = new_key(memory, "read", scopes=["a*"])
    page.goto("/ui/records?scope=ana&q=secret")
    for wrong in ("ww_wrong", "clé"):
        page.get_by_label("API key").fill(wrong)
        follow(page, "Sign in", "button")
        expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("API key").fill(token)
    follow(page, "Sign in", "button")
    assert listed(page) == ["user: A secret of ana"]
    expect(page.locator(".key")).to_contain_text("Key test · read-only")
    follow(page, "A secret")
    expect(page.locator("main form")).to_have_count(0)
    page.goto("/ui/")
    expect(page.locator(".card h2")).to_have_text(["al", "ana"])
    page.goto("/ui/sharing?scope=ana")
    expect(page.locator("label")).to_have_text(["al"])
    for path in ("?scope=bo", "scopes?scope=bo", f"record?scope=ana&shared=bo&id={id_}"):
        assert page.goto(f"/ui/{path}").status == 403
        expect(page.locator("body")).not_to_contain_text("secret")
    follow(page, "Sign out", "button")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("API key")).to_be_visible()


@sqlite_only
def test_a_key_sees_no_more_of_another_scope_than_it_may_read(client, memory):
    said = ["The gate code changed", "The vault code is blue"]
    ids = memory.scoped("team").remember(said, session="chat").ids
    memory.scoped("ana", shared=["team"]).recall("vault code")
    sharer, stranger = bearer(new_key(memory, shared=["team"])), bearer(new_key(memory))
    assert "vault" in client.get("/ui/activity", headers=sharer).text
    assert "vault" not in client.get("/ui/activity", headers=stranger).text
    shared = client.get(f"/ui/record?id={ids[0]}", headers=sharer).text
    assert ("gate code" in shared, "vault" in shared) == (True, False)
    assert "team" not in client.get("/ui/scopes", headers=sharer).text


@sqlite_only
def test_no_link_or_redirect_leaves_the_inspector(client, memory):
    (id_,) = memory.remember("keep me").ids
    client.get("/ui/login")
    for away in ("//example.invalid/ui/", "/ui/../v1/stats", "javascript:alert(1)", "/ui/?a\r\nb"):
        form = {"csrf": client.cookies["wellworn_csrf"], "next": away}
        assert client.post("/ui/login", data=form).headers["location"] == "/ui/"
        shown = client.get("/ui/record", params={"id": id_, "back": away}).text
        assert '<a href="/ui/records?scope=default&amp;kind=message#' in shown


@sqlite_only
def test_a_models_part_in_a_fact_is_shown(browser, open_memory, model_server, clock):
    memory = open_memory(llm=model_server.spec, settings={"background": False})
    chat = Chat(memory, model_server, clock)
    chat.say("I work at Tesco")
    chat.say("the fleece can go to charity", ends=("Tesco", "the fleece can go to charity"))
    padel = fact("padel on Thursdays", "The user plays padel", "sport", "padel")
    chat.say("padel on Thursdays for me now", padel)
    with serving(memory) as client, browser.new_page(base_url=str(client.base_url)) as page:
        page.goto("/ui/")
        expect(section(page, "Awaiting review")).to_contain_text("Against it")
        follow(page, "works at Tesco")
        expect(section(page, "Disputed by")).to_contain_text("the fleece can go")
        page.goto(f"/ui/record?id={find(memory, 'fact', 'padel').id}")
        expect(page.locator("blockquote")).to_contain_text("padel on Thursdays")


@sqlite_only
def test_a_recall_by_keywords_alone_says_so(open_memory):
    def down(_):
        raise EmbedderDown("The endpoint is away")

    embedder = Hashing()
    memory = open_memory(embedder=embedder)
    memory.remember("The boiler is serviced in March")
    embedder.embed = down
    with serving(memory) as client:
        shown = client.get("/ui/recall?query=When+is+the+boiler+serviced").text
    assert re.search("only keywords were matched.*in March", shown, re.S)


def test_stats_and_sleep_give_one_token_count(memory):
    record_refunds(memory, orders=[1101])
    before = memory.stats().tokens
    assert memory.sleep().size.tokens == before
    memory.update(memory.remember("The gate is red").ids[0], text="The gate is green")
    record_refunds(memory)
    assert memory.sleep().size.tokens == memory.stats().tokens


@sqlite_only
def test_stored_text_stays_text_and_nothing_loads_from_elsewhere(page, client, memory):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    memory.scoped(MARKUP).remember("x")
    labels = {"agent": MARKUP, "capability": MARKUP, "features": {"a": MARKUP}}
    ids = [
        *memory.remember(MARKUP, speaker=MARKUP, session=MARKUP, metadata={"a": MARKUP}).ids,
        *memory.add_fact(MARKUP, entity=MARKUP).ids,
        *memory.record(MARKUP, steps=[failed(MARKUP, MARKUP)], outcome=True, **labels).ids,
    ]
    memory.recall("forged")
    typed = quote(MARKUP)
    for path in (
        *("", "?scope=default", f"?scope={typed}x", "sharing", "activity", "entities", "agents"),
        *(f"entities?name={typed}", f"recall?query={typed}", f"advise?step=a&error={typed}"),
        *(f"records?q={typed}&session={typed}", *(f"record?id={id_}" for id_ in ids)),
    ):
        assert page.goto(f"/ui/{path}").status == 200, path
        assert page.locator("img, #forged").count() == 0, path
    expect(page.locator(".steps pre").first).to_have_text(MARKUP)
    assert all(url.startswith(f"{client.base_url}/ui/") for url in requested)


@sqlite_only
def test_a_form_without_its_token_changes_nothing(client, memory):
    (id_,) = memory.remember("keep me").ids
    client.get("/ui/")
    for form in ({}, {"csrf": "guessed"}):
        assert client.post(f"/ui/erase?id={id_}", data=form).status_code == 403
    assert memory.get(id_).text == "keep me"
