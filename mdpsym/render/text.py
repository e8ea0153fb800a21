"""Models and results as plain text."""

from collections.abc import Sequence
from typing import Any

from mdpsym.model.core import WALL
from mdpsym.render.tables import Cell, Decimal, Names, Table
from mdpsym.render.text_formulas import formula_text, printable
from mdpsym.render.views import blocks_of
from mdpsym.solvers.results import Solution

_ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←", "stay": "○"}
_LARGEST_MAP = 30
_WIDEST_COLUMN = 80


def preview(thing: Any) -> str:
    return as_text(thing, brief=True)


def as_text(thing: Any, brief: bool = False, all_rows: bool = False) -> str:
    """`brief` leaves out very long values, and most rows of a long table unless `all_rows` is set."""
    blocks = blocks_of(thing, brief)
    parts = [
        _table(block, brief and not all_rows) if isinstance(block, Table) else "".join(map(_cell, block))
        for block in blocks
    ]
    if isinstance(thing, Solution) and (arrows := _map(thing)):
        parts.append(arrows)
    return ("\n\n" if any(isinstance(block, Table) for block in blocks) else "\n").join(parts)


def _cell(cell: Cell) -> str:
    if isinstance(cell, Names):
        return printable(", ".join(cell.texts))
    if isinstance(cell, Decimal):
        return cell.text
    return printable(cell or "") if isinstance(cell, str | None) else formula_text(cell)


def _table(table: Table, brief: bool) -> str:
    rows = [list(map(_cell, row)) if row else None for row in table.shown(brief)]
    lines = _aligned([row for row in rows if row], rule=True)
    if None in rows:
        lines.insert(rows.index(None) + 1, f"... ({table.size:,} rows in all)")
    return "\n".join(lines)


def _aligned(rows: Sequence[Sequence[str]], rule: bool) -> list[str]:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]] if rule else rows
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _map(solution: Solution) -> str | None:
    """A grid world's optimal actions as arrows; at γ = 1, where ties can circle for ever, the policy."""
    optimal = solution.policy if solution.solved.core.gamma == 1 else solution.optimal_actions
    core, grid = optimal.core, optimal.core.notes.grid
    arrows = [_ARROWS.get(core.actions.name(a), "") for a in range(len(core.actions))]
    if not grid or not all(arrows) or max(len(grid), len(grid[0])) > _LARGEST_MAP:
        return None
    cells = ("".join(arrows[a] for a in optimal.positions_at(s)) for s in range(len(core.states)))
    return "\n".join(
        _aligned([[c if c == WALL else next(cells) or printable(c) for c in row] for row in grid], rule=False)
    )
