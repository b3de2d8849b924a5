"""Lines up the steps of similar traces, so that each column is one step of a procedure.

First each trace is reduced to its *moves*: the calls that led somewhere, without failures and dead
ends. Then the traces are aligned one by one, as in progressive sequence alignment.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from wellworn.learn.skills.traces import Trace, TracedCall, find_value

_MAX_MOVES = 60

Operation: TypeAlias = tuple[str, ...]
Role: TypeAlias = frozenset[Operation]
"""The other operations that use a move's values. It tells two uses of one operation apart."""


@dataclass(frozen=True, eq=False)
class Move:
    """A call, split by what similar traces show into its operation and its values."""

    call: TracedCall
    operation: tuple[str, ...]
    values: frozenset[str]
    retried: bool = False
    """The same operation was first tried on other values."""


@dataclass(eq=False)
class Column:
    """One step of the procedure, with the move by which each trace took it."""

    operation: Operation
    cells: dict[int, Move] = field(default_factory=dict)
    """By the position of the trace."""
    partners: Counter[Operation] = field(default_factory=Counter)

    def add(self, trace: int, move: Move, role: Role) -> None:
        self.cells[trace] = move
        self.partners.update(role)

    def role_similarity(self, role: Role) -> float:
        """From 0 to 1: how well `role` agrees with those of the moves already here."""
        shared = sum(self.partners[operation] for operation in role)
        either = self.partners.total() + len(role) * len(self.cells) - shared
        return shared / either if either else 1.0


def align(traces: Sequence[Sequence[Move]]) -> list[Column]:
    """Adds the traces one by one, the most typical first, so that it sets the order."""
    shapes = [tuple(move.operation for move in moves) for moves in traces]
    copies = Counter(shapes)
    spread = Counter(operation for shape in shapes for operation in set(shape))

    def typicality(position: int) -> tuple[float, int]:
        operations = set(shapes[position])
        agreement = sum(2 * spread[operation] - len(traces) for operation in operations)
        return agreement + copies[shapes[position]], -len(shapes[position])

    columns: list[Column] = []
    for position in sorted(range(len(traces)), key=typicality, reverse=True):
        columns = _merged(columns, position, traces[position])
    return columns


def _roles(moves: Sequence[Move]) -> list[Role]:
    """Each move's role: the other operations of its trace that share a value with it."""
    return [
        frozenset(other.operation for other in moves if other.values & move.values)
        - {move.operation}
        for move in moves
    ]


def _merged(columns: list[Column], trace: int, moves: Sequence[Move]) -> list[Column]:
    """The columns with one more trace aligned into them."""
    roles = _roles(moves)
    places = _match_in_order(columns, moves, roles)
    merged = list(columns)
    after = 0
    for index, (move, role) in enumerate(zip(moves, roles, strict=True)):
        if index in places:
            column = places[index]
            after = merged.index(column) + 1
        elif moved := _match_out_of_order(columns, places, move, role):
            column = places[index] = moved
        else:
            column = Column(move.operation)
            merged.insert(after, column)
            after += 1
        column.add(trace, move, role)
    return merged


def _match_in_order(
    columns: list[Column], moves: Sequence[Move], roles: list[Role]
) -> dict[int, Column]:
    """The heaviest common subsequence, preferring full columns and agreeing roles."""
    fullest = max((len(column.cells) for column in columns), default=1)
    best = [[0.0] * (len(columns) + 1) for _ in range(len(moves) + 1)]
    for i, move in enumerate(moves):
        for j, column in enumerate(columns):
            score = max(best[i][j + 1], best[i + 1][j])
            if column.operation == move.operation:
                gain = 0.5 + len(column.cells) / fullest + column.role_similarity(roles[i])
                score = max(score, best[i][j] + gain)
            best[i + 1][j + 1] = score
    places = {}
    i, j = len(moves), len(columns)
    while i and j:
        if best[i][j] == best[i][j - 1]:
            j -= 1
        elif best[i][j] == best[i - 1][j]:
            i -= 1
        else:
            i, j = i - 1, j - 1
            places[i] = columns[j]
    return places


def _match_out_of_order(
    columns: list[Column], places: dict[int, Column], move: Move, role: Role
) -> Column | None:
    """A step that this trace took earlier or later than the others did."""
    free = (c for c in columns if c.operation == move.operation and c not in places.values())
    return next((column for column in free if column.role_similarity(role) >= 0.5), None)


# Reducing a trace to its moves


def useful_moves(traces: Sequence[Trace]) -> list[list[Move]]:
    """The moves of each trace."""
    names = _operation_words(traces)
    moves = [[_move(call, names) for call in trace.calls if call.counts] for trace in traces]
    counts = Counter(key for trace in moves for key in {_identity(move) for move in trace})
    usual = {key for key, count in counts.items() if count >= 0.9 * len(traces)}
    pruned = (
        _without_dead_ends(_without_undoing(_without_repeats(own)), trace, usual)
        for own, trace in zip(moves, traces, strict=True)
    )
    return [own[-_MAX_MOVES:] for own in pruned]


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


def _move(call: TracedCall, names: dict[str, set[str]]) -> Move:
    name = [word for word in call.plain_words if word in names.get(call.head, ())]
    return Move(call, (call.head, *name), frozenset(call.words).difference(name))


def _identity(move: Move) -> tuple[tuple[str, ...], frozenset[str]]:
    return move.operation, move.values


def _without_repeats(moves: list[Move]) -> list[Move]:
    """Keeps the last of each run of identical moves."""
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


def _runs_by_value(moves: list[Move]) -> list[list[Move]]:
    """Cuts moves into visits: runs that deal with the value that the first of them took up."""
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
    for visit in reversed(_runs_by_value(moves)):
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
    return any(own & other.values for other in later) or any(find_value(v, trace.task) for v in own)
