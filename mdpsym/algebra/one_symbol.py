"""The sign of a formula in one symbol that has maxima in it: between two crossings, it is one rational function."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

import sympy as sp
from flint import fmpq, fmpz_poly

from mdpsym.algebra.domain import Interval
from mdpsym.algebra.field import Field
from mdpsym.algebra.prover import univariate
from mdpsym.algebra.rational_function import Element, RationalFunction
from mdpsym.algebra.roots import Root, as_sympy, nearest_roots, point_between


def breaking_point(
    gap: sp.Expr,
    maxima: Mapping[sp.Symbol, list[sp.Expr]],
    symbol: sp.Symbol,
    interval: Interval,
    holds: Callable[..., Any],
) -> sp.Expr | None:
    """A point at which `holds(gap, 0)` is false, or None if there is none. The ends must be algebraic.

    `maxima` gives the choices behind each stand-in, inner ones first.
    """
    field, ends = Field([symbol]), (Root.of(interval.lower), Root.of(interval.upper))
    pending = [ends]
    while pending:
        lower, upper = pending.pop()
        for attempt in count():
            point = point_between(lower, upper, attempt)
            *margins, value = _around(point, gap, maxima, field)
            if found := nearest_roots([p for x in (*margins, value) for p in _parts(x)], point, lower, upper):
                break
        assert found
        if not holds(_at(value, point), 0):
            return as_sympy(point)
        for root in found if not holds(0, 0) and isinstance(value, RationalFunction) else ():
            if root and root not in ends and root.is_root_of(univariate(value.numerator, 0)):
                return root.number
        pending += [(lower, found[0])] * (found[0] is not lower) + [(found[1], upper)] * (found[1] is not upper)
    return None


def _around(point: fmpq, gap: sp.Expr, maxima: Mapping[sp.Symbol, list[sp.Expr]], field: Field) -> Iterator[Element]:
    """By how much each maximum's winner at the point beats the other choices, and last the gap with those winners."""
    winners: dict[sp.Symbol, sp.Expr] = {}
    for stand_in, choices in maxima.items():
        written = [choice.xreplace(winners) for choice in choices]
        elements = list(map(field.element, written))
        values = [_at(element, point) for element in elements]
        best = values.index(max(values))
        winners[stand_in] = written[best]
        yield from (elements[best] - element for element in elements)
    yield field.element(gap.xreplace(winners))


def _parts(element: Element) -> list[fmpz_poly]:
    parts = (element.numerator, element.denominator) if isinstance(element, RationalFunction) else ()
    return [univariate(part, 0) for part in parts if not part.is_constant()]


def _at(element: Element, point: fmpq) -> fmpq:
    """At a pole any value will do, since the point is then given up."""
    if not isinstance(element, RationalFunction):
        return element
    top, bottom = (fmpq(univariate(part, 0)(point)) for part in (element.numerator, element.denominator))
    return top / bottom if bottom else top
