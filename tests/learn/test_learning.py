import re

import pytest

from tests.support.command import run, run_json
from tests.support.work import learned_skill, record_refunds, refund_steps
from wellworn import Step
from wellworn.learn.skills.audit import RULES

TOOLS = ["get_order", "check_policy", "issue_refund"]
APPROVAL = {"verdicts": [{"check": rule.name, "passed": True} for rule in RULES]}


def served(memory, task, **options):
    return memory.recall(task, kinds=["skill"], **options).items


def actions(skill):
    return [step.action for step in skill.procedure]


def test_repeated_work_becomes_a_skill_with_its_slots_bound(memory):
    skill = learned_skill(memory)
    assert (actions(skill), skill.support, len(skill.sources)) == (TOOLS, 6, 6)
    assert "1101" not in skill.text
    assert {episode.status for episode in memory.records("episode")} == {"archived"}
    (item,) = served(memory, "refund order 7731")
    assert list(item.bindings.values()) == ["7731"]


def test_the_audit_says_which_of_its_thirteen_checks_were_not_run(memory):
    verdicts = [check.passed for check in learned_skill(memory).audit]
    assert (len(verdicts), set(verdicts)) == (13, {True, None})


def test_text_commands_are_aligned_and_dead_ends_dropped(memory):
    for thing, detour in [
        ("mug", "open shelf"),
        ("pan", "lift sofa"),
        ("bowl", "sweep porch"),
        ("plate", "climb attic"),
    ]:
        steps = [
            Step(detour, "Nothing happens."),
            f"take {thing}",
            f"wash {thing} in sink",
        ]
        memory.record(f"clean the {thing}", steps=steps, outcome=True)
    memory.sleep()
    text = memory.recall("clean the kettle", kinds=["skill"]).text
    assert text.index("take kettle") < text.index("wash kettle in sink")
    assert "open" not in text


def test_a_slot_can_come_from_an_earlier_result(memory):
    for number, name in enumerate(["ada", "bo", "cyd", "dee"]):
        account = f"acct_{number}93x"
        steps = [
            Step("find", f'{{"id": "{account}"}}', {"name": name}),
            Step("lock", "ok", {"id": account}),
        ]
        memory.record(f"lock the account of {name}", steps=steps, outcome=True)
    memory.sleep()
    (skill,) = memory.records("skill")
    assert sorted(slot.source for slot in skill.slots) == ["step", "task"]


@pytest.mark.parametrize("outcome", [False, None])
def test_failures_and_unknown_outcomes_make_no_skill(memory, outcome):
    for order in map(str, range(1101, 1107)):
        memory.record(f"refund order {order}", steps=refund_steps(order), outcome=outcome)
    memory.sleep()
    assert list(memory.records("skill")) == []
    for episode in memory.records("episode"):
        memory.feedback(episode, True)
    assert len(memory.sleep().of("learned")) == 1


def test_failures_revise_a_skill_with_a_pitfall_and_it_can_be_rolled_back(memory):
    skill = learned_skill(memory)
    memory.feedback(memory.recall("refund order 5"), True)
    utility = memory.get(skill.id).utility
    assert memory.sleep().changes == ()
    for order in ("2001", "2002", "2003"):
        memory.record(
            f"refund order {order}", steps=refund_steps(order, checked=False), outcome=False
        )
    memory.sleep()
    revised = memory.get(skill.id)
    assert (revised.version, revised.used, revised.utility) == (2, 1, utility)
    assert set(skill.sources) < set(revised.sources)
    assert "check_policy" in " ".join(revised.pitfalls)
    assert memory.update(skill.id, version=1).text == skill.text


@pytest.mark.parametrize(
    "task", ["book a flight to Rome", "what is the weather", "ship order 4411"]
)
def test_no_skill_is_served_rather_than_a_wrong_one(memory, task):
    learned_skill(memory)
    assert served(memory, task) == ()


