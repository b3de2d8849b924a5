"""`advise`: from one step to a short context, which is usually empty."""

import math
from collections.abc import Sequence
from dataclasses import replace

from wellworn.api.reads import Advise
from wellworn.base.limits import checked_count, optional_name
from wellworn.base.values import new_id
from wellworn.core.scope import Scope
from wellworn.intake.steps import read_for_advice
from wellworn.learn.advice import Advice, advice_for
from wellworn.learn.skills import serving
from wellworn.learn.steps import Action, read_actions
from wellworn.recall.breaches import broken_rules
from wellworn.recall.packing import token_counter
from wellworn.results import Context, Item, Served
from wellworn.text.markers import neutralise, wrap


def advise(scope: Scope, request: Advise) -> Context:
    settings, count = scope.settings, token_counter(scope.settings)
    room = math.inf if request.budget is None else checked_count(request.budget, "budget")
    domain = optional_name(request.domain, "domain")
    session = optional_name(request.session, "session")
    step, earlier = read_for_advice(request.step, request.earlier)
    items: list[Item] = []
    withheld, truncated = [], False
    action, before = Action(step), read_actions(earlier)
    rules = [
        Advice(rule, (f"This step may break the user's rule: {rule.text}",), rule.confidence)
        for rule in broken_rules(scope, action, before, domain)
    ]
    for advice in [*rules, *advice_for(scope, action, before, domain, session)]:
        fact = advice.fact
        if not settings.fact_share or any(item.id == fact.id for item in items):
            continue
        if request.track and serving.withheld(settings, fact):
            withheld.append(Served(fact.scope, fact.id, fact.version, withheld=True))
            continue
        why = {"lesson" if fact.lesson else "rule": advice.confidence}
        score, relevance = advice.confidence, min(advice.confidence, 1.0)
        forms = (Item(replace(fact, text=text), score, why, relevance) for text in advice.texts)
        if fitting := next((i for i in forms if count(_text([*items, i])) <= room), None):
            items.append(fitting)
        else:
            truncated = True
    text = _text(items)
    context = Context(
        id=new_id("ctx"),
        scope=scope.name,
        text=text,
        tokens=count(text) if text else 0,
        items=tuple(items),
        truncated=truncated,
        withheld=tuple(withheld),
    )
    if request.track:
        scope.served.add(context.id, context.served, scope.now(), settings.context_ttl)
    return context


def _text(items: Sequence[Item]) -> str:
    return wrap("\n".join(neutralise(f"- {item.text}") for item in items)) if items else ""
