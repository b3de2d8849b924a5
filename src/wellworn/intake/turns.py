"""Finds which turns of a resent conversation are already stored."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

#: A question and its reply. So few turns can recur by chance: "continue", "Done".
_EXCHANGE = 2

# An alignment's score: gains for a matched turn and for reaching the session's last one...
_MATCH, _LAST = 3, 2
# ...less the cost of turns edited in place, of turns dropped or one inserted, and of any other gap.
_EDIT, _SKIP, _JUMP = 1, 2, 5
#: More than one exchange can score, unless it is the session's last.
_CONVINCING = _EXCHANGE * _MATCH + 1
#: So many turns do not recur in order by chance, however few the words that they use.
_LONG = 16
#: Only the newest stored turns are aligned, which keeps the cost linear in a session's length.
_MOST_ALIGNED = 1_000
_NEVER = -(2**30)


def match_turns(
    stored: Sequence[bytes], sent: Sequence[bytes], *, asked_once: bool, asks_once: bool
) -> dict[int, int]:
    """For each place in `sent` whose turn is already stored, its place in `stored`.

    Callers resend a conversation from its start, perhaps with a reply regenerated, or resend
    a window on its end, or send only what is new. So an opening of one exchange or less counts
    only if `sent` goes on past it, or gives the only question so far (`asked_once`) a new reply.
    Some cases stay ambiguous, such as ["yes"] after ["yes"]. An `at` or a `key` settles them.

    Callers also trim, edit, drop and insert earlier turns. An alignment then finds where the
    history in `sent` ends, and every turn after that is new, even one that was said before.
    `asks_once` is whether `sent` has at most one question.
    """
    opening, ending = _from_the_start(stored, sent), _over_the_end(stored, sent)
    is_resent = len(sent) > _EXCHANGE if len(opening) > 1 else len(sent) > 1 and asked_once
    leading = opening if is_resent and len(opening) >= len(ending) else ending
    places = dict(enumerate(leading))
    is_explained = len(places) == len(stored) or set(stored).isdisjoint(sent[len(places) :])
    is_a_window = len(sent) <= min(len(stored), 2 * len(ending))
    if len(sent) <= _EXCHANGE or is_explained or is_a_window:
        return places
    end = _end_of_history(stored, sent, asks_once)
    # An edited turn was stored when it came, out of order, so here any copy of a turn will do.
    taken, copies = set(places.values()), _places_by_turn(stored)
    for place in reversed(range(len(places), end)):
        left = copies.get(sent[place], [])
        while left and left[-1] in taken:
            left.pop()
        if left:
            places[place] = left.pop()
    return places


def _end_of_history(stored: Sequence[bytes], sent: Sequence[bytes], asks_once: bool) -> int:
    """How many turns of `sent` retell the session. None do, if chance can explain the likeness."""
    counts = Counter(stored)
    score, aligned_end = _align(stored, sent)
    landmark_end, reaches_the_last = _follow_the_landmark(stored, sent, counts)
    end = max(aligned_end, landmark_end)
    known = sum(turn in counts for turn in sent[:end])
    said_once = sum(counts[turn] == 1 for turn in set(sent[:end]))
    by_chance = 2 * _EXCHANGE if asks_once else _EXCHANGE  # One question can have a long reply.

    is_much_in_order = score > min(len(stored), _LONG) * _MATCH * 2 / 3
    if score >= _CONVINCING and (is_much_in_order or said_once >= by_chance):
        return end
    # Many edits leave little in order, but then most of the history is known.
    is_telling = said_once > by_chance or (reaches_the_last and known > by_chance)
    return end if is_telling and known * 2 > end else 0


def _follow_the_landmark(
    stored: Sequence[bytes], sent: Sequence[bytes], counts: Counter[bytes]
) -> tuple[int, bool]:
    """Finds in `sent` the newest turn that was only said once, and the turns that followed it.

    Returns the place after those, and whether they reach the session's last turn. Where a caller
    trims one more turn in each call, the trimmed ones align best, and would end history early.
    """
    present = set(sent)
    for place in reversed(range(len(stored))):
        if counts[stored[place]] == 1 and stored[place] in present:
            start = sent.index(stored[place])
            followed = _from_the_start(stored[place:], sent[start:])
            return start + len(followed), place + followed[-1] == len(stored) - 1
    return 0, False


def _align(stored: Sequence[bytes], sent: Sequence[bytes]) -> tuple[int, int]:
    """The best score for matching turns in order, and the place in `sent` after the last match."""
    # Each array holds the best scores of alignments by where they end: sent[n] is at n + 2.
    columns = {turn: np.array(found) + 2 for turn, found in _places_by_turn(sent).items()}
    unreached = np.full(len(sent) + 2, _NEVER)
    starts = np.full(len(sent) + 2, -_JUMP)
    starts[2:4] = 0, -_EDIT
    best, row, row_place = unreached.copy(), unreached, -1
    diagonals = np.full(len(stored) + len(sent) + 2, _NEVER)
    shared = [place for place, turn in enumerate(stored) if turn in columns]
    for place in shared[-_MOST_ALIGNED:]:
        at = columns[stored[place]]
        above = row if place == row_place + 1 else unreached
        diagonal = at + (len(stored) - place)
        ways_in = (
            starts[at],
            above[at - 1],
            diagonals[diagonal] - _EDIT,
            np.maximum(best[at - 1], above[at - 2]) - _SKIP,
            np.maximum.accumulate(best)[at - 1] - _JUMP,
        )
        scores = np.maximum.reduce(ways_in) + _MATCH + _LAST * (place == len(stored) - 1)
        row, row_place = unreached.copy(), place
        row[at] = scores
        best[at] = np.maximum(best[at], scores)
        diagonals[diagonal] = np.maximum(diagonals[diagonal], scores)
    return int(best.max()), int(best.argmax()) - 1


def _places_by_turn(turns: Sequence[bytes]) -> dict[bytes, list[int]]:
    places = defaultdict(list)
    for place, turn in enumerate(turns):
        places[turn].append(place)
    return places


def _from_the_start(stored: Sequence[bytes], sent: Sequence[bytes]) -> list[int]:
    """Follows `sent` through `stored` in order, passing over abandoned branches."""
    if not stored or not sent or stored[0] != sent[0]:
        return []
    places: list[int] = []
    for place, turn in enumerate(stored):
        if len(places) < len(sent) and turn == sent[len(places)]:
            places.append(place)
    return places


def _over_the_end(stored: Sequence[bytes], sent: Sequence[bytes]) -> list[int]:
    """The longest start of `sent` that ends `stored`, by Knuth-Morris-Pratt."""
    joined = [*sent, b"", *stored[-len(sent) :]]
    borders = [0] * len(joined)
    for place in range(1, len(joined)):
        length = borders[place - 1]
        while length and joined[place] != joined[length]:
            length = borders[length - 1]
        borders[place] = length + (joined[place] == joined[length])
    return list(range(len(stored) - borders[-1], len(stored)))
