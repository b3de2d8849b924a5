"""Reduces similar traces to the moves that led somewhere: no failed calls and no dead ends."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wellworn.learn.skills.traces import Call, Trace
from wellworn.learn.skills.wording import find

MAX_MOVES = 60


@dataclass(frozen=True, eq=False)
class Move:
    """A call, split by what similar traces show into its operation and its values."""

    call: Call
    operation: tuple[str, ...]
    values: frozenset[str]
    retried: bool = False
    """The same operation was first tried on other values."""


def useful_moves(traces: Sequence[Trace]) -> list[list[Move]]:
    """The moves of each trace."""
    names = _operation_words(traces)
    moves = [[_move(call, names) for call in trace.calls if call.counts] for trace in traces]
    counts = Counter(key for trace in moves for key in {_identity(move) for move in trace})
    usual = {key for key, count in counts.items() if count >= 0.9 * len(traces)}
    pruned = (
        _without_dead_ends(_without_undoing(_without_stutters(own)), trace, usual)
        for own, trace in zip(moves, traces, strict=True)
    )
    return [own[-MAX_MOVES:] for own in pruned]


def _operation_words(traces: Sequence[Trace]) -> dict[str, set[str]]:
    """For each head, the words that go with it so often that they name the operation."""
    users: dict[str, set[str]] = defaultdict(set)
    uses: Counter[str] = Counter()
    paired: dict[tuple[str, str], set[str]] = defaultdict(set)
    unprompted = set()
    for trace in traces:
        given = {token.key for token in trace.values}
        for call in trace.calls:
            users[call.head].add(trace.id)
            uses[call.head] += 1
            for word in call.plain_words:
                paired[call.head, word].add(trace.id)
                if word not in given:
                    unprompted.add((call.head, word))
    names: dict[str, set[str]] = defaultdict(set)
    for (head, word), seen in paired.items():
        # A head that recurs within a trace, like `git`, needs its words to tell its uses apart.
        share = 0.6 if uses[head] > 1.5 * len(users[head]) else 0.9
        is_usual = (head, word) in unprompted and len(seen) >= max(2, share * len(users[head]))
        if is_usual or len(seen) == len(traces):
            names[head].add(word)
    return names


def _move(call: Call, names: dict[str, set[str]]) -> Move:
    name = [word for word in call.plain_words if word in names.get(call.head, ())]
    return Move(call, (call.head, *name), frozenset(call.words).difference(name))


def _identity(move: Move) -> tuple[tuple[str, ...], frozenset[str]]:
    return move.operation, move.values


def _without_stutters(moves: list[Move]) -> list[Move]:
    following = [_identity(move) for move in moves[1:]]
    return [move for i, move in enumerate(moves) if following[i : i + 1] != [_identity(move)]]


def _without_undoing(moves: list[Move]) -> list[Move]:
    """Drops a move that was taken back at once and had to be made again later."""
    kept: list[Move] = []
    for place, move in enumerate(moves):
        last = kept[-1] if kept else None
        is_reversal = (
            last is not None
            and last.operation != move.operation
            and len(move.values) > 1
            and move.values <= last.values
            and any(e.operation == move.operation and e.values & move.values for e in kept[:-1])
            and any(later.operation == last.operation for later in moves[place + 1 :])
        )
        if is_reversal:
            kept.pop()
        else:
            kept.append(move)
    return kept


def _visits(moves: list[Move]) -> list[list[Move]]:
    """Runs of moves that deal with the value that the first of them took up."""
    visits: list[list[Move]] = []
    for move in moves:
        first = visits[-1][0] if visits else None
        if first and move.operation != first.operation and move.values & first.values:
            visits[-1].append(move)
        else:
            visits.append([move])
    return visits


def _without_dead_ends(
    moves: list[Move], trace: Trace, usual: set[tuple[tuple[str, ...], frozenset[str]]]
) -> list[Move]:
    """Drops each visit that came to nothing and was followed by another try of its kind."""
    kept: list[Move] = []
    for visit in reversed(_visits(moves)):
        first = visit[0]
        retry = next((move for move in kept if move.values), None)
        only_looked = bool(first.values) and all(move.values <= first.values for move in visit)
        if retry and retry.operation == first.operation and only_looked:
            redone = any(_identity(move) == _identity(first) for move in kept)
            if redone or not (_identity(first) in usual or _matters(first, retry, kept, trace)):
                kept[kept.index(retry)] = replace(retry, retried=True)
                continue
        kept[:0] = visit
    return kept


def _matters(move: Move, retry: Move, later: list[Move], trace: Trace) -> bool:
    """Whether the task named, or a later move used, what sets this move apart from the retry."""
    own = move.values - retry.values
    return any(own & other.values for other in later) or any(find(v, trace.task) for v in own)
