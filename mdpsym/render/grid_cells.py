"""A grid world's map, as tables and pictures both read it."""

from collections.abc import Callable, Iterator

from mdpsym.errors import InvalidInput
from mdpsym.model.choices import ByState
from mdpsym.model.core import WALL, Core
from mdpsym.render.tables import Grid, Line, names
from mdpsym.solvers.results import Solution

ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←", "stay": "○"}
_LARGEST, _LARGEST_PRINTED, _WIDEST_NAMED = 30, 12, 8  # cells along a side


def map_of(core: Core) -> tuple[str, ...]:
    if not core.notes.grid:
        raise InvalidInput("the model has no map; only one from gridworld, FrozenLake or CliffWalking has a grid")
    return core.notes.grid


def cells_of(core: Core) -> Iterator[tuple[int, int, str]]:
    """The row, column and letter of each state in turn."""
    return ((i, j, letter) for i, row in enumerate(map_of(core)) for j, letter in enumerate(row) if letter != WALL)


def grid_of(core: Core, content: Callable[[int, str], Line]) -> Grid:
    """`content` is given a state and its letter on the map."""
    rows: list[list[Line | None]] = [[None] * len(row) for row in map_of(core)]
    for state, (i, j, letter) in enumerate(cells_of(core)):
        rows[i][j] = content(state, letter)
    return Grid(rows)


def has_compass(core: Core) -> bool:
    return all(core.actions.name(a) in ARROWS for a in range(len(core.actions)))


def arrows_text(choices: ByState, state: int) -> str:
    names = list(map(choices.core.actions.name, choices.positions_at(state)))
    return "".join(map(ARROWS.__getitem__, names)) if has_compass(choices.core) else ", ".join(names)


def arrow_grid(choices: ByState, named: bool = False) -> list[Grid]:
    """Nothing, unless the model is a grid world that is small enough. `named` adds the labels, if they fit."""
    core, grid = choices.core, choices.core.notes.grid
    if not grid or not has_compass(core) or max(len(grid), len(grid[0])) > (_LARGEST_PRINTED if named else _LARGEST):
        return []
    named = named and len(grid[0]) <= _WIDEST_NAMED

    def content(state: int, letter: str) -> Line:
        arrows = arrows_text(choices, state) or letter
        return (names(core.states, [state]), arrows) if named else (arrows,)

    return [grid_of(core, content)]


def safe_actions(solution: Solution) -> ByState:
    """All optimal actions; but at γ = 1, where a choice among ties can circle for ever, only the policy's."""
    return solution.policy if solution.solved.core.gamma == 1 else solution.optimal_actions