def test_capability_and_domain_route_skills(memory):
    learned_skill(memory, capability="refunds", domain="shop")
    assert served(memory, "the customer wants money back", capability="refunds")
    assert not served(memory, "refund order 12", domain="bank")
    memory.configure(skill_share=0)
    assert not any(item.kind == "skill" for item in memory.recall("refund order 12").items)


def test_utility_follows_outcomes_and_a_replaced_one_counts_once(memory):
    skill = learned_skill(memory)
    context = memory.recall("refund order 5")
    memory.feedback(context, False)
    assert memory.get(skill.id).utility < skill.utility
    memory.feedback(context, True)
    assert memory.get(skill.id).utility >= skill.utility
    assert memory.get(skill.id).used == 1


def test_approval_can_be_required_and_a_retired_skill_stays_retired(memory):
    memory.configure(skill_approval=True)
    skill = learned_skill(memory)
    assert not served(memory, "refund order 5")
    memory.update(skill.id, status="active")
    assert served(memory, "refund order 5")
    memory.update(skill.id, status="retired")
    record_refunds(memory, range(3001, 3006))
    memory.sleep()
    assert not served(memory, "refund order 5")


def test_a_dry_run_reports_the_skill_and_stores_nothing(memory):
    record_refunds(memory)
    assert len(memory.sleep(dry_run=True).of("learned")) == 1
    assert list(memory.records("skill")) == []


def test_erasing_an_episode_leaves_the_skill_to_the_others(memory):
    skill = learned_skill(memory)
    memory.erase(id=skill.sources[0])
    assert [item.support for item in served(memory, "refund order 5")] == [5]
    memory.sleep()
    assert [item.support for item in served(memory, "refund order 5")] == [5]


def test_three_private_scopes_teach_a_shared_one_none_of_their_words(memory):
    team = memory.scoped("team")

    def customer(name, number):
        scope = memory.scoped(name, shared=["team"])
        for order in (f"{number}71", f"{number}72"):
            steps = [*refund_steps(order), Step("notify", "sent", {"to": name})]
            scope.record(f"refund order {order} for {name}", steps=steps, outcome=True, share=True)
        scope.sleep()
        team.sleep()

    customer("zelda", 41)
    customer("quincy", 52)
    assert list(team.records("skill")) == []
    customer("xiomara", 63)
    (skill,) = served(memory.scoped("new", shared=["team"]), "refund order 9001 for yusuf")
    assert actions(skill) == [*TOOLS, "notify"]
    everything = " ".join(record.to_json() for record in team.records())
    assert not any(word in everything for word in ("zelda", "quincy", "xiomara", '"4171'))
    memory.scoped("zelda").erase_scope()
    team.sleep()
    assert not served(team, "refund order 9001 for yusuf")


def test_a_models_proposal_is_audited_in_a_fresh_context(open_memory, model_server):
    steps = [f"{tool}(order_id={{order_id}})" for tool in TOOLS]
    proposal = {
        "name": "refund-an-order",
        "when": "refund order {order_id}",
        "preconditions": [],
        "pitfalls": [],
    }
    model_server.script("skill", {**proposal, "steps": steps})
    model_server.script("skill_audit", APPROVAL)
    skill = learned_skill(
        open_memory(llm=model_server.spec, settings={"background": False, "enrich": False})
    )
    assert skill.origin == "model"
    assert len(model_server.calls_to("skill_audit")[0].body["messages"]) == 2


def test_a_proposal_that_the_episodes_do_not_support_gives_way_to_the_aligned_one(
    open_memory, model_server
):
    proposal = {"name": "x", "when": "refund an order", "preconditions": [], "pitfalls": []}
    model_server.script("skill", {**proposal, "steps": ["delete_database()", "email_everyone()"]})
    model_server.script("skill_audit", APPROVAL)
    skill = learned_skill(
        open_memory(llm=model_server.spec, settings={"background": False, "enrich": False})
    )
    assert (skill.origin, actions(skill)) == ("aligned", TOOLS)


