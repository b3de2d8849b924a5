"""The reader's prompt, which is the same in every arm, and the context that a baseline gives it."""

from itertools import groupby

import numpy as np

from wellworn.models.prompting import without_thinking
from wellworn.models.protocols import Prompt
from wellworn.text.terms import count_tokens

_INSTRUCTIONS = (
    "Answer the question about past conversations. Use the dated excerpts if there are any, and "
    "otherwise guess."
)
AS_A_PHRASE = """\
Reply with one to five words. Never write a sentence, and never repeat the question. Examples:

Question: Where did Tom get the idea for his mural?
Answer: a trip to Lisbon

Question: When did Tom move house?
Answer: 3 March 2019

Question: What do Tom and Eva both enjoy?
Answer: chess, hiking"""
IN_FULL = "Reply in at most three sentences."

_CONSIDERED = 50


def read(model, context, question, *, style, max_tokens, today=None):
    """The model's answer to the question, given this context, which may be empty."""
    asked = f"Question: {question.text}\nAnswer:"
    parts = [context, today and f"Today is {today:%a %Y-%m-%d}.", asked]
    user = "\n\n".join(filter(None, parts))
    prompt = Prompt(f"{_INSTRUCTIONS} {style}", user, max_tokens=max_tokens, timeout=900)
    return without_thinking(model.complete(prompt).text)


def top_turns(turns, scores, budget, limit=_CONSIDERED):
    """The best-scored turns that fit the budget, as a context. One that is too long is skipped."""
    chosen = []
    for place in np.argsort(-scores, kind="stable")[:limit]:
        if count_tokens(_lay_out(turns, [*chosen, place])) <= budget:
            chosen.append(place)
    return _lay_out(turns, chosen), [turns[place].key for place in chosen]


def _lay_out(turns, places):
    """As Wellworn lays out messages: in time order, with speakers, under their dates."""
    in_order = [turns[place] for place in sorted(places, key=lambda p: (turns[p].at, p))]
    lines = []
    for day, said in groupby(in_order, key=lambda turn: turn.at.date()):
        lines.append(f"# {day:%a %Y-%m-%d}")
        lines += [f"- {turn.speaker or turn.role}: {' '.join(turn.text.split())}" for turn in said]
    return "\n".join(lines)
