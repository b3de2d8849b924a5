import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import new_key
from tests.support.work import learned_skill

pytestmark = pytest.mark.sqlite_only

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre><b id="forged">'


@pytest.fixture
def page(client):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(base_url=str(client.base_url))
        browser.close()


def test_a_person_traces_a_belief_corrects_it_and_erases_it(page, memory):
    memory.remember("I live in Paris", speaker="Ana", at="2026-01-01")
    memory.remember("I moved to Oslo", speaker="Ana", at="2026-03-01")
    page.goto("/ui/recall")
    page.get_by_label("Query").fill("Where does Ana live?")
    page.get_by_role("button", name="Recall").click()
    expect(page.locator(".cues").first).to_contain_text("meaning")
    page.get_by_role("link", name="Entities").click()
    page.get_by_role("link", name="Ana", exact=True).click()
    page.locator("a.text", has_text="Oslo").click()
    expect(page.locator("section", has_text="Timeline")).to_contain_text("Paris")
    expect(page.locator("section", has_text="Sources")).to_contain_text("I moved to Oslo")
    page.get_by_text("Correct", exact=True).click()
    page.get_by_label("Text").fill("Ana lives in Bergen")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    assert [(f.text, f.pinned) for f in memory.records("fact")] == [("Ana lives in Bergen", True)]
    page.get_by_text("Erase", exact=True).click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("None.")).to_be_visible()
    assert list(memory.records("fact")) == []


def test_a_person_signs_in_and_approves_and_retires_a_skill(page, memory):
    ana = memory.scoped("ana")
    ana.configure(skill_approval=True)
    skill = learned_skill(ana, agent="billing")
    token = new_key(memory)
    page.goto("/ui/")
    page.get_by_label("API key").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("img", name="Tokens stored")).to_be_visible()
    page.get_by_role("link", name="skills").click()
    page.get_by_text(skill.name).click()
    expect(page.locator("section", has_text="Audit")).to_contain_text("not run")
    for button, following, status in (
        ("Approve", "Retire", "active"),
        ("Retire", "Restore", "retired"),
    ):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.get_by_role("button", name=following)).to_be_visible()
        assert ana.get(skill.id).status == status
    page.get_by_role("link", name="Agents").click()
    expect(page.locator("section", has_text="billing")).to_contain_text("100%")
    assert page.goto("/ui/?scope=bo").status == 403


def test_stored_text_stays_text_and_nothing_loads_from_elsewhere(page, client, memory):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    memory.scoped(MARKUP).remember("x")
    ids = [
        *memory.remember(MARKUP, speaker=MARKUP, session=MARKUP, metadata={"a": MARKUP}).ids,
        *memory.add_fact(MARKUP, entity=MARKUP).ids,
        *memory.record(MARKUP, steps=[MARKUP], agent=MARKUP, capability=MARKUP, outcome=True).ids,
    ]
    for path in (
        "",
        "recall?query=forged",
        "records",
        "entities",
        "agents",
        *(f"record?id={i}" for i in ids),
    ):
        assert page.goto(f"/ui/{path}").status == 200
        assert page.locator("img, #forged").count() == 0
    expect(page.locator("pre").first).to_have_text(MARKUP)
    assert all(url.startswith(f"{client.base_url}/ui/") for url in requested)


def test_a_form_without_its_token_changes_nothing(client, memory):
    (id_,) = memory.remember("keep me").ids
    client.get("/ui/")
    for form in ({}, {"csrf": "guessed"}):
        assert client.post(f"/ui/erase?id={id_}", data=form).status_code == 403
    assert memory.get(id_).text == "keep me"