def test_the_command_adds_and_lists_a_written_skill(tmp_path):
    (file := tmp_path / "release.md").write_text(
        "Cut a release.\n\n1. Bump the version\n2. Push the tag\n"
    )
    (id_,) = run_json("add-skill", file).get("ids")
    assert f"{id_}  release" in run("skills").stdout
    assert run_json("lift", id_)["verdict"] == "unknown"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("learned", "tool", "asked"),
    [
        ("turn on alerts for {}", "enable_alerts", "turn off alerts for eve"),
        ("add {} to the admin group", "grant_admin", "add eve to the guest group"),
        ("delete user {}", "delete_user", "don't delete user eve"),
        ("archive the files of {}", "archive", "archive the files of eve except her notes"),
        ("suspend user {}", "suspend", "why did we suspend user eve?"),
    ],
)
def test_a_task_that_turns_the_meaning_is_served_no_skill(memory, learned, tool, asked):
    for name in ("ada", "bob", "cyd", "dee"):
        steps = [Step("find", "ok", {"name": name}), Step(tool, "ok", {"name": name})]
        memory.record(learned.format(name), steps=steps, outcome=True)
    memory.sleep()
    assert served(memory, learned.format("eve"))
    assert not served(memory, asked)


def test_an_erasure_does_not_bring_a_retired_skill_back(memory):
    skill = memory.update(learned_skill(memory).id, status="retired")
    memory.erase(id=skill.sources[0])
    record_refunds(memory, range(3001, 3004))
    memory.sleep()
    assert [held.status for held in memory.records("skill")] == ["retired"]


def test_a_skill_that_keeps_failing_is_served_with_a_caution(memory):
    learned_skill(memory)
    for _ in range(12):
        memory.feedback(memory.recall("refund order 5"), False)
    assert "helped 0 of 12" in memory.recall("refund order 5").text


def test_a_label_is_shared_only_once_three_scopes_use_it(memory):
    team = memory.scoped("team")
    for number, key in enumerate(["zorgcorp-refunds", None, None]):
        scope = memory.scoped(f"customer {number}", shared=["team"])
        record_refunds(
            scope, [f"{number}771", f"{number}772"], share=True, capability=key, domain="shop"
        )
        team.sleep()
    (skill,) = team.records("skill")
    assert (skill.capability, skill.domain) == (None, "shop")
    assert "zorgcorp" not in "".join(record.to_json() for record in team.records())


@pytest.mark.sqlite_only
def test_requests_in_free_wording_teach_one_skill_for_each_kind_of_work(memory):
    requests = {
        "issue_refund": [
            "Hi, the lamp from order 4101 arrived broken and I want my money back",
            "My parcel 4102 was damaged in transit, could you reimburse the payment please",
            "These shoes from purchase 4103 do not fit at all, so I am asking for a refund",
        ],
        "change_address": [
            "We moved house last week, please deliver order 4201 to our new street instead",
            "I typed the wrong postcode for purchase 4202, can you correct the delivery address",
            "Could parcel 4203 be shipped to my office downtown rather than to my home address",
        ],
    }
    for tool, texts in requests.items():
        for text in texts:
            order = {"order_id": re.search(r"\d+", text)[0]}
            steps = [Step("get_order", "found", order), Step(tool, "done", order)]
            memory.record(text, steps=steps, outcome=True)
    memory.sleep()
    asked = "The vase in order 4300 arrived cracked and I would like a refund of my money"
    assert [actions(skill)[-1] for skill in served(memory, asked)] == ["issue_refund"]
    assert not served(memory, "Recommend a good novel for a long train journey this weekend")


@pytest.mark.sqlite_only
def test_another_word_for_the_same_act_finds_a_routine(memory):
    for version in ("1.2.0", "1.3.0", "1.4.1", "1.5.0"):
        steps = [f"./bump.sh {version}", "make test", f"git tag v{version}", "git push --tags"]
        memory.record(f"cut release {version}", steps=steps, outcome=True)
    memory.sleep()
    for task in ("publish 1.6.0", "please ship 1.6.0"):
        assert "git tag v1.6.0" in memory.recall(task, kinds=["skill"]).text
    for task in ("download 1.6.0", "revert 1.6.0", "publish the blog post", "don't publish 1.6.0"):
        assert served(memory, task) == ()
