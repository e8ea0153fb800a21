"""Sums, products, maxima, integrals and limits: over counters, states, actions, rewards, policies and paths."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import count, product
from operator import add, mul

from flint import fmpq

from mdpsym.derivations.general.formulas.long_run import long_run_term
from mdpsym.derivations.general.mdps.arithmetic import (
    ONE,
    ZERO,
    Undefined,
    Value,
    greatest,
    identity,
    plain,
    series,
    whole,
)
from mdpsym.derivations.general.mdps.paths import Formula, Path, Point, continuations
from mdpsym.derivations.general.mdps.random_mdps import SmallPolicy
from mdpsym.derivations.general.names.notation import (
    INNER_NUMBER,
    Clause,
    Variable,
    clauses_of,
    is_index,
    is_path,
    is_policy,
    variable_of,
)
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.terms import Term
from mdpsym.derivations.general.names.translation import Frame, Translation
from mdpsym.derivations.kinds import letter_of
from mdpsym.derivations.letters import PROBABILITIES, VALUE_FUNCTIONS
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.reach import free_names, product_of, undotted
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.vocabulary import BOLD_MARK, MADE_UP

Points = Callable[[Point], Iterable[Point]]  # the point with each value of the bound names in turn
_WHOLE_SET = re.compile(r"[SXYNRAUDΩ]\+?(\(.*\)|_[sxi]'*)?|Π([_^].*|\(s\))?")
_COMBINED: dict[str, Callable[[list[Value]], Value]] = {
    "sum": lambda values: reduce(add, values) if values else ZERO,
    "prod": lambda values: reduce(mul, values, ONE),
    "max": greatest,
    "min": lambda values: -greatest([-x for x in values]),
}
_LONGEST_SUM = 40
_STAND_INS = [letter + MADE_UP for letter in "klnM"]


def bound_term(translation: Translation, sign: Node, factors: Sequence[Node]) -> Term:
    """`sign` is the operator with its scripts, and `factors` all that follow it."""
    kind, below, above = sign.base.text, sign.script("SUB"), sign.script("SUP")
    if kind == "int":
        if above:
            raise Unreadable("an integral is tested only over all states, actions or paths", sign.at)
        (below, factors), kind, above = _differentials(sign, factors), "sum", None
    below = below or (_implied_range(translation, kind, factors) if factors else None)
    if not below or not factors:
        raise Unreadable(f"{kind} does not say what it runs over", sign.at)
    body = product_of(factors)
    if below.text in ("S", "A") and {below.text, below.text.lower()} & free_names(body) == {below.text.lower()}:
        below = below._replace(text=below.text.lower())  # it names the set, as in Σ_A π(a|s)
    if kind == "lim":
        return _limit(translation, below, body)
    if above and below.separators == ["="] and (own := below.entries[0]).kind == "NAME" and not is_index(own):
        # Between limits any letter counts, as the u of Σ_{u=t}^T does. A stand-in has the kind that a counter has.
        counter = formula_of(_STAND_INS[len(translation.names.counters) % len(_STAND_INS)], own.at)
        below, body = (x.replaced(lambda node: counter if node[:2] == own[:2] else None) for x in (below, body))
    if _counts(translation, below, above, body):
        return _counted(translation, kind, below, above, body)
    if above:
        raise Unreadable(f"the range of {kind} is not understood", below.at)
    translation.uses("mdp", "values", "mean")
    with translation.inner_names():
        ranges = [_range(translation, clause) for clause in _listed(below)]
        term = translation.term(body)

    def points(point: Point) -> Iterable[Point]:
        inner: Iterable[Point] = [point.copy()]
        for each in ranges:
            inner = _nested(inner, each)
        return inner

    if kind in ("argmax", "argmin"):
        return _best_action(translation, kind, below, points, term)
    if kind == "prod" or term.kind == "action":
        raise Unreadable(f"the range of {kind} is not understood", below.at)
    combined, of = _COMBINED[kind], term.at
    return Term(term.kind, lambda point: combined([of(inner) for inner in points(point)]))


def _implied_range(translation: Translation, kind: str, factors: Sequence[Node]) -> Node | None:
    """With nothing below it, a sign runs over the arguments that stand nowhere outside it. A max takes the actions."""
    kinds = ("bracket",) if kind == "sum" else ("bracket", "SUP")  # as R_s^a has its action
    places = (part for factor in factors for part in factor.walk() if part.kind in kinds)
    entries = (entry for place in places for entry in place.parts[0].entries)
    inner = {
        x.spelled()
        for factor in factors
        for part in factor.walk()
        if part.base.kind == "OPERATOR" and (below := part.script("SUB"))
        for x in below.entries
    }
    found = {
        x.key: entry
        for entry in entries
        if (x := translation.variable(entry)) and x.key not in translation.names.known and entry.spelled() not in inner
        if not x.is_timed and (kind == "sum" or x.role == "action")
    }
    other = "tau" if kind == "sum" else "pi"  # failing those, a sum takes the paths, and a max the policies
    return _items(
        list(found.values()) or [x for factor in factors for x in factor.walk() if x[:2] == ("NAME", other)][:1]
    )


def _items(entries: list[Node]) -> Node | None:
    parts = [part for entry in entries for part in (Node("COMMA", ",", entry.at), entry)][1:]
    return Node("items", "", entries[0].at, tuple(parts)) if len(parts) > 1 else parts[0] if parts else None


def _nested(outer: Iterable[Point], inner: Points) -> Iterator[Point]:
    for point in outer:
        yield from inner(point)


def _listed(below: Node) -> list[Clause]:
    clauses, after = clauses_of(below.parts[0] if below.kind == "bracket" else below)
    if after:
        raise Unreadable("this range is not understood", below.at)
    pairs = [x for x in clauses if x.entries[0].kind == "bracket"]
    if part := next((x.entries[-1] for x in pairs if x.signs and letter_of(x.entries[-1]) == "D"), None):
        raise Unreadable(f"it is not known which pairs {part.written()} has", part.at)
    return [x for x in clauses if x not in pairs] + [y for x in pairs for y in _listed(x.entries[0])]


def _range(translation: Translation, clause: Clause) -> Points:
    first, last = clause.entries[0], clause.entries[-1]
    is_whole = not clause.signs or (clause.signs == ("∈",) and _WHOLE_SET.fullmatch(last.spelled()))
    first = first.factors[0] if is_policy(first.factors[0]) else first  # as in π(s) ∈ Π(s)
    if not is_whole and clause.signs == ("∈",) and letter_of(first) == "pi":
        is_whole = True
        translation.doubt(f"{last.written()} is taken to hold all policies")
    is_whole = is_whole or (clause.signs == ("∈",) and is_path(first) and last.spelled()[0] in "T(Ω")
    variable = translation.variable(first)
    if variable and (is_whole or clause.signs == ("≠",)):
        left_out = translation.members([last])[0] if not is_whole else None
        return _members(variable, translation.bind(variable), left_out)
    if is_whole and is_path(first):
        translation.uses("ends", "ends in a mean", "start", "whole paths")
        translation.names.frame = Frame()
        return _paths
    if is_whole and is_policy(first) and (key := first.spelled().replace(BOLD_MARK, "")).rstrip("'") in "πdμ":
        translation.uses("all policies")
        translation.names.policies[key] = lambda point: point.values[key]
        return lambda point: _policies(point, key)
    raise Unreadable(f"it is not known what {first.written()} ranges over", first.at)


def _members(variable: Variable, assign: Callable[[Point, Value], None], left_out: Formula | None) -> Points:
    def points(point: Point) -> Iterator[Point]:
        mdp, skipped = point.draw.mdp, left_out and left_out(point)
        members = mdp.rewards if variable.role == "reward" else range(mdp.shape[variable.role == "action"])
        point.draw.spend(len(members))
        for member in members:
            if member != skipped:
                assign(point, member)
                yield point

    return points


def _paths(point: Point) -> Iterator[Point]:
    """Those that can happen. The others have probability 0 under any policy."""
    mdp = point.draw.mdp
    for state in (s for s, chance in enumerate(mdp.start) if chance):
        first = Path(point.draw.origin, mdp.terminal, (state,))
        for point.path, _ in continuations(first, ONE, mdp.greedy(mdp.mean_rewards, ONE), None, {}):
            point.draw.spend(4)
            yield point


def _policies(point: Point, key: str) -> Iterator[Point]:
    """The deterministic ones, among which is a best one for anything that is linear in the policy."""
    mdp = point.draw.mdp
    states, actions = mdp.shape
    if "all" not in (memo := mdp.policy("π").memo):
        choices = product(*([0] if s == mdp.terminal else range(actions) for s in range(states)))
        memo["all"] = [SmallPolicy(mdp, identity(actions)[list(choice)]) for choice in choices]
    point.draw.spend(10 * len(memo["all"]))
    for point.values[key] in memo["all"]:
        yield point


def _best_action(translation: Translation, kind: str, below: Node, points: Points, term: Term) -> Term:
    variable = translation.variable(below.entries[0])
    if not variable or variable.role != "action" or term.kind != "number" or set(below.separators) - {"∈"}:
        raise Unreadable(f"{kind} is read only over one action", below.at)

    def best(point: Point) -> int:
        values = [plain(term.at(inner)) for inner in points(point)]
        return values.index((max if kind == "argmax" else min)(values))

    return Term("action", best)


def _counts(translation: Translation, below: Node, above: Node | None, body: Node) -> bool:
    """Whether it runs over whole numbers. Σ_j runs over states, and so does Σ_τ over paths."""
    if below.separators:
        return not set(below.separators) - {"=", "<", "≤", ">", "≥"} and is_index(
            below.entries[len(below.entries) == 3]
        )
    return is_index(below) and (bool(above) or not (translation.variable(below) or is_path(below)))


def _counted(translation: Translation, kind: str, below: Node, above: Node | None, body: Node) -> Term:
    signs, entries = below.separators, below.entries
    if kind not in _COMBINED or len(signs) > 2 or (len(signs) == 1 and signs[0] in "<≤" and above):
        raise Unreadable(f"the range of {kind} is not understood", below.at)
    first: Node | None
    last: Node | None
    if len(signs) == 2:
        first, index, last = entries
    elif signs and signs[0] in "<≤":
        (index, last), first = entries, None
    else:
        index, first, last = entries[0], entries[1] if signs else None, above
    skips_first = bool(first) and signs[0] in "<>"
    if not first and index.text != "t":  # the writer leaves it to the reader
        is_outside = index.spelled() in translation.names.bound or index.spelled() in translation.usage.counters
        starts = [formula_of("0"), formula_of("1"), *[index] * is_outside]
        first = translation.choose(f"where a sum over {index.spelled()} begins", *map(Option, starts))
    lower = translation.number(first) if first else lambda point: fmpq(point.draw.origin)
    upper = None if last is None or last.spelled().lstrip("+") == "∞" else translation.number(last)
    skips_last = bool(last) and signs[-1:] == ["<"]
    if first and first.kind == "NUMBER" and index.text == "t":
        translation.first_time = min(translation.first_time, int(first.text != "0"))
    with translation.inner_names():
        translation.bind_counter(name := index.spelled())
        term = translation.term(body)
    return counted_term(
        translation,
        kind,
        name,
        term,
        body,
        lambda x: lower(x) + skips_first,
        upper and (lambda x: upper(x) - skips_last),
    )


def counted_term(
    translation: Translation, kind: str, name: str, term: Term, body: Node, lower: Formula, upper: Formula | None
) -> Term:
    """Over the counter `name`, to infinity if there is no `upper`."""
    of = term.at
    if term.kind == "action" or (kind == "prod" and term.kind != "number"):
        raise Unreadable(f"{kind} cannot run over this", body.at)

    def values(point: Point, counters: Iterable[int]) -> Iterator[Value]:
        inner = point.copy()
        for counter in counters:
            point.draw.spend(1)
            inner.values[name] = fmpq(counter)
            yield of(inner)

    def finite(point: Point) -> Value:
        assert upper
        first, last = whole(lower(point)), whole(upper(point))
        # A product is 1 whenever its limits cross, but the factors around dots may not overlap.
        count = max(last - first + 1, 0) if kind == "prod" and not name.startswith(INNER_NUMBER) else last - first + 1
        if not (kind not in ("sum", "prod")) <= count <= _LONGEST_SUM:
            raise Undefined
        if last < first and term.kind != "number":  # the 0 of an empty sum has no entries
            raise Undefined
        return _COMBINED[kind](list(values(point, range(first, last + 1))))

    if upper:
        return Term(term.kind, finite)
    follows_path = any(_is_timed(x, name) for x in body.walk())
    if kind not in ("sum", "prod"):
        raise Unreadable(f"{kind} is read only over finitely many terms", body.at)
    if follows_path or kind == "prod":
        translation.uses(
            "ends in a mean" if any(x.base.text in PROBABILITIES | {"E"} for x in body.walk()) else "ends", "ends"
        )

    def endless(point: Point) -> Value:
        first, mdp = whole(lower(point)), point.draw.mdp
        steps = max(point.path.end - first, 0) + 1 if mdp.family.steps else 0
        if kind == "prod":
            *factors, last = values(point, range(first, first + steps + 1))
            if last != 1:
                raise Undefined
            return math.prod(factors, start=ONE)
        steps = max(steps, mdp.longest + 1) if mdp.family.steps else mdp.shape[0]
        return series(values(point, count(first)), steps)

    return Term(term.kind, endless)


def _is_timed(node: Node, counter: str) -> bool:
    """Whether it may be an entry of the path that moves with the counter. An iterate or a power is none."""
    scripts = [x.parts[0] for x in node.scripts if x.kind == "SUB" or (x.parts and x.parts[0].kind == "bracket")]
    moves = any(part.spelled() == counter for script in scripts for part in script.walk())
    return moves and node.base.kind == "NAME" and letter_of(node) not in VALUE_FUNCTIONS


def _limit(translation: Translation, below: Node, body: Node) -> Term:
    """As a sum of differences, which is exact where they obey a recurrence."""
    if below.separators != ["→"] or below.entries[1].spelled().lstrip("+") != "∞" or not is_index(below.entries[0]):
        raise Unreadable("a limit is tested only as a whole number grows", below.at)
    if long_run := long_run_term(translation, name := below.entries[0].spelled(), body):
        return long_run
    with translation.inner_names():
        translation.bind_counter(name)
        term = translation.term(body)
    translation.doubt("a limit is tested only where its terms settle into a pattern")

    def limit(point: Point) -> Value:
        inner = point.copy()

        def differences() -> Iterator[Value]:
            before = ZERO
            for n in count(1):
                inner.values[name] = fmpq(n)
                yield (value := term.at(inner)) - before
                before = value

        return series(differences(), transient=12)

    return Term(term.kind, limit)


def _as_density(factor: Node) -> tuple[Node, ...]:
    """Return (s′|s, a) ds′ for the bracket of the measure P(ds′|s, a)."""
    if factor.kind != "bracket":
        return (factor,)
    entry = factor.parts[0].entries[0]
    d, *rest = entry.factors
    if d[:2] != ("NAME", "d") or len(rest) != 1 or not variable_of(rest[0]):
        return (factor,)
    return factor.replaced(lambda node: rest[0] if node is entry else None), d, rest[0]


def _differentials(sign: Node, factors: Sequence[Node]) -> tuple[Node | None, list[Node]]:
    """On finitely many states an integral is a sum. Its variable is that of its dx, or stands below it."""
    rest, inner = [y for x in factors for y in _as_density(x)], sum(x.base.text == "int" for x in factors)
    if len(rest) > 2 and undotted(rest[-2]).text == "d" and rest[-1].spelled() == "(τ)":  # as some write dτ
        rest[-1] = rest[-1].parts[0]
    places = [
        i
        for i, x in enumerate(map(undotted, rest[:-1]))
        if x.kind == "NAME" and letter_of(x) == "d" and rest[i + 1].base.kind == "NAME"
    ][inner:]
    if not places:
        return sign.script("SUB"), rest
    variables = _items([rest[i + 1] for i in places])
    return variables, [x for i, x in enumerate(rest) if i not in places and i - 1 not in places]
