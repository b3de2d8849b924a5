"""Reviewing and erasing in the inspector, in a real browser and on both databases."""

import pytest
from playwright.sync_api import expect

from tests.support.work import learned_skill, pending_revision, revise, served_text

MARKUP = '</textarea></pre><b id="forged">'


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def page(browser, client):
    page = browser.new_page(base_url=str(client.base_url))
    yield page
    page.close()


def press(page, name):
    """Submits a form, and returns the status of the page that follows."""
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name=name).click()
    return navigation.value.status


def correct(page, text):
    page.get_by_text("Correct", exact=True).click()
    page.get_by_label("Text").fill(text)


def test_an_approval_is_of_the_version_on_the_page(page, memory):
    memory.configure(skill_approval=True)
    page.goto(f"/ui/record?id={learned_skill(memory).id}")
    expect(page.locator("#review")).to_contain_text("Nothing is in service")
    revise(memory, "notify")
    assert press(page, "Approve v1") == 409
    expect(page.get_by_role("alert")).to_contain_text("changed since you read it")
    expect(page.locator("section", has_text="As it is now")).to_contain_text("notify")
    assert served_text(memory) is None
    press(page, "Approve v2")
    assert "notify" in served_text(memory)


def test_the_version_in_service_outlasts_all_but_an_approval(page, memory):
    first, second = pending_revision(memory)
    page.goto(f"/ui/record?id={first.id}")
    expect(page.locator("#review h2")).to_have_text("v1 is in service, and v2 awaits approval")
    expect(page.locator(".diff ins, .diff del")).to_have_text(["+ 4. notify(order_id=<order_id>)"])
    press(page, "Retire")
    assert served_text(memory) is None
    press(page, "Restore")
    assert served_text(memory) == first.text
    correct(page, f"{second.text}\n5. {MARKUP}")
    press(page, "Save")
    expect(page.locator(".diff ins").last).to_have_text(f"+ 5. {MARKUP}")
    assert served_text(memory) == first.text
    press(page, "Roll back to v1")
    assert (served_text(memory), page.locator("#review").count()) == (first.text, 0)
    press(page, "Propose v2 again")
    assert served_text(memory) == first.text
    press(page, "Reject v5")
    expect(page.locator(".versions li").nth(1)).to_contain_text("rejected")
    assert not revise(memory, "notify").of("revised")
    assert served_text(memory) == first.text


def test_every_stale_form_is_refused(page, memory):
    first, _ = pending_revision(memory)
    page.goto(f"/ui/record?id={first.id}")
    for button, meanwhile in (
        ("Reject", {"text": "1. Ask first"}),
        ("Roll back to v1", {"pinned": True}),
        ("Unpin", {"text": "1. Ask twice"}),
        ("Approve", {"status": "retired"}),
        ("Restore", {"status": "active"}),
        ("Retire", {"status": "active"}),
    ):
        changed = memory.update(first.id, **meanwhile)
        assert (button, press(page, button)) == (button, 409)
        assert memory.get(first.id) == changed


def test_a_refused_correction_keeps_what_was_typed(page, memory):
    (id_,) = memory.add_fact("Ana lives in Oslo", entity="Ana").ids
    page.goto(f"/ui/record?id={id_}")
    correct(page, typed := f"Ana lives in Bergen {MARKUP}")
    memory.update(id_, text="Ana lives in Rome")
    assert press(page, "Save") == 409
    expect(page.locator("section", has_text="As it is now")).to_contain_text("Rome")
    expect(page.get_by_label("Text")).to_have_value(typed)
    page.get_by_label("Text").fill(too_long := "Bergen " * 2000)
    assert press(page, "Save") == 400
    expect(page.get_by_label("Text")).to_have_value(too_long)
    page.get_by_label("Text").fill(typed)
    assert (press(page, "Save"), memory.get(id_).text) == (200, typed)
    correct(page, "Ana lives in Riga")
    memory.erase(id=id_)
    assert press(page, "Save") == 404
    expect(page.get_by_label("Text")).to_have_value("Ana lives in Riga")


def test_erasing_says_what_goes_and_stays_and_can_take_the_sources(page, memory, tmp_path):
    memory.remember("I live in Paris. I work at Acme.", speaker="Ana")
    memory.sync(tmp_path / "folder")
    fact = next(fact for fact in memory.records("fact") if "Paris" in fact.text)
    page.goto(f"/ui/record?id={fact.id}")
    page.get_by_role("link", name="Erase…").click()
    expect(page.locator("#goes h2")).to_contain_text("1 fact")
    expect(page.locator("#stays")).to_contain_text("I live in Paris")
    expect(page.locator("#stays")).to_contain_text("A synced folder")
    page.get_by_role("link", name="Take the sources too").click()
    expect(page.locator("#goes")).to_contain_text("Ana works at Acme")
    memory.remember("I live in Paris, still", speaker="Ana")
    assert press(page, "Erase 3 records") == 409
    assert len(list(memory.records())) == 4
    press(page, "Erase 4 records")
    expect(page.get_by_role("status")).to_contain_text("2 facts, 2 messages")
    expect(page.locator("#stays")).to_contain_text("A synced folder")
    assert list(memory.records()) == []


def test_erasing_one_of_four_episodes_leaves_the_skill_in_service(page, memory):
    skill = learned_skill(memory, orders=range(1101, 1105))
    page.goto(f"/ui/erase?id={skill.sources[0]}")
    expect(page.locator("#changes")).to_contain_text("still in service")
    press(page, "Erase 1 record")
    page.locator("#changes a.text").click()
    expect(page.locator("pre").first).to_have_text(skill.text)
    assert served_text(memory) == skill.text


def test_a_superseded_mark_can_be_undone(page, memory):
    (old,) = memory.remember("The staging database is on port 5432").ids
    memory.remember("The staging database is on port 6543", replaces=old)
    page.goto(f"/ui/record?id={old}")
    press(page, "Mark as current")
    assert memory.get(old).status == "active"
