"""Whether two written formulas are equal, or ordered, on a whole domain.

A relation holds only by an identity of rational functions or a proof of signs. It fails only at a point where both
sides were evaluated exactly.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, NamedTuple

import sympy as sp

from mdpsym.algebra.domain import POSITIVE, REALS, UNIT, Domain, Interval, assumed_interval
from mdpsym.algebra.expressions import substituted
from mdpsym.algebra.field import Field
from mdpsym.algebra.one_symbol import breaking_point
from mdpsym.algebra.prover import Place, Prover
from mdpsym.algebra.signs import is_zero, sign_of_number
from mdpsym.algebra.stand_ins import StandIns, key_of, named
from mdpsym.algebra.symbols import name_of
from mdpsym.algebra.unknowns import Entry, Tail, is_counting, leaves_of
from mdpsym.errors import InvalidInput, TooLarge, Undecided

RELATIONS = {"=": operator.eq, "≠": operator.ne, "<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
_POINTS, _COUNTS = 12, 12  # how many values are tried for the real symbols, and for the whole ones
_MOST_SHIFTED = 2
_MOST_SIMPLIFIED = 80  # operations; past it sympy's simplify may not return


@dataclass(frozen=True)
class Ranges:
    """Where the symbols lie."""

    domain: Domain = field(default_factory=dict)
    known: Mapping[str, sp.Expr] = field(default_factory=dict)  # the user's own symbols, by `key_of`
    whole: frozenset[str] = frozenset()  # the names of positive integers
    positive: tuple[sp.Expr, ...] = ()
    counts: tuple[sp.Expr, ...] = ()  # numbers of terms, which are not negative

    def interval(self, symbol: sp.Symbol) -> Interval:
        """An entry such as R_t has the range of R, unless it has its own."""
        name, given = name_of(symbol), {key_of(name): interval for name, interval in self.domain.items()}
        stem = name.partition("_")[0] if key_of(name) not in self.known else name
        interval = given.get(key_of(name)) or given.get(stem) or (UNIT if name == "gamma" else REALS)
        if len(symbol.assumptions0) > 1:
            interval = interval.meet(assumed_interval(symbol))
        return interval.meet(POSITIVE) if name in self.whole else interval

    def wholes_in(self, *sides: sp.Expr) -> list[sp.Symbol]:
        symbols = {symbol for side in sides for symbol in side.free_symbols if symbol.name in self.whole}
        return sorted(symbols, key=name_of)


class Failure(NamedTuple):
    at: Place
    left: sp.Expr
    right: sp.Expr


def are_identical(left: sp.Expr, right: sp.Expr) -> bool:
    """True only if they are equal wherever both are defined, for whole values of letters such as n."""
    if left == right or (left.is_Rational and right.is_Rational):
        return bool(left == right)
    try:
        return _is_identity(left, right, StandIns(is_counting))
    except InvalidInput:
        return False


def failure_of(left: sp.Expr, relation: str, right: sp.Expr, ranges: Ranges) -> Failure | None:
    """A point at which the relation fails, or None if it is proved. Raises Undecided."""
    for side in left, right:
        if side not in (sp.oo, -sp.oo) and side.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
            raise Undecided("a side divides by zero, is not real, or computes with infinity")
    if infinite := [side for side in (left, right) if side in (sp.oo, -sp.oo)]:
        finite = [side if side in infinite else sp.S.Zero for side in (left, right)]
        return None if RELATIONS[relation](*finite) else Failure({}, *(named(x, ranges.known) for x in (left, right)))
    try:
        is_identity = _is_identity(named(left, ranges.known), named(right, ranges.known), _stand_ins(ranges))
    except InvalidInput:
        raise Undecided("a side divides by zero") from None
    if is_identity and RELATIONS[relation](0, 0):
        return None
    tails = (left - right).atoms(Tail)
    can_fail = all(tail.is_free and relation == "=" for tail in tails)
    if can_fail and relation == "=" and (failure := _sampled(left, relation, right, ranges)):
        return failure
    proposed: list[Place] = []
    if _is_proved(left - right, relation, ranges, proposed, ranges.wholes_in(left, right)[:_MOST_SHIFTED]):
        return None
    if can_fail and (failure := _sampled(left, relation, right, ranges, proposed)):
        return failure
    raise Undecided("no proof was found, and no point at which it fails")


def is_proved(left: sp.Expr, relation: str, right: sp.Expr, ranges: Ranges) -> bool:
    if left.is_Rational and right.is_Rational:
        return bool(RELATIONS[relation](left, right))
    return _is_proved(left - right, relation, ranges, [], [])


def _stand_ins(ranges: Ranges) -> StandIns:
    return StandIns(lambda symbol: symbol.name in ranges.whole or bool(symbol.is_integer))


def _is_identity(left: sp.Expr, right: sp.Expr, stand_ins: StandIns) -> bool:
    """Each side is built on its own, so that a division by zero does not cancel. Raises InvalidInput for one."""
    left, right = stand_ins.of(left), stand_ins.of(right)
    signs = [symbol for (base, _), symbol in stand_ins.powers.items() if base == -1][:4]
    for values in product([sp.S.One, sp.S.NegativeOne], repeat=len(signs)):
        sides = [side.xreplace(dict(zip(signs, values, strict=True))) for side in (left, right)]
        if signs and any(side.has(sp.zoo, sp.nan) for side in sides):
            return False
        common = Field(sides)
        if common.element(sides[0]) - common.element(sides[1]) != 0:
            return False
    return True


def _is_proved(gap: sp.Expr, relation: str, ranges: Ranges, proposed: list[Place], wholes: list[sp.Symbol]) -> bool:
    """Whether `gap` stands so to 0. A proof for real n > 0 may miss what holds for n = 1 and for n + 1."""
    if gap.has(sp.zoo, sp.nan):
        return False
    if _by_signs(named(gap, ranges.known), relation, ranges, proposed):
        return True
    if not wholes:
        return False
    n, *others = wholes
    first = sp.floor(ranges.interval(n).lower) + 1
    onward = replace(ranges, domain={**ranges.domain, n.name: POSITIVE}, positive=())
    return _is_proved(substituted(gap, {n: first}), relation, ranges, [], others) and _is_proved(
        substituted(gap, {n: n + first}), relation, onward, [], others
    )


def _by_signs(gap: sp.Expr, relation: str, ranges: Ranges, proposed: list[Place]) -> bool:
    """A point that may break the relation is added to `proposed`."""
    holds, stand_ins = RELATIONS[relation], _stand_ins(ranges)
    plain = stand_ins.of(gap)
    if not stand_ins.powers and (symbol := _only_symbol(plain, stand_ins, ranges)) is not None:
        maxima = {stand_in: list(greatest.args) for greatest, stand_in in stand_ins.maxima.items()}
        point = breaking_point(plain, maxima, symbol, ranges.interval(symbol), holds)
        proposed += [] if point is None else [{symbol: point}]
        return point is None
    margins = [[symbol - choice for choice in greatest.args] for greatest, symbol in stand_ins.maxima.items()]
    intervals = {symbol: _range_of_power(base, ranges) for (base, _), symbol in stand_ins.powers.items()}
    distinct = {symbol: sp.Symbol(f"#{i}") for i, symbol in enumerate([*intervals, *stand_ins.maxima.values()])}
    plain, margins = plain.xreplace(distinct), [[x.xreplace(distinct) for x in group] for group in margins]
    prover = _prover(
        [plain, *(x for group in margins for x in group)], ranges, {distinct[s].name: x for s, x in intervals.items()}
    )
    is_rational = all(variable.is_Symbol for variable in prover.field.variables)
    if not is_rational and sp.count_ops(plain) > _MOST_SIMPLIFIED:
        return False
    if not is_rational and holds(0, 0) and is_zero(plain.xreplace(_with_signs(prover))):
        return True
    reduced = prover.reduced(prover.field.element(plain))
    possible = {reduced.sign, *([0] * bool(reduced.even)), *([-1, 0, 1] * bool(reduced.odd))}
    if all(holds(sign, 0) for sign in possible):
        return True
    if not (reduced.odd or reduced.even) or (relation == "=" and is_rational and not margins):
        return False
    reals = prover.reals
    facts = [
        reals.any_of(
            RELATIONS[name](prover.term(reduced), 0)
            for name, sign in zip("<=>", (-1, 0, 1), strict=True)
            if not holds(sign, 0)
        )
    ]
    for group in margins:
        terms = [prover.term(prover.reduced(prover.field.element(margin))) for margin in group]
        facts += [*(term >= 0 for term in terms), reals.any_of(term == 0 for term in terms)]
    if (values := reals.satisfy(facts)) is not None:
        proposed.append(dict(zip(prover.field.variables, values, strict=True)))
    return values is None


def _only_symbol(gap: sp.Expr, stand_ins: StandIns, ranges: Ranges) -> sp.Symbol | None:
    """If, apart from its maxima, it is a rational function of one symbol with a plain range."""
    variables = Field([gap, *(choice for greatest in stand_ins.maxima for choice in greatest.args)]).variables
    symbol, *others = [x for x in variables if x not in stand_ins.maxima.values()] or [gap, gap]
    if others or not symbol.is_Symbol or any(x.has(symbol) for x in ranges.positive):
        return None
    return symbol if all(end.is_infinite or end.is_algebraic for end in ranges.interval(symbol)) else None


def _prover(expressions: list[sp.Expr], ranges: Ranges, more: Domain) -> Prover:
    symbols = {symbol for expression in expressions for symbol in expression.free_symbols}
    positive = [x for x in ranges.positive if x.free_symbols & symbols]
    for power in Field(expressions).variables if any(x.has(sp.exp) for x in expressions) else ():
        signs = [(1, ">"), (-1, "<")] if power.func is sp.exp else []
        positive += [sign * (power - 1) for sign, order in signs if is_proved(power.args[0], order, sp.S.Zero, ranges)]
    symbols = symbols.union(*(x.free_symbols for x in positive))
    domain = {name_of(symbol): ranges.interval(symbol) for symbol in symbols} | dict(more)
    return Prover(Field([*expressions, *positive]), domain, positive)


def _with_signs(prover: Prover) -> dict[sp.Symbol, sp.Symbol]:
    return {s: sp.Dummy(real=True, positive=bool(low >= 0) or None) for s, (low, _) in prover.intervals.items()}


def _range_of_power(base: sp.Expr, ranges: Ranges) -> Interval:
    """Of `base` to a positive whole power."""
    if any(symbol.is_Dummy for symbol in base.free_symbols) or not is_proved(base, ">", sp.S.Zero, ranges):
        return REALS
    if is_proved(base, "<", sp.S.One, ranges):
        return UNIT
    return Interval(sp.S.One, sp.oo) if is_proved(base, ">", sp.S.One, ranges) else POSITIVE


def _sampled(left: sp.Expr, relation: str, right: sp.Expr, ranges: Ranges, proposed: Any = ()) -> Failure | None:
    for counts in islice(_whole_values(left, right, ranges), _COUNTS):
        sides = [named(substituted(side, counts), ranges.known) for side in (left, right)]
        if any(side.has(sp.zoo, sp.nan) for side in sides):
            continue
        prover = _prover(sorted(leaves_of(sp.Tuple(*sides)), key=str), ranges, {})
        offered = [
            {s: place.get(s, x.rational_at(sp.S.One)) for s, x in prover.intervals.items()} for place in proposed
        ]
        for place in _tried(prover, offered):
            try:
                a, b = (substituted(side, place) for side in sides)
            except TooLarge:  # a simpler point may do
                continue
            are_real = all(x.is_Rational or (x.is_number and x.is_real) for x in (a, b))
            if are_real and not RELATIONS[relation](sign_of_number(a - b), 0):
                return Failure(counts | place, a, b)
    return None


def _tried(prover: Prover, offered: list[Place]) -> Iterator[Place]:
    yield from islice(prover.samples(), _POINTS)
    yield from filter(prover.contains, offered)


def _whole_values(left: sp.Expr, right: sp.Expr, ranges: Ranges) -> Iterator[Place]:
    """Small ones first. They keep every count, and every exponent or index such as T - t, from being negative."""
    both = sp.Tuple(left, right)
    parts = [*ranges.counts, *(p.exp for p in both.atoms(sp.Pow)), *(i for e in both.atoms(Entry) for i in e.indices)]
    wholes = ranges.wholes_in(left, right, *ranges.counts)
    natural = [x for x in parts if x.is_Add and x.free_symbols <= set(wholes) and not x.atoms(Entry)]
    natural = [x for x in natural if x in ranges.counts or any(t.is_Symbol for t in x.args)]
    choose, seen = random.Random(0), set()
    for turn in range(300 if wholes else 1):
        place = {n: sp.floor(ranges.interval(n).lower) + choose.randint(1, 2 + turn // 4) for n in wholes}
        if (key := tuple(place.values())) not in seen and all(x in ranges.interval(n) for n, x in place.items()):
            seen.add(key)
            if all(substituted(x, place).is_nonnegative for x in natural):
                yield place
