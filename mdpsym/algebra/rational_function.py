"""Quotients of FLINT polynomials, which python-flint lacks. They mix freely with `fmpq` and `int`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from operator import mul
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx, fmpz, fmpz_mpoly, fmpz_mpoly_ctx, fmpz_poly
from flint.utils.flint_exceptions import DomainError

from mdpsym.size_limits import DIGITS_PER_BIT, DIGITS_PER_TERM, limit, require_within

# Up to this many term-by-term products for each allowed term, multiplying is quicker than predicting.
_WORK_PER_TERM = 20
_COPIES = 5  # of a polynomial that sums and quotients hold at once
_LONG_GCD = 1000  # terms
_LONG_BITS = 200
_LONG_DIVISION = 20_000  # term-by-term products; past it, dividing densely repays the conversions


@cache
def polynomial_ring(variables: int) -> fmpz_mpoly_ctx:
    return fmpz_mpoly_ctx.get(("x", variables), "lex")


def most_terms(degrees: Iterable[int], total_degree: int) -> int:
    """How many monomials fit within these degrees."""
    used = [int(degree) for degree in degrees if degree > 0]
    return min(math.prod(d + 1 for d in used), math.comb(int(total_degree) + len(used), len(used)))


def product(a: Any, b: Any) -> Any:
    """`a * b` for integers or polynomials. Raises TooLarge rather than build too many terms."""
    if not isinstance(a, fmpz_mpoly) or (work := len(a) * len(b)) < 100:
        return a * b
    if work > _WORK_PER_TERM * limit("terms"):
        degrees = (x + y for x, y in zip(a.degrees(), b.degrees(), strict=True))
        terms = most_terms(degrees, a.total_degree() + b.total_degree())
        require_within("terms", terms, "a closed form")
        require_within("answer_digits", _COPIES * terms * (_term_digits(a) + _term_digits(b)), "a closed form")
    result = a * b
    require_within("terms", len(result), "a closed form")
    return result


class RationalFunction:
    """`numerator/denominator` in lowest terms, with the denominator's leading coefficient positive."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: fmpz_mpoly, denominator: fmpz_mpoly) -> None:
        self.numerator, self.denominator = numerator, denominator

    def __add__(self, other: Any) -> Element:
        a, b, (c, d) = self.numerator, self.denominator, self._parts_of(other)
        if b == d:
            return quotient(a + c, b)
        shared = b.gcd(d)
        b, d = divided(b, shared), divided(d, shared)
        top = product(a, d) + product(c, b)
        cancelled = top.gcd(shared)
        return coprime_quotient(divided(top, cancelled), product(product(b, d), divided(shared, cancelled)))

    def __mul__(self, other: Any) -> Element:
        a, b, (c, d) = self.numerator, self.denominator, self._parts_of(other)
        if not d.is_one():
            a, d = _cancelled(a, d)
        if not b.is_one():
            c, b = _cancelled(c, b)
        return coprime_quotient(product(a, c), product(b, d))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> RationalFunction:
        return RationalFunction(-self.numerator, self.denominator)

    def __sub__(self, other: Any) -> Element:
        return self + -other

    def __rsub__(self, other: Any) -> Element:
        return -self + other

    def __truediv__(self, other: Any) -> Element:
        return self * (fmpq(1) / other)

    def __rtruediv__(self, other: Any) -> Element:
        return coprime_quotient(self.denominator, self.numerator) * other

    def __pow__(self, exponent: int) -> Element:
        if exponent < 0:
            return (1 / self) ** -exponent
        return coprime_quotient(_power(self.numerator, exponent), _power(self.denominator, exponent))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RationalFunction):
            return False  # a constant is always an fmpq
        return bool(self.numerator == other.numerator and self.denominator == other.denominator)

    def __reduce__(self) -> tuple[Any, ...]:
        variables = self.numerator.context().nvars()
        return _restored, (variables, self.numerator.to_dict(), self.denominator.to_dict())

    def _parts_of(self, other: Any) -> tuple[fmpz_mpoly, fmpz_mpoly]:
        if isinstance(other, RationalFunction):
            return other.numerator, other.denominator
        ring = self.numerator.context()
        return ring.constant(other.numerator), ring.constant(other.denominator)


