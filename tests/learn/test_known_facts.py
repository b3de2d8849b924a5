import threading

import pytest

from tests.support.model_server import Reply
from tests.support.work import learned_skill, record_refunds
from wellworn import Memory, Step
from wellworn.learn.skills.audit import RULES

LIMIT = "Payouts above 500 euros by issue_refund need Marguerite's approval"
RAISED = "Payouts above 900 euros by issue_refund need a second signature"
STEPS = [f"{tool}(order_id=<order_id>)" for tool in ("get_order", "check_policy", "issue_refund")]


def state_limit(memory, text=LIMIT, **options):
    return memory.add_fact(text, entity="billing", attribute="payout limit", **options).ids[0]


def served(memory):
    return memory.recall("refund order 7731", kinds=["skill"]).text


def stored(memory):
    versions = (old for record in memory.records() for old in memory.history(record.id))
    return " ".join(version.to_json() for version in versions)


@pytest.fixture
def with_model(open_memory, model_server):
    """Its model turns the limit, whenever a prompt has it, into a pitfall in other words."""

    def proposal(call):
        pitfalls = ["Large sums wait for Marguerite"] if "Marguerite" in call.user else []
        when = {"name": "refund-an-order", "when": "refund order <order_id>"}
        return {**when, "preconditions": [], "steps": STEPS, "pitfalls": pitfalls}

    model_server.script("skill", proposal)
    verdicts = [{"check": rule.name, "passed": True} for rule in RULES]
    model_server.script("skill_audit", {"verdicts": verdicts})
    return open_memory(llm=model_server.spec, settings={"background": False, "enrich": False})


def test_a_skill_quotes_the_facts_about_what_its_steps_use_and_no_others(memory):
    limit = state_limit(memory)
    days = memory.add_fact("Refunds take five working days", entity="refunds").ids[0]
    memory.add_fact("Order 5512 was lost in the post", entity="order")
    memory.add_fact("The user wants refunds in cash", entity="user")
    memory.add_fact("Refunds of tuition go through the bursar", entity="refunds", domain="school")
    memory.add_fact("The warehouse closes at six", entity="warehouse")
    skill = learned_skill(memory)
    assert (skill.version, list(skill.facts)) == (1, [limit, days])
    assert f"Known facts:\n  - {LIMIT}" in served(memory)
    assert memory.recall("refund order 7731").text.count("five working days") == 1
    assert not [change for change in memory.sleep().changes if change.kind == "skill"]


@pytest.mark.sqlite_only
def test_a_person_in_a_step_brings_only_what_bears_on_the_task(memory):
    memory.add_fact("Dana has two cats", entity="Dana")
    memory.add_fact("Dana reads a report only as a PDF", entity="Dana")
    for week in range(101, 105):
        steps = [
            Step("build_report", "ok", {"week": str(week)}),
            Step("mail", "ok", {"to": "Dana"}),
        ]
        memory.record(f"send report {week}", steps=steps, outcome=True)
    memory.sleep()
    (skill,) = memory.records("skill")
    assert list(skill.facts.values()) == ["Dana reads a report only as a PDF"]


@pytest.mark.sqlite_only
def test_a_command_brings_what_names_it_and_not_what_shares_a_word(memory):
    wanted = {"bump.sh also rewrites the changelog": "versions", "make test is slow": "CI"}
    others = {"Price tags come on Mondays": "tags", "Cuts start in May": "cuts"}
    for text, entity in (wanted | others).items():
        memory.add_fact(text, entity=entity)
    for version in ("1.2.0", "1.3.0", "1.4.1"):
        steps = [f"./bump.sh {version}", "make test", f"git tag v{version}", "git push --tags"]
        memory.record(f"cut release {version}", steps=steps, outcome=True)
    memory.sleep()
    (skill,) = memory.records("skill")
    assert set(skill.facts.values()) == set(wanted)


def test_a_changed_fact_is_gone_at_once_and_replaced_at_the_next_sleep(memory, clock):
    skill = learned_skill(memory)
    state_limit(memory)
    memory.sleep()
    assert LIMIT in served(memory)
    clock.advance(days=1)
    fact = state_limit(memory, RAISED)
    assert "check_policy" in served(memory)
    assert "Known facts" not in served(memory)
    memory.sleep()
    assert RAISED in served(memory)
    assert LIMIT not in served(memory)
    memory.update(fact, status="retired")
    memory.sleep()
    assert memory.get(skill.id).text == skill.text


