"""Each check of the audit can reject a skill, and one that could not is not counted as passed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.work import learned_skill, record_refunds, refund_steps
from wellworn import Step
from wellworn.learn.skills.audit import RULES
from wellworn.learn.skills.particulars import identifiers

REFUND = [f"{tool}(order_id=<order>)" for tool in ("get_order", "check_policy", "issue_refund")]


def add(memory, procedure, description="Refund order <order>", name="refund", **options):
    (entry,) = memory.add_skill(
        name, description=description, procedure=procedure, **options
    ).entries
    return memory.get(entry.id), entry.reason


def verdicts(skill):
    return {check.name: check.passed for check in skill.audit}


FAULTS = {
    "no_particulars": {"procedure": [*REFUND, "Compare it with 1101"]},
    "general": {"procedure": ["Water the plants", "Feed the cat"]},
    "inspects_first": {"procedure": ["get_order(order_id=<secret>)", *REFUND[1:]]},
    "slots_for_variation": {"procedure": ["get_order(order_id=1102)", *REFUND[1:]]},
    "no_idle_opening": {"procedure": [REFUND[0], *REFUND]},
    "skips_nothing": {"procedure": REFUND[:2]},
    "one_structure": {"procedure": [*REFUND, *(f"Tick box {n}" for n in range(99))]},
    "fits_episodes": {"procedure": ["cancel_order(order_id=<order>)", "close_account()"]},
    "covers_pitfalls": {"procedure": REFUND, "pitfalls": []},
    "within_evidence": {"procedure": REFUND, "description": "Book flights, hotels and cars"},
    "has_key": {"procedure": REFUND, "name": "it", "description": "Please do this"},
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("check", [rule.name for rule in RULES if rule.compute])
def test_each_computed_check_passes_a_sound_skill_and_fails_a_faulty_one(open_memory, check):
    memory = open_memory(embedder=None)
    lesson = "Gift cards go through finance"
    sound = {
        "sources": record_refunds(memory, range(1101, 1104), lesson=lesson),
        "pitfalls": [lesson],
    }
    assert verdicts(add(memory, REFUND, **sound)[0])[check] is True
    assert verdicts(add(memory, **sound | FAULTS[check])[0])[check] is False


@pytest.mark.sqlite_only
def test_the_models_checks_can_reject_its_draft(open_memory, model_server):
    refused = ["observable_end", "neutral_style", "general", "one_structure"]
    draft = {"name": "refund", "when": "Refund order <order>", "steps": REFUND}
    model_server.script("skill", {**draft, "preconditions": [], "pitfalls": []})
    answers = [{"check": rule.name, "passed": rule.name not in refused} for rule in RULES]
    model_server.script("skill_audit", {"verdicts": answers})
    skill = learned_skill(open_memory(llm=model_server.spec))
    found = verdicts(skill)
    assert skill.origin == "aligned"
    assert (found["observable_end"], found["neutral_style"]) == (False, False)
    assert found["covers_pitfalls"] is None


@pytest.mark.sqlite_only
def test_a_check_with_nothing_to_judge_is_not_counted(memory):
    skill, reason = add(memory, ["Wipe the disk"], "Retire a laptop")
    ran = [name for name, passed in verdicts(skill).items() if passed is not None]
    assert ran == ["no_particulars", "one_structure", "has_key"]
    assert reason.startswith("passed 3 of the 3 checks that could run; not run: general")


@pytest.mark.parametrize(
    ("description", "step", "why"),
    [
        ("asdf qwer", "blorp", "read as words"),
        ("zxcv hjkl", "blorp fnord", "read as words"),
        ("Refund a purchase", "Refund order 48213", "the id of one record"),
        ("Refund a purchase", "Write to jane.doe@example.com.", "an email address"),
        ("Refund a purchase", "Look up #W2378156", "the id of one record"),
        ("Refund a purchase", "get_user(user_id=mia_li_3668)", "the id of one record"),
        ("Refund a purchase", "Ring +44 20 7946 0958", "a phone number"),
    ],
)
def test_a_faulty_skill_is_held_with_the_reason_until_approved(memory, description, step, why):
    skill, reason = add(memory, [step], description, "x")
    assert skill.status == "pending"
    assert reason.startswith("held as pending") and why in reason
    assert not memory.recall(description).items
    memory.update(skill.id, status="active")
    assert [item.id for item in memory.recall(description).items] == [skill.id]


def test_a_faulty_revision_leaves_the_sound_version_in_service(memory):
    add(memory, ["Refund order <order>"], "Refund a purchase")
    add(memory, ["Refund order 48213"], "Refund a purchase")
    served = memory.recall("Refund a purchase").text
    assert "Refund order" in served and "48213" not in served


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("description", "procedure"),
    [
        ("Cut a release", "1. Bump the version\n2. Push the tag"),
        ("Weekly cleanup", ["prune", "vacuum"]),
        ("Start the app", ["Use Python 3.11", "Listen on port 8080", "Retry on HTTP 404"]),
        ("Get the code", ["git clone git@example.com:a/b.git", "ssh deploy@example.com"]),
        ("Patch it", ["Read CVE-2024-12345", "npm i react@18.2.0", "Set the limit to 1048576"]),
        ("Escalate", ["Write to support@example.com about order <order_id>"]),
        ("Rechnung erstellen", ["Kunden suchen", "Rechnung senden"]),
        ("发布新版本", ["更新版本号"]),
    ],
)
def test_an_ordinary_skill_is_active(memory, description, procedure):
    assert add(memory, procedure, description, "x")[0].status == "active"


@given(st.integers(0, 65535), st.sampled_from(["port {}", "wait {} ms", "RFC {}", "localhost:{}"]))
def test_a_short_number_is_no_id_unless_it_is_called_one(number, phrase):
    assert not identifiers(phrase.format(number))
    assert identifiers(f"order {number + 1000}")


def customer_steps(order, user, city, *, moves=True):
    found = Step("get_user", json.dumps({"city": city, "tier": "plain"}), {"user_id": user})
    move = Step("set_address", "done", {"order_id": order, "city": city, "country": "Norway"})
    return [found, *refund_steps(order), *[move][:moves]]


def test_a_returning_customers_values_are_nowhere_in_a_learned_skill(memory):
    for order in ("1101", "1102", "1103"):
        memory.record(
            f"Tromsø is my home, so refund order {order} for user_7001",
            steps=customer_steps(order, "user_7001", "Tromsø"),
            outcome=True,
            lesson="Parcels to Tromsø are slow",
        )
    memory.sleep()
    (skill,) = memory.records("skill")
    assert "city=<city>" in skill.text and "country=Norway" in skill.text
    assert "troms" not in json.dumps(skill.to_dict()).lower()


def test_a_value_that_unrelated_customers_share_stays_a_constant(memory):
    for n in "123":
        steps = customer_steps(f"110{n}", f"user_700{n}", "Bergen")
        memory.record(f"refund order 110{n} for user_700{n}", steps=steps, outcome=True)
    memory.sleep()
    assert "city=Bergen" in next(memory.records("skill")).text


def test_a_rare_step_keeps_no_value_of_the_few_who_took_it(memory):
    for n, city in enumerate(["Bergen", "Bergen", "Oslo", "Alta", "Moss"]):
        steps = customer_steps(f"110{n}", f"user_700{n}", city, moves=city == "Bergen")
        memory.record(f"refund order 110{n} for user_700{n}", steps=steps, outcome=True)
    memory.sleep()
    skills = list(memory.records("skill"))
    assert skills and not any("bergen" in skill.to_json().lower() for skill in skills)