Element = Any  # an fmpq, or a RationalFunction that is not constant


def coprime_quotient(top: fmpz_mpoly, bottom: fmpz_mpoly) -> Element:
    if top.is_zero():
        return fmpq(0)
    if top.is_constant() and bottom.is_constant():
        return fmpq(top.leading_coefficient(), bottom.leading_coefficient())
    return RationalFunction(-top, -bottom) if bottom.leading_coefficient() < 0 else RationalFunction(top, bottom)


def quotient(top: Any, bottom: Any) -> Element:
    """`top/bottom` for two integers or two polynomials."""
    if isinstance(top, fmpz):
        return fmpq(top, bottom)
    if isinstance(top, fmpz_poly):
        top, bottom = from_univariate(top), from_univariate(bottom)
    return coprime_quotient(*_cancelled(top, bottom))


def divided(a: Any, b: Any) -> Any:
    """`a / b` for integers or polynomials, where b is a factor of a."""
    if b == 1:
        return a
    if isinstance(a, fmpz_mpoly) and len(b) > 20 and len(b) * (len(a) - len(b)) > _LONG_DIVISION and is_dense(a):
        return from_univariate(univariate(a, 0) / univariate(b, 0))
    return a / b


def balanced(operation: Callable[[Any, Any], Any], items: list[Any]) -> Any:
    """Combined pairwise, so that a long sum does not copy its growing total once for each term."""
    while len(items) > 1:
        items = [*map(operation, items[::2], items[1::2]), *items[len(items) // 2 * 2 :]]
    return items[0]


def univariate(polynomial: fmpz_mpoly, variable: int) -> fmpz_poly:
    """The dense form of a polynomial that uses only the variable at this position."""
    coefficients = [0] * (polynomial.degrees()[variable] + 1)
    for exponents, coefficient in zip(polynomial.monoms(), polynomial.coeffs(), strict=True):
        coefficients[exponents[variable]] = coefficient
    return fmpz_poly(coefficients)


def is_dense(polynomial: Any) -> bool:
    """Whether it is in a ring of one variable, and `univariate` would waste little room on it."""
    if not isinstance(polynomial, fmpz_mpoly) or polynomial.context().nvars() > 1:
        return False
    return bool(polynomial.total_degree() < 2 * len(polynomial) + 50)


def from_univariate(polynomial: fmpz_poly) -> fmpz_mpoly:
    return polynomial_ring(1).from_dict({(k,): c for k, c in enumerate(polynomial.coeffs()) if c})


def ring_of(elements: Iterable[Element]) -> fmpz_mpoly_ctx | None:
    """The polynomial ring that the elements need, or None if all are rational numbers."""
    return next((x.numerator.context() for x in elements if isinstance(x, RationalFunction)), None)


def over_common_denominator(elements: Iterable[Element], ring: fmpz_mpoly_ctx | None) -> tuple[list[Any], Any]:
    """Numerators and their least common denominator: polynomials in `ring`, or integers without one."""
    parts = [(x.numerator, x.denominator) for x in elements]
    common = fmpz(1)
    if ring:
        common = ring.constant(1)
        parts = [(p, q) if isinstance(p, fmpz_mpoly) else (ring.constant(p), ring.constant(q)) for p, q in parts]
    for _, bottom in parts:
        if bottom != common and (ring or common % bottom != 0):
            common = product(common, divided(bottom, common.gcd(bottom)))
    return [top if bottom == common else product(top, divided(common, bottom)) for top, bottom in parts], common


def over_modest_denominator(elements: Any) -> tuple[list[Any], Any] | None:
    """Numerators over one denominator, if that spares long gcds and is not much longer than their own."""
    ring = ring_of(elements)
    size = len if ring else fmpz.bit_length
    bottoms = [x.denominator for x in elements if not ring or isinstance(x, RationalFunction)]
    common = max(bottoms, key=size, default=fmpz(1))
    if not ring and size(common) < _LONG_BITS:
        return None
    most = 2 * size(common) + 4
    for bottom in bottoms:
        if bottom != common and size(common := common * divided(bottom, common.gcd(bottom))) > most:
            return None
    return over_common_denominator(elements, ring)


def dot(weights: Any, values: Any) -> Element:
    """The sum of their products, with one gcd where that is quicker than one for each term."""
    if len(values) < 3 or ring_of(weights) or not (cleared := over_modest_denominator(values)):
        return sum(map(mul, weights, values), fmpq(0))
    (tops, bottom), (whole, scale) = cleared, over_common_denominator(weights, None)
    return quotient(sum(map(mul, whole, tops)), bottom * scale)


def without_shared_factor(tops: list[Any], bottom: Any) -> tuple[list[Any], Any]:
    """One gcd usually finds the factor that all these quotients share, which leaves little for each one's own."""
    shared = bottom.gcd(sum(top * (i * i % 1009 + 1) for i, top in enumerate(tops)))
    with suppress(DomainError):  # by chance, the factor was only the sum's
        return [divided(top, shared) for top in tops], divided(bottom, shared)
    return tops, bottom


def over_rationals(polynomial: fmpz_mpoly) -> Any:
    return fmpq_mpoly_ctx.from_context(polynomial.context()).from_dict(polynomial.to_dict())


def coefficient_norm(polynomial: fmpz_mpoly) -> int:
    return int(sum(map(abs, polynomial.coeffs())))


def irreducible_factors(polynomial: fmpz_mpoly) -> tuple[int, list[tuple[fmpz_mpoly, int]]]:
    """Over the rationals, as python-flint 0.9's `fmpz_mpoly.factor` overflows on coefficients past 2**31."""
    ring = polynomial.context()
    content, factors = over_rationals(polynomial).factor()
    return int(content), [(ring.from_dict({m: c.numerator for m, c in f.terms()}), int(n)) for f, n in factors]


def digits_in(element: Element) -> float:
    """Roughly the room that an element takes, in decimal digits."""
    if not isinstance(element, RationalFunction):
        return float(2 * element.height_bits() * DIGITS_PER_BIT)
    return sum(len(part) * _term_digits(part) for part in (element.numerator, element.denominator))


def _term_digits(polynomial: fmpz_mpoly) -> float:
    return float(DIGITS_PER_TERM + DIGITS_PER_BIT * polynomial.coefficient(len(polynomial) // 2).bit_length())


def _cancelled(a: fmpz_mpoly, b: fmpz_mpoly) -> tuple[fmpz_mpoly, fmpz_mpoly]:
    if min(len(a), len(b)) > _LONG_GCD and is_dense(a) and is_dense(b):
        # A gcd is slowest when it is large, and often it is one of the two, which a single value betrays.
        x, y = univariate(a, 0), univariate(b, 0)
        shorter = min(x, y, key=len)
        shorter /= shorter.content()
        if shorter(7) and x(7) % shorter(7) == y(7) % shorter(7) == 0:
            with suppress(DomainError):
                a, b = from_univariate(x / shorter), from_univariate(y / shorter)
    shared = a.gcd(b)
    return divided(a, shared), divided(b, shared)


def _power(polynomial: fmpz_mpoly, exponent: int) -> fmpz_mpoly:
    require_within("terms", polynomial.total_degree() * exponent, "a power's degree")
    dense = most_terms((d * exponent for d in polynomial.degrees()), polynomial.total_degree() * exponent)
    terms = min(dense, math.comb(exponent + len(polynomial) - 1, exponent))
    require_within("terms", terms, "an expanded power")
    digits = exponent * math.log10(coefficient_norm(polynomial))
    require_within("digits", digits, "a coefficient of an expanded power")
    require_within("answer_digits", 2 * _COPIES * terms * digits, "an expanded power")
    return polynomial**exponent


def _restored(variables: int, top: dict[Any, Any], bottom: dict[Any, Any]) -> RationalFunction:
    ring = polynomial_ring(variables)
    return RationalFunction(ring.from_dict(top), ring.from_dict(bottom))
