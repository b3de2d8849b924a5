"""A short tour on the real engine: conversations, changing facts, and a skill learned from work."""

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
        conversations(store.scoped("ana"))
        work(store.scoped("support"))
