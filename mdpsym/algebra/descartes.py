"""Counting an integer polynomial's roots in an interval by Descartes' rule of signs, and simple points to cut at."""

from __future__ import annotations

from itertools import pairwise

from flint import fmpq, fmpq_poly, fmpz_poly

from mdpsym.size_limits import require_within

_PLUS_ONE = fmpz_poly([1, 1])


def simple_middle(low: fmpq, high: fmpq) -> fmpq:
    return simplest_between(low + (high - low) * 3 / 8, low + (high - low) * 5 / 8)


def simplest_between(low: fmpq, high: fmpq) -> fmpq:
    """The rational with the least denominator in the closed interval."""
    wholes = []
    while (whole := low.ceil()) > high:
        wholes.append(whole - 1)
        low, high = 1 / (high - wholes[-1]), 1 / (low - wholes[-1])
    point = fmpq(0 if low <= 0 <= high else whole if low > 0 else high.floor())
    for whole in reversed(wholes):
        point = whole + 1 / point
    return point


def mirrored(polynomial: fmpz_poly) -> fmpz_poly:
    return polynomial(fmpz_poly([0, -1]))


def square_free(polynomial: fmpz_poly) -> fmpz_poly:
    return polynomial // polynomial.gcd(polynomial.derivative())


def require_modest_degrees(polynomials: list[fmpz_poly]) -> None:
    """Moved onto an interval, each coefficient gains some bits for every degree."""
    degree = max(map(len, polynomials), default=0)
    require_within("answer_digits", 4 * degree**2, f"finding the roots of a polynomial of degree {degree - 1:,}")


def is_far_from_zero(polynomial: fmpz_poly) -> bool:
    """Within 1/2 of 0, a constant term larger than every other coefficient outweighs all of them together."""
    return bool(polynomial[0].bit_length() > polynomial.right_shift(1).height_bits())


def sign_changes(polynomial: fmpz_poly, low: fmpq, high: fmpq) -> int:
    """At least the number of roots in the open interval, and more only by an even number."""
    on_unit = fmpq_poly(polynomial)(fmpq_poly([low, high - low])).numer()
    signs = [c > 0 for c in fmpz_poly(on_unit.coeffs()[::-1])(_PLUS_ONE).coeffs() if c]
    return sum(a != b for a, b in pairwise(signs)) if any(signs) and not all(signs) else 0


def root_bound(polynomial: fmpz_poly) -> fmpq:
    """Above the size of every root (Fujiwara)."""
    *lower, lead = (c.bit_length() for c in polynomial.coeffs())
    return fmpq(2) ** (2 + max([0, *((bits - lead + 1) // (len(lower) - k) for k, bits in enumerate(lower))]))
