"""Lines up the moves of similar traces, so that each column is one step of a procedure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from wellworn.learn.skills.pruning import Move

Operation: TypeAlias = tuple[str, ...]
Role: TypeAlias = frozenset[Operation]
"""The other operations that use a move's values. It tells two uses of one operation apart."""


@dataclass(eq=False)
class Column:
    operation: Operation
    cells: dict[int, Move] = field(default_factory=dict)
    """By the position of the trace."""
    partners: Counter[Operation] = field(default_factory=Counter)

    def add(self, trace: int, move: Move, role: Role) -> None:
        self.cells[trace] = move
        self.partners.update(role)

    def likeness(self, role: Role) -> float:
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
    return [
        frozenset(other.operation for other in moves if other.values & move.values)
        - {move.operation}
        for move in moves
    ]


def _merged(columns: list[Column], trace: int, moves: Sequence[Move]) -> list[Column]:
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
                gain = 0.5 + len(column.cells) / fullest + column.likeness(roles[i])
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
    return next((column for column in free if column.likeness(role) >= 0.5), None)
