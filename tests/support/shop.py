"""A made-up store with something of everything that the inspector shows."""

from tests.support.work import failed, passed, record_refunds, refund_steps, stumble
from wellworn import Message

KICKOFF = (
    "Use uv, not pip.",
    "Understood.",
    "The staging database is on port 5432.",
    "Noted. Should I run the migrations there first?",
    "Always run the linter before you commit.",
)


def fill(memory, clock):
    """Writes the scopes `shop`, `ana` and `personal`, which `shop` shares."""
    personal = memory.scoped("personal")
    personal.remember(["Never force-push to main.", "I work at Northwind and I live in Leeds."])
    shop = memory.scoped("shop", shared=["personal"])
    for number, text in enumerate(KICKOFF):
        clock.advance(minutes=2)
        shop.remember(text, role="assistant" if number % 2 else "user", session="kickoff")
    for area in ("cart", "tax", "stock"):
        clock.advance(days=1)
        stumble(shop, area, outcome=True, capability="bugfix", features={"area": area})
    steps = [
        failed("alembic upgrade head", "sqlalchemy.exc.OperationalError: connection refused"),
        passed("docker compose up -d db", "Started"),
        passed("alembic upgrade head", "Running upgrade"),
    ]
    for task in ("Add a note to each order", "Index the customers by e-mail"):
        shop.record(task, steps=steps, outcome=True)
    record_refunds(shop, agent="billing", capability="refunds")
    for number, outcome in enumerate((True, True, False, None, None, None)):
        shop.record(f"Triage alert {number}", agent="triage", partners=["pager"], outcome=outcome)
    shop.sleep()
    clock.advance(days=2)
    shop.remember("The staging database is now on port 6543.", session="infra")
    release = shop.add_skill(
        "cut-a-release",
        description="Publish a new version of the shop",
        procedure=["uv run pytest", "git tag <version>", "git push --tags"],
    )
    shop.update(release.ids[0], status="pending")
    for order, went_well in (("1201", False), ("1202", True)):
        clock.advance(minutes=20)
        task, steps = f"refund order {order}", refund_steps(order, checked=went_well)
        shop.record(task, steps=steps, outcome=went_well, context=shop.recall(task))
    clock.advance(minutes=5)
    shop.advise("git push --force origin main")

    ana = memory.scoped("ana")
    ana.remember("My sister Bea lives in Lisbon.")
    ana.remember(Message("Bea is sailing on Saturday", speaker="Carl", role="participant"))
    return shop
