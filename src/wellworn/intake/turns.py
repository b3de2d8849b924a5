"""Finds which turns of a resent conversation are already stored."""

from collections.abc import Sequence

#: A question and its reply. So few turns can recur by chance: "continue", "Done".
_EXCHANGE = 2


def match_turns(stored: Sequence[bytes], sent: Sequence[bytes], asked_once: bool) -> list[int]:
    """The places in `stored` of the leading turns of `sent`. The turns after those are new.

    Callers resend a conversation from its start, perhaps with a reply regenerated, or resend
    a window on its end, or send only what is new. So an opening of one exchange or less counts
    only if `sent` goes on past it, or gives the only question so far (`asked_once`) a new reply.
    Some cases stay ambiguous, such as ["yes"] after ["yes"]. An `at` or a `key` settles them.
    """
    opening, ending = _from_the_start(stored, sent), _over_the_end(stored, sent)
    is_resent = len(sent) > _EXCHANGE if len(opening) > 1 else len(sent) > 1 and asked_once
    return max(opening, ending, key=len) if is_resent else ending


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
