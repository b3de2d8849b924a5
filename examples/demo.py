"""A short tour on the real engine: a mistake made once, changing facts, and a learned skill."""

from wellworn import Memory, Message, Step

CHATS = {
    "2026-01-12": [
        ("Ana", "I live in Paris, above a bakery."),
        ("Ana", "My sister is Bea."),
    ],
    "2026-02-20": [
        ("Sam", "How was the weekend?"),
        ("Ana", "I ran my first half marathon yesterday!"),
        ("Ana", "Bea is allergic to sesame."),
    ],
    "2026-03-09": [("Ana", "I moved to Oslo last week.")],
}


def show(heading, text):
    print(f"\n== {heading}\n{text or '(nothing)'}")


def refund(order):
    return [
        Step("get_order", "delivered", {"order_id": order}),
        Step("check_policy", "refundable", {"order_id": order}),
        Step("issue_refund", "refunded", {"order_id": order}),
    ]


def terminal(command):
    """Stands in for a project whose tests run only through uv."""
    if command.startswith("uv run "):
        return Step(command, "12 passed in 0.4s", outcome=True)
    return Step(command, "bash: pytest: command not found", outcome=False)


def run_tests(memory, task, path):
    """Stands in for an agent, whose habit is plain `pytest`. It heeds advice, or else gropes."""
    plans, steps = [f"pytest {path}", f"uv run pytest {path}"], []
    print(f"\n== Task: {task}")
    while not steps or not steps[-1].outcome:
        command = plans.pop(0)
        if advice := memory.advise(command, earlier=steps).text:
            print(f"About to run `{command}`, and memory says:\n{advice}")
            continue
        steps.append(terminal(command))
        print(f"$ {command}\n  {steps[-1].observation}")
    memory.record(task, steps=steps, outcome=True)


def lesson(memory):
    run_tests(memory, "Fix the cart total", "tests/test_cart.py")
    run_tests(memory, "Add a search filter", "tests/test_search.py")


def conversations(memory):
    for day, turns in CHATS.items():
        memory.remember([Message(text, speaker=who) for who, text in turns], session=day, at=day)
    for question in ("Where does Ana live?", "When was the half marathon?"):
        show(question, memory.recall(question, limit=3).text)
    earlier = memory.recall("Where does Ana live?", as_of="2026-02-01", limit=1)
    show("Where did Ana live on 1 February?", earlier.text)


def work(memory):
    for order in ("1101", "1102", "1103", "1104"):
        memory.record(f"refund order {order}", steps=refund(order), outcome=True)
    hasty = [
        refund("1105")[0],
        Step("issue_refund", "Error: no policy check", {"order_id": "1105"}),
    ]
    memory.record("refund order 1105", steps=hasty, outcome=False)

    learned = memory.sleep().of("learned")
    show("Five refunds are recorded, and sleep learns", "\n".join(c.reason for c in learned))

    context = memory.recall("refund order 1182", kinds=["skill"])
    show("The next refund is served the skill", context.text)
    memory.record("refund order 1182", steps=refund("1182"), outcome=True, context=context)
    skill = memory.get(context.items[0].id)
    show("Its outcome returns", f"{skill.name}: used {skill.used}, helped {skill.helped:g}")


if __name__ == "__main__":
    with Memory(":memory:") as store:
        lesson(store.scoped("shop"))
        conversations(store.scoped("ana"))
        work(store.scoped("support"))