@pytest.mark.parametrize("by", ["id", "session", "entity"])
def test_erasing_a_fact_reaches_every_version_of_a_skill_which_stays(memory, clock, by):
    fact = state_limit(memory, session="monday")
    learned_skill(memory)
    clock.advance(days=1)
    state_limit(memory, RAISED)
    memory.sleep()
    memory.erase(**{by: {"id": fact, "session": "monday", "entity": "Marguerite"}[by]})
    assert "Marguerite" not in stored(memory)
    assert "check_policy" in served(memory)
    assert (RAISED in served(memory)) == (by != "id")


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("added", "stays"), [("Thank the customer.", True), ("Ring Marguerite first.", False)]
)
def test_an_edit_outlives_the_erasure_of_a_fact_unless_it_restates_it(memory, added, stays):
    fact, skill = state_limit(memory), learned_skill(memory)
    edited = memory.update(skill.id, text=f"{added}\n\n{skill.text}")
    assert (len(edited.procedure), edited.pitfalls) == (3, ())
    memory.erase(id=fact)
    memory.sleep()
    assert "Marguerite" not in stored(memory)
    assert "check_policy" in served(memory)
    assert (added in served(memory)) == stays


@pytest.mark.sqlite_only
def test_an_old_folder_does_not_bring_an_erased_fact_back_in_a_skill(memory, embedder, tmp_path):
    fact = state_limit(memory)
    memory.sync(tmp_path / "early")
    learned_skill(memory)
    memory.sync(tmp_path / "late")
    with Memory(tmp_path / "other.db", embedder=embedder) as other:
        other.sync(tmp_path / "early")
        other.erase(id=fact)
        other.sync(tmp_path / "late")
        assert "check_policy" in served(other)
        assert "Marguerite" not in stored(other)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("ending", ["changed", "erased"])
def test_what_a_model_made_of_a_fact_goes_with_the_fact(with_model, clock, ending):
    memory, fact = with_model, state_limit(with_model)
    skill = learned_skill(memory)
    assert (skill.origin, skill.pitfalls) == ("model", ("Large sums wait for Marguerite",))
    clock.advance(days=1)
    if ending == "changed":
        state_limit(memory, RAISED)
    else:
        memory.erase(id=fact)
        assert "Marguerite" not in stored(memory)
    assert ("check_policy" in served(memory)) == (ending == "erased")
    memory.sleep()
    assert memory.get(skill.id).origin == "model"
    assert "check_policy" in served(memory)
    assert "Marguerite" not in served(memory)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("needs_approval", [False, True])
def test_a_models_skill_has_a_stand_in_when_an_episode_is_erased(with_model, needs_approval):
    memory = with_model
    memory.configure(skill_approval=needs_approval)
    skill = memory.update(learned_skill(memory, orders=range(1101, 1105)).id, status="active")
    fate = memory.erase(id=skill.sources[0]).changed[skill.id]
    assert ("until you approve it" in fate) == needs_approval
    assert (skill.origin, memory.get(skill.id).origin) == ("model", "aligned")
    first = memory.recall("refund order 7731").items[0]
    assert first.kind == ("episode" if needs_approval else "skill")
    memory.sleep()
    assert memory.get(skill.id).origin == "model"
    assert not memory.sleep().of("revised")


@pytest.mark.sqlite_only
def test_a_fact_erased_while_the_model_writes_is_in_no_skill(with_model, model_server):
    fact, release = state_limit(with_model), threading.Event()
    record_refunds(with_model)
    model_server.script("skill", Reply("{}", wait=release))
    (sleeper := threading.Thread(target=with_model.sleep)).start()
    model_server.wait_for("skill")
    with_model.erase(id=fact)
    release.set()
    sleeper.join()
    assert "Marguerite" not in stored(with_model)
    with_model.sleep()
    assert "check_policy" in served(with_model)


@pytest.mark.sqlite_only
def test_a_shared_skill_quotes_the_shared_scopes_facts_and_no_customers(memory):
    team = memory.scoped("team")
    state_limit(team, RAISED)
    for number in range(3):
        customer = memory.scoped(f"customer {number}", shared=["team"])
        state_limit(customer)
        record_refunds(customer, [f"{number}771", f"{number}772"], share=True)
    team.sleep()
    assert RAISED in served(memory.scoped("newcomer", shared=["team"]))
    assert "Marguerite" not in stored(team)


@pytest.mark.parametrize(("facts", "skills"), [(True, False), (False, True), (False, False)])
def test_facts_and_skills_stop_taking_credit_separately(memory, facts, skills):
    skill = learned_skill(memory)
    fact = memory.add_fact("A refund of an order takes five days", entity="payments").ids[0]
    earlier = memory.recall("refund order 7731")
    memory.feedback(earlier, True)
    memory.configure(credit_facts=facts, credit_skills=skills)
    utility = memory.get(skill.id).utility
    credited = memory.feedback(memory.recall("refund order 7732"), False).credited
    assert (fact in credited, skill.id in credited) == (facts, skills)
    assert (memory.get(fact).used, memory.get(skill.id).used) == (1 + facts, 1 + skills)
    assert (memory.get(skill.id).utility < utility) == skills
    memory.feedback(earlier, False)
    assert (memory.get(fact).helped, memory.get(skill.id).helped) == (0, 0)
