"""The pages on which a person tries `recall` and `advise`. Neither leaves a trace."""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from starlette.responses import Response

from wellworn.api.results import Item
from wellworn.records import Step
from wellworn.server.inspector.rendering import render
from wellworn.server.routes import Reader

router = APIRouter(prefix="/ui", include_in_schema=False)

_LEAST_POINTS = 0.05

#: What each cue of `Item.why` means when it adds points, and when it takes them away.
CUES = {
    "meaning": ("Close in meaning", "Vague, or far in meaning"),
    "terms": ("Has the query's words", "Has few of the query's words"),
    "neighbours": ("Makes sense by itself", "Does not make sense by itself"),
    "session": ("Covers the subject", "Covers too little of the subject"),
    "speaker": ("From the speaker asked about", "Said by the assistant"),
    "dates": ("Has a date that fits", "Its date does not fit"),
    "recency": ("Recent, or the latest word on it", "Old"),
    "wording": ("Worded like an answer", "Short, or worded unlike an answer"),
    "leaders": ("Near the best matches", "Far from the best matches"),
    "variety": ("Adds something new", "Repeats another match"),
    "outcomes": ("Tasks that got it went well", "Tasks that got it went badly"),
    "support": ("Said more than once", "Said only once"),
    "pinned": ("Pinned", "Pinned"),
    "priming": ("Promoted by a sleep", "Promoted by a sleep"),
    "under_way": ("From the session under way", "From the session under way"),
    "graph": ("Names someone or something that a match names", "Names nothing that a match names"),
    "supersedes": ("Replaced a match", "Replaced a match"),
    "outdated": ("What was true before", "No longer true"),
    "later": ("May update a match", "May update a match"),
    "fact": ("The source of a matching fact", "The source of a matching fact"),
    "agreement": ("Its steps agree with other successes", "Its steps agree with other successes"),
    "rule": ("States a rule that applies", "States a rule that applies"),
    "answer": ("Answers the question outright", "Answers the question outright"),
}
_OF_MESSAGES = CUES | {
    "neighbours": ("Matches with the turns beside it, if any", "The turns beside it differ"),
    "session": ("Its conversation is on the subject", "Its conversation covers too little"),
}


@dataclass(frozen=True)
class Explained:
    item: Item
    reason: str
    """Why it has its place, if it was chosen and not ranked. Its score is then on no scale."""
    cues: list[tuple[str, float]]
    """In words, with their points, the largest first."""


def _explained(item: Item) -> Explained:
    if reason := _why_chosen(item):
        return Explained(item, reason, [])
    shares = sorted(item.why.items(), key=lambda share: -abs(share[1]))
    words = _OF_MESSAGES if item.kind == "message" else CUES
    cues = [
        (words.get(cue, (cue, cue))[points < 0], points)
        for cue, points in shares
        if abs(points) >= _LEAST_POINTS
    ]
    return Explained(item, "", cues)


def _why_chosen(item: Item) -> str:
    if item.kind == "skill":
        fit = (
            "The task is worded like those that it was learned from"
            if "pattern" in item.why
            else "Its description or its capability fits the task"
        )
        return f"{fit}. A skill that fits goes ahead of ranked records, and only one is served."
    if "routing" in item.why:
        return "This agent learned it about this capability, so it comes whatever the wording."
    if set(item.why) == {"rule"}:
        return "This rule of the user's applies. Rules go ahead of skills and ranked records."
    return ""


@router.get("/recall")
def recall(
    request: Request,
    memory: Reader,
    query: str = "",
    agent: str = "",
    capability: str = "",
    session: str = "",
    domain: str = "",
    as_of: str = "",
    budget: int = 1500,
) -> Response:
    asked = {"agent": agent, "capability": capability, "session": session, "domain": domain}
    context = None
    if query.strip() or capability:
        context = memory.recall(
            query,
            budget=budget,
            agent=agent or None,
            capability=capability or None,
            session=session or None,
            domain=domain or None,
            as_of=as_of or None,
            track=False,
        )
    items = [_explained(item) for item in context.items] if context else []
    return render(
        request,
        "recall",
        memory,
        query=query,
        as_of=as_of,
        budget=budget,
        **asked,
        agents=memory.agents(),
        context=context,
        items=items,
        scale=max((abs(points) for each in items for _, points in each.cues), default=1),
    )


@router.get("/advise")
def advise(
    request: Request,
    memory: Reader,
    step: str = "",
    error: str = "",
    earlier: str = "",
    budget: int = 150,
) -> Response:
    context = None
    if step.strip():
        command, printed = (text.replace("\r\n", "\n").strip() for text in (step, error))
        tried = Step(command, printed, outcome=False) if printed else Step(command)
        before = [Step(line, outcome=True) for line in earlier.splitlines() if line.strip()]
        context = memory.advise(tried, earlier=before, budget=budget, track=False)
    # An item's text is the advice. Its record is shown as it is stored.
    drawn_from = [memory.get(item.id) for item in context.items] if context else []
    values = {"step": step, "error": error, "earlier": earlier, "budget": budget}
    return render(request, "advise", memory, context=context, drawn_from=drawn_from, **values)
