"""The reader's prompt, which is the same in every arm, and the context that a baseline gives it."""

from itertools import groupby

import numpy as np

from wellworn.models.prompting import without_thinking
from wellworn.models.protocols import Prompt
from wellworn.text.terms import count_tokens

_INSTRUCTIONS = """\
You answer a question about past conversations. Excerpts from them may come first, under the date \
on which they were said. Use them where they help, and otherwise give your best guess."""

AS_A_PHRASE = """\
Reply with the answer alone, in as few words as you can: a name, a date, a number or a short list. \
Write no sentence. Write a date with the month's name, as in "3 March 2019" or "March 2019", and \
never as "yesterday" or "last week"."""

IN_FULL = "Reply in at most three sentences."

_CONSIDERED = 50


def read(model, context, question, *, style, max_tokens):
    """The model's answer to the question, given this context, which may be empty."""
    asked = f"Today is {question.at:%A %Y-%m-%d}.\nQuestion: {question.text}"
    user = f"{context}\n\n{asked}" if context else asked
    prompt = Prompt(f"{_INSTRUCTIONS}\n{style}", user, max_tokens=max_tokens, timeout=900)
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
