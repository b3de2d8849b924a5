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
