"""A small trade to learn: refunding orders with three tools."""

from wellworn import Step


def refund_steps(order, *, checked=True):
    steps = [
        Step("get_order", f"order {order}: delivered", {"order_id": order}),
        Step("check_policy", "refundable", {"order_id": order}),
        Step(
            "issue_refund", "done" if checked else "Error: policy not checked", {"order_id": order}
        ),
    ]
    return steps if checked else [steps[0], steps[2]]


def record_refunds(memory, orders=range(1101, 1107), **options):
    return [
        memory.record(
            f"refund order {order}", steps=refund_steps(str(order)), outcome=True, **options
        ).ids[0]
        for order in orders
    ]


def learned_skill(memory, **options):
    record_refunds(memory, **options)
    memory.sleep()
    (skill,) = memory.records("skill")
    return skill


NO_PYTEST = "bash: line 1: pytest: command not found"


def shell(command, output=None, ok=None):
    """A step of a coding agent. With no output or status, it is about to run."""
    return Step("Bash", output, {"command": command, "description": "Run it"}, outcome=ok)


def passed(command, output="3 passed in 0.12s"):
    return shell(command, output, True)


def failed(command, output):
    return shell(command, output, False)


def stumble(memory, area="cart", task=None, **options):
    """Records the wrong test command and then the right one. Returns the episode's id."""
    steps = [
        failed(f"cd /srv/shop && pytest tests/test_{area}.py -q 2>&1 | tail -20", NO_PYTEST),
        passed("cat pyproject.toml", "[tool.uv]"),
        passed(f"cd /srv/shop && uv run pytest tests/test_{area}.py -q 2>&1 | tail -20"),
    ]
    return memory.record(task or f"Fix the {area} totals", steps=steps, **options).ids[0]


def lessons(memory):
    return [fact for fact in memory.records("fact") if fact.type == "lesson"]


def revise(memory, extra_tool):
    """Refunds now end with another tool, and a sleep learns of it. Returns its report."""
    first = 5001 + 10 * len(list(memory.records("episode")))
    for order in map(str, range(first, first + 6)):
        steps = [*refund_steps(order), Step(extra_tool, "done", {"order_id": order})]
        memory.record(f"refund order {order}", steps=steps, outcome=True)
    return memory.sleep()


def pending_revision(memory):
    """Version 1 of a skill, in service, and version 2, which adds `notify` and awaits approval."""
    memory.configure(skill_approval=True)
    first = memory.update(learned_skill(memory).id, status="active")
    revise(memory, "notify")
    return first, memory.get(first.id)


def served_text(memory, **options):
    """The text of the skill that a refund is served, with its slot left open."""
    items = memory.recall("refund order 777", kinds=["skill"], track=False, **options).items
    return items[0].record.text.replace("777", "<order_id>") if items else None
