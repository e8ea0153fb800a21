"""A polynomial's sign throughout a box, where its coefficients alone prove it."""

from __future__ import annotations

from typing import Any

from flint import fmpq, fmpz_mpoly

from mdpsym.algebra.polynomials import most_terms, over_rationals

Bounds = tuple[fmpq | None, fmpq | None]  # None is an infinite end
_MOST_DENSE_TERMS = 200_000


def sign_by_coefficients(factor: fmpz_mpoly, bounds: list[Bounds]) -> int | None:
    """Map each variable's interval onto (0, oo). Then coefficients of one sign prove that sign."""
    if most_terms(factor.degrees(), sum(factor.degrees())) > _MOST_DENSE_TERMS:
        return None
    moved = over_rationals(factor)
    ring = moved.context()
    for i, ((low, high), degree) in enumerate(zip(bounds, factor.degrees(), strict=True)):

        def with_variable(replacement: Any, polynomial: Any, i: int = i) -> Any:
            return polynomial.compose(*(replacement if j == i else x for j, x in enumerate(ring.gens())))

        x = ring.gen(i)
        if not degree:
            continue
        if low is None and high is None:
            return None
        if low is None or high is None:
            moved = with_variable(high - x if low is None else low + x, moved)
            continue
        terms = with_variable(low + (high - low) * x, moved).terms()
        moved = with_variable(x + 1, ring.from_dict({(*m[:i], degree - m[i], *m[i + 1 :]): c for m, c in terms}))
    signs = {c > 0 for c in moved.coeffs()}
    return (1 if signs.pop() else -1) if len(signs) == 1 else None
