"""Models and results as LaTeX, for use in mathematics mode with amsmath."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from mdpsym.algebra.expressions import to_expression
from mdpsym.checks.verdict import Counterexample
from mdpsym.render.tables import Cell, Decimal, Names, Table
from mdpsym.render.tex_formulas import float_tex, formula_tex, label_tex, words_tex
from mdpsym.render.views import blocks_of
from mdpsym.solvers.equations import Equations
from mdpsym.solvers.iterates import Iterate
from mdpsym.viewable import Viewable

_NEW_ROW = " \\\\\n"


def latex(thing: Any) -> str:
    r"""LaTeX for an expression, a model or a result, in a book's style and without dollar signs.

    >>> print(latex("γ^3/(1-γ)"))
    \frac{\gamma^{3}}{1 - \gamma}
    """
    if isinstance(thing, list | tuple) and thing and all(isinstance(item, sp.Eq) for item in thing):
        rows = (f"{formula_tex(equation.lhs)} &= {formula_tex(equation.rhs)}" for equation in thing)
        return "\\begin{aligned}\n" + _NEW_ROW.join(rows) + "\n\\end{aligned}"
    if isinstance(thing, list | tuple) and thing and all(isinstance(item, Iterate) for item in thing):
        return _document(list(thing), brief=False)
    if isinstance(thing, Viewable | Counterexample):
        return _document(thing, brief=False)
    if isinstance(thing, Mapping):
        return _array([[label_tex(str(key)), _entry(value)] for key, value in thing.items()], ruled=False)
    if isinstance(thing, list | tuple):
        return r"\left(" + r",\ ".join(map(latex, thing)) + r"\right)"
    if isinstance(thing, float):
        return float_tex(repr(float(thing)))
    return formula_tex(thing if isinstance(thing, sp.Basic | sp.MatrixBase) else to_expression(thing, infinite=True))


def preview(thing: Any) -> str:
    body = latex(thing) if isinstance(thing, Equations) and len(thing) <= 30 else _document(thing, brief=True)
    return f"$\\displaystyle {body}$"


def _document(thing: Any, brief: bool) -> str:
    parts = [
        _array([list(map(_cell, row)) if row else None for row in block.shown(brief)], ruled=True)
        if isinstance(block, Table)
        else "".join(map(_cell, block))
        for block in blocks_of(thing, brief)
    ]
    return parts[0] if len(parts) == 1 else "\\begin{array}{l}\n" + " \\\\[1ex]\n".join(parts) + "\n\\end{array}"


def _entry(value: Any) -> str:
    """In a plain mapping, such as a policy, a string is a label."""
    return label_tex(value) if isinstance(value, str) else latex(value)


def _cell(cell: Cell) -> str:
    if isinstance(cell, Names):
        return r",\ ".join(map(label_tex, cell.texts))
    if isinstance(cell, Decimal):
        return float_tex(cell.text)
    return words_tex(cell or "") if isinstance(cell, str | None) else formula_tex(cell)


def _array(rows: Sequence[Sequence[str] | None], ruled: bool) -> str:
    width = len(rows[0] or ()) if rows else 1
    lines = []
    for i, row in enumerate(rows):
        line = " & ".join(rf"\displaystyle {cell}" if r"\frac" in cell else cell for cell in row or [r"\vdots"])
        is_tall = any(r"\frac" in cell for near in rows[i : i + 2] for cell in near or ())
        ending = r" \\ \hline" if ruled and not i else r" \\[2ex]" if is_tall else r" \\"
        # A strut keeps a fraction in the first row clear of the rule.
        strut = r"\rule{0pt}{4ex}" if ruled and i == 1 and r"\frac" in line else ""
        lines.append(strut + line + (ending if i < len(rows) - 1 else ""))
    return "\n".join([rf"\begin{{array}}{{{'l' * width}}}", *lines, r"\end{array}"])
