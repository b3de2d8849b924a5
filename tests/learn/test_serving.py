"""What is served as the way to do a task must not mislead."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engine import scope_of
from tests.support.work import learned_skill, passed, record_refunds, refund_steps, stumble
from wellworn import Step
from wellworn.learn.skills.drafting import fisher_p_value
from wellworn.learn.skills.procedures import with_text

CANCELLATIONS = [
    "Hi, I need to cancel my flight to Boston because the meeting there was moved",
    "Hello, I have to cancel a flight next week since my daughter is unwell at home",
    "Good morning, could you cancel my upcoming flight, our holiday plans have changed",
]


def calls(*tools, **arguments):
    return [Step(tool, "ok", arguments) for tool in tools]


def served(memory, task):
    return [item for item in memory.recall(task).items if item.kind == "skill"]


def actions(steps):
    return [step.action for step in steps]


def record_releases(memory):
    for version in ("1.2.0", "1.3.0", "1.4.1", "1.5.0"):
        steps = [
            passed("cd /srv/shop && git status", "clean"),
            passed("cat CHANGELOG.md", "# Changes"),
            passed("cd /srv/shop && CI=1 uv run pytest -q 2>&1 | tail -5"),
            passed(f"git tag v{version}", ""),
            passed("cd /srv/shop && uv publish", "Uploaded"),
        ]
        memory.record(f"cut release {version}", steps=steps, outcome=True)
    memory.sleep()


def test_a_shell_skill_keeps_the_parts_that_act_and_no_looking_around(memory):
    record_releases(memory)
    (skill,) = served(memory, "cut release 2.0.0")
    commands = [step.arguments["command"] for step in skill.procedure]
    assert commands == ["CI=1 uv run pytest -q", "git tag v2.0.0", "uv publish"]


def test_a_task_named_for_a_skills_result_finds_it_and_its_neighbours_do_not(memory):
    record_releases(memory)
    (skill,) = served(memory, "publish 1.6.0")
    assert "git tag v1.6.0" in skill.text
    for task in ("unpublish 1.6.0", "download 1.6.0", "tag 1.6.0", "publish the blog post"):
        assert not served(memory, task)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("task", "commands"),
    [
        ("yes, please do", ["git commit -am wip", "git push"]),
        ("explain the layout", ["ls src", "cat README.md", "git log -3"]),
        ("tidy the module", [f"make part{number}" for number in range(30)]),
    ],
)
def test_assent_reading_and_long_shell_work_make_no_skill(memory, task, commands):
    for day in range(4):
        steps = [passed(command, f"day {day}") for command in commands]
        memory.record(task, steps=steps, outcome=True)
    memory.sleep()
    assert list(memory.records("skill")) == []


def test_unlike_tasks_that_shared_an_error_are_a_lesson_and_no_skill(memory):
    tasks = ["Fix the cart totals", "Add dark mode", "Speed up search", "Rename the mailer"]
    for area, task in zip(["cart", "theme", "query", "mail"], tasks, strict=True):
        stumble(memory, area, task, outcome=True)
    memory.sleep()
    assert [(r.kind, r.type) for r in memory.records() if r.kind != "episode"] == [
        ("fact", "lesson")
    ]


def test_unlike_tasks_with_the_same_calls_make_no_skill(memory):
    for task in ("Translate the menu", "Plan a birthday", "Compare two mortgages", "Name a puppy"):
        memory.record(task, steps=calls("search_web", "send_answer"), outcome=True)
    memory.sleep()
    assert list(memory.records("skill")) == []


def test_a_write_that_only_some_successes_made_is_not_prescribed(memory):
    for order in map(str, range(1101, 1109)):
        extra = calls("transfer_to_human", order_id=order) if int(order) % 2 else []
        memory.record(f"refund order {order}", steps=refund_steps(order) + extra, outcome=True)
    memory.sleep()
    (skill,) = served(memory, "refund order 9")
    assert actions(skill.procedure) == actions(refund_steps("9"))


def test_a_skill_gives_way_where_the_nearest_successes_did_otherwise(memory):
    def record(requests, *tools):
        for number, request in enumerate(requests, 4100):
            steps = calls(*tools, booking=str(number))
            memory.record(f"{request}, booking {number}", steps=steps, outcome=True)
        memory.sleep()

    asked = "Hi, I need to cancel my flight to Denver because the conference was moved"
    record(CANCELLATIONS, "get_booking", "transfer_to_human")
    assert served(memory, asked)
    record([asked.replace("Denver", "Austin")], "get_user", "cancel_booking", "send_receipt")
    first = memory.recall(asked).items[0]
    assert (first.kind, actions(first.steps)[1]) == ("episode", "cancel_booking")


def test_a_routine_gives_way_to_an_episode_that_covers_more_of_the_task(memory):
    learned_skill(memory)
    steps = refund_steps("7701") + calls("send_voucher", order_id="7701")
    memory.record("refund order 7701 and add a voucher", steps=steps, outcome=True)
    first = memory.recall("refund order 9902 and add a voucher").items[0]
    assert (first.kind, actions(first.steps)[-1]) == ("episode", "send_voucher")
    assert served(memory, "refund order 9902 today")


def test_no_skill_is_made_where_the_nearest_episode_predicts_better(memory):
    for city, extra in {"Oslo": "order_skis", "Lima": "order_visa", "Rome": "order_tour"}.items():
        for number in ("4101", "4102"):
            steps = calls("get_trip", "hold_seat", "charge_card", extra, trip=number)
            memory.record(f"book trip {number} to {city}", steps=steps, outcome=True)
    (rejection,) = memory.sleep().of("rejected")
    assert "nearest episode" in rejection.reason
    assert actions(memory.recall("book trip 4107 to Lima").items[0].steps)[-1] == "order_visa"


def test_a_skill_that_the_nearest_episode_overtakes_is_withdrawn_and_its_episodes_return(memory):
    def book(numbers, extras):
        for number in map(str, numbers):
            for city, extra in extras.items():
                steps = calls("get_trip", "hold_seat", "charge_card", *extra, trip=number)
                memory.record(f"book trip {number} to {city}", steps=steps, outcome=True)
        return memory.sleep()

    assert book([4101], {"Bern": [], "Riga": [], "Kyiv": []}).of("learned")
    extras = {"Oslo": ["order_skis"], "Lima": ["order_visa"], "Rome": ["order_tour"]}
    assert book([4102, 4103], extras | {"Nice": ["order_car"]}).of("withdrawn")
    assert {episode.status for episode in memory.records("episode")} == {"active"}
    assert memory.recall("book trip 4107 to Bern").items[0].kind == "episode"


def test_the_first_episode_is_the_success_that_most_of_its_neighbours_agree_with(memory):
    for order in ("1101", "1102"):
        memory.record(f"refund order {order}", steps=refund_steps(order), outcome=True)
    memory.record("refund order 1103", steps=calls("give_voucher"), outcome=True)
    memory.record("refund order 1104", steps=calls("close_account"), outcome=False)
    for task in ("refund order 9", "refund order"):
        context = memory.recall(task, limit=1)
        assert actions(context.items[0].steps) == actions(refund_steps("9"))


def test_two_skills_are_never_served_together(memory):
    for name, step in {"refund-order": "Refund at once", "order-refund": "Never refund"}.items():
        steps = ["Look up the order", f"{step} the order"]
        memory.add_skill(name, description="refund an order", procedure=steps)
    assert len(served(memory, "refund an order")) == 1


@pytest.mark.parametrize(("count", "is_warned"), [(2, False), (6, True)])
def test_a_step_is_blamed_only_on_evidence_that_chance_would_not_give(memory, count, is_warned):
    memory.configure(skill_min_successes=2)
    record_refunds(memory, range(1101, 1101 + count))
    for order in map(str, range(2101, 2101 + count)):
        steps = refund_steps(order) + calls("close_account", order_id=order)
        memory.record(f"refund order {order}", steps=steps, outcome=False)
    memory.sleep()
    (skill,) = served(memory, "refund order 9")
    assert ("Avoid `close_account`: 6 of 6" in skill.text) == is_warned == bool(skill.pitfalls)


def test_a_stored_pitfall_that_only_says_a_step_can_fail_is_not_shown(memory):
    pitfalls = ('`cd` can fail with "no such file".', "Check the currency first.")
    skill = with_text(replace(learned_skill(memory), pitfalls=pitfalls))
    with scope_of(memory).write() as w:
        w.amend(skill)
    text = memory.recall("refund order 9").text
    assert "currency" in text
    assert "can fail" not in text


@given(st.integers(1, 20), st.integers(1, 20), st.data())
def test_more_hits_in_the_first_group_are_never_likelier(size, other_size, data):
    hits, others = data.draw(st.integers(0, size - 1)), data.draw(st.integers(1, other_size))
    assert (
        0
        < fisher_p_value(hits + 1, size, others - 1, other_size)
        < fisher_p_value(hits, size, others, other_size)
    )
    assert fisher_p_value(0, size, others, other_size) == 1


@pytest.mark.sqlite_only
def test_a_release_made_in_three_coding_agents_is_one_skill(memory):
    shells = [("Bash", "command"), ("exec_command", "cmd"), ("run_shell_command", "command")]
    tasks = ["Cut release {}.", "Please release {}.", "Time to release {}."]
    lines = ["scripts/bump {}", "scripts/package", "git commit -am 'Release {}'", "git tag v{}"]
    for minor, ((tool, field), task) in enumerate(zip(shells, tasks, strict=True)):
        version = f"1.{minor}.0"
        steps = [Step(tool, "ok", {field: line.format(version)}) for line in lines]
        memory.record(task.format(version), steps=steps, outcome=True, metadata={"source": tool})
    memory.record("Why is the shipping page slow?", steps=["python profile.py"], outcome=True)
    memory.sleep()
    for task in ("Release 2.0.0", "Ship version 2.0.0 for me."):
        [skill] = served(memory, task)
        assert [step.action for step in skill.procedure] == [line.format("2.0.0") for line in lines]
    assert not served(memory, "Download version 2.0.0")


@pytest.mark.sqlite_only
def test_unrelated_episodes_do_not_fill_in_for_those_that_became_a_skill(memory):
    for area in ("cart", "tax", "stock"):
        stumble(memory, area, outcome=True)
    record_refunds(memory)
    memory.sleep()
    assert [item.kind for item in memory.recall("refund order 1201").items] == ["skill"]
    assert "episode" in {item.kind for item in memory.recall("refund order 1201", limit=5).items}
