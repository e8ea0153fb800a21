"""One relation between two formulas, judged in a scope.

Steps that stand for other steps: a formula by cases, and a policy's choice of action.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from mdpsym.algebra.signs.domain import REALS, Interval
from mdpsym.algebra.signs.simple import sign_of_number
from mdpsym.derivations.definitions import Range, range_in
from mdpsym.derivations.judging.evidence import CUT_EXPONENT, counterexample_of, domain_of, failing_step
from mdpsym.derivations.judging.inequalities import count_that_excuses, failure_at_ends, with_bounded_tail
from mdpsym.derivations.judging.open_unknowns import open_quantities
from mdpsym.derivations.judging.outcome import StepOutcome, undecided, worst_of
from mdpsym.derivations.judging.printed_numbers import printed_in
from mdpsym.derivations.judging.rounded_terms import agree_at_points, rounding_slack
from mdpsym.derivations.kinds import USUAL_RANGES, kind_of
from mdpsym.derivations.letters import VALUE_FUNCTIONS
from mdpsym.derivations.meaning import matrices
from mdpsym.derivations.meaning.model_values import Unavailable, Unbound
from mdpsym.derivations.meaning.names import Letters, is_letter, letters_in, whole_name
from mdpsym.derivations.meaning.reader import Reader
from mdpsym.derivations.meaning.scope import GAMMA, Bindings, Facts, Scope
from mdpsym.derivations.proof.by_signs import RELATIONS, is_proved
from mdpsym.derivations.proof.decide import are_identical, failure_of
from mdpsym.derivations.proof.opaque_terms import leaves_of
from mdpsym.derivations.proof.ranges import Ranges
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.errors import MDPError, TooLarge, Undecided
from mdpsym.model.labels import label_text
from mdpsym.size_limits import require_within


def cases_of(cases: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
    """Each formula, and the scope in which its condition holds. The conditions must be ranges of one symbol."""
    earlier: list[Range] = []
    for row in cases.parts:
        condition = row.parts[-1]
        is_rest = condition.text.strip() in ("otherwise", "else")
        found = _rest(earlier) if is_rest else range_in(list(condition.entries), condition.separators, scope)
        if len(row.parts) != 2 or not found:
            raise Unreadable("a case is checked only if its condition is the range of one symbol", condition.at)
        if (rest := _rest(earlier)) and rest.name == found.name:
            found = found._replace(interval=found.interval.meet(rest.interval))
        earlier.append(found)
        if not found.within(scope).is_empty:
            found.lay_down(inner := scope.copy(), narrows=True)
            yield row.parts[0], inner


def _rest(earlier: list[Range]) -> Range | None:
    """What is left after cases that climb from below, or descend from above."""
    if len({each.name for each in earlier}) != 1:
        return None
    low, high = min(each.interval.lower for each in earlier), max(each.interval.upper for each in earlier)
    if low.is_finite == high.is_finite:
        return None
    return Range(earlier[0].name, Interval(high, REALS.upper) if high.is_finite else Interval(REALS.lower, low), ())


def names_an_action(left: Node, right: Node, scope: Scope) -> bool:
    """Whether it is π(s) = a or π_*(s) = a, for an action of the model."""
    name = whole_name(left, (), ("π",))
    if not (scope.model and name and name.stem == "π" and name.argument and name.labels in ([], ["*"])):
        return False
    choices = [row.parts[0] for row in right.parts] if right.kind == "cases" else [right]
    actions = [action for choice in choices for action in choice.entries]
    return "|" not in name.argument.separators and all(scope.model.labels["action"].find(x.spelled()) for x in actions)


def as_values(left: Node, action: Node) -> tuple[Node, Node]:
    """π_*(s) = a says that q_*(s, a) = v_*(s), and π(s) = a that π(a|s) = 1."""
    head, bracket = left.factors
    state = bracket.parts[0]
    state = bracket if state.kind == "items" else state

    def applied(letter: str, *arguments: Node) -> Node:
        name = Node("scripted", "", head.at, (head.base._replace(text=letter), *head.scripts))
        inside = Node("items", "", state.at, arguments) if len(arguments) > 1 else arguments[0]
        return left._replace(parts=(name, bracket._replace(parts=(inside,))))

    if head.scripts:
        return applied("q", state, Node("COMMA", ",", action.at), action), applied("v", state)
    return applied("pi", action, Node("MID", "|", action.at), state), Node("NUMBER", "1", action.at)


_COST_OF_A_TERM = 400  # so that a step is judged or refused within seconds
_OPPOSITES = {"=": "≠", "≈": "≠", "≠": "=", "<": "≥", "≤": ">", ">": "≤", "≥": "<"}


class Judge:
    """For the steps of one chain, each of whose inner sides is read once."""

    def __init__(self, scope: Scope, letters: Letters) -> None:
        self.scope, self.letters = scope, letters
        self._may_refute = True
        self._read: dict[int, tuple[Node, Any, Facts]] = {}

    def read(self, side: Node, bound: Bindings) -> tuple[Any, Facts]:
        if bound or id(side) not in self._read:
            terms = sum(term.kind != "NUMBER" for part in side.walk() if part.kind == "sum" for term in part.parts)
            require_within("terms", _COST_OF_A_TERM * terms, "one side of a step")
            reader = Reader(self.scope, self.letters)
            value = matrices.summable(reader.value(side, bound), side)
            _doubt_stray_names(reader, side, value)
            if printed_in(side):  # on its own, 0.333⋯ says how precise it is
                reader.facts.doubts.clear()
            if bound:
                return value, reader.facts
            self._read[id(side)] = side, value, reader.facts
        return self._read[id(side)][1:]

    def forget(self) -> None:
        """After the scope has changed."""
        self._read.clear()

    def judged(self, left: Node, relation: str, right: Node, may_refute: bool = True) -> StepOutcome:
        """Unless it `may_refute`, no time is spent on an equation that is no identity. Raises only TooLarge."""
        self._may_refute = may_refute
        if relation not in (*RELATIONS, "≈"):
            return StepOutcome("undecided", reason=f"the relation {relation} is not checked")
        try:
            if right.kind == "cases":
                cases = cases_of(right, self.scope)
                found = [Judge(scope, self.letters).judged(left, relation, formula) for formula, scope in cases]
                return worst_of(found or [StepOutcome("undecided", reason="none of its cases lies in the domain")])
            if relation == "=" and names_an_action(left, right, self.scope):
                pairs = (as_values(left, action) for action in right.entries)
                return worst_of([self._in_every_instance(a, relation, b) for a, b in pairs])
            if relation == "=" and self._is_bellman_equation(left, right):
                return StepOutcome("proved", (("It is a Bellman equation of the model.",),))
            return self._in_every_instance(left, relation, right)
        except TooLarge:
            raise
        except MDPError as error:
            return undecided(error)

    def is_identity(self, left: Node, right: Node) -> bool:
        """Whether the sides are equal for all values of their symbols."""
        try:
            (a, _), (b, _) = self.read(left, {}), self.read(right, {})
            return matrices.is_scalar(a) and matrices.is_scalar(b) and are_identical(a, b)
        except MDPError:
            return False

    def _is_bellman_equation(self, left: Node, right: Node) -> bool:
        """Whether the right side is the backup of the value on the left. That needs no solving."""
        model, name = self.scope.model, whole_name(left, (), ())
        if not (model and name and name.letter in VALUE_FUNCTIONS):
            return False
        if not (VALUE_FUNCTIONS & letters_in(right) or name.labels == ["*"]):  # a closed form is quicker to compare
            return False
        backed_up, unsolved = (Judge(replace(self.scope.copy(), backups=n), self.letters) for n in (1, 0))
        try:
            instances = backed_up._instances(left, right, {}, unsolved)
            outcomes = (matrices.is_scalar(b) and are_identical(a, b) for _, (a, _), (b, _) in instances)
            return next(outcomes, False) and all(outcomes)
        except Undecided:
            return False

    def _in_every_instance(self, left: Node, relation: str, right: Node) -> StepOutcome:
        found: list[StepOutcome] = []
        for bound, (a, of_a), (b, of_b) in self._instances(left, right, {}, self):
            entries = []
            for i, (place, x, y) in enumerate(_entries(a, b, right)):
                finding = self._compared(left, relation, right, x, y, Facts().include(of_a).include(of_b), i)
                entries.append(self._placed(replace(finding, facts=(of_a, of_b)), place, bound))
            # A matrix keeps the sides of its entry that fails, which show its unknowns.
            found.append(next((x for x in entries if x.status == "wrong"), None) or worst_of(entries))
            if found[-1].status == "wrong" and all(_writes(left, name) and _writes(right, name) for name in bound):
                return worst_of(found)
        if not found:
            return StepOutcome("undecided", reason="no state of the model has the actions that it names")
        if {"wrong", "proved"} <= {finding.status for finding in found}:  # as v(s) = 10 may be said of one state
            return worst_of(found).doubted("it holds for some states or actions, and may be meant of those")
        return worst_of(found)

    def _instances(self, left: Node, right: Node, bound: Bindings, other: Judge) -> Iterator[tuple[Any, ...]]:
        """With a model, a free s or a stands for every state or action. `other` reads the right side."""
        try:
            sides = self.read(left, bound), other.read(right, bound)
        except Unbound as error:
            (name, kind), model = error.args, self.scope.model
            assert model
            if name in bound:
                raise Undecided(f"{name} stands for both a state and an action") from None
            is_first = kind == "state" and not any(member.kind == kind for member in bound.values())
            for member in model.members(kind):
                if member.position >= 0 and (not is_first or model.values.pairs(member.position)):
                    yield from self._instances(left, right, {**bound, name: member}, other)
        except Unavailable as error:
            if not any(member in error.args for member in bound.values()):
                raise Undecided("it names an action that its state does not have") from None
        else:
            yield bound, *sides

    def _placed(self, finding: StepOutcome, place: str, bound: Bindings) -> StepOutcome:
        """Say in which entry of a matrix, and for which state and action, it fails."""
        if finding.status != "wrong" or not (place or bound):
            return finding
        places, example = [place] if place else [], finding.counterexample
        for name, member in bound.items():
            assert self.scope.model
            assert example
            core = self.scope.model.values.core
            labels = core.states if member.kind == "state" else core.actions
            places.append(f"{name} = {label_text(labels, member.position)}")
            is_state = member.kind == "state" and example.state is None
            example = replace(example, state=labels[member.position]) if is_state else example
        return replace(finding, lines=((f"It fails for {', '.join(places)}.",), *finding.lines), counterexample=example)

    def _compared(
        self, left: Node, relation: str, right: Node, a: sp.Expr, b: sp.Expr, facts: Facts, entry: int
    ) -> StepOutcome:
        def value_of(side: Node) -> sp.Expr:
            return value if matrices.is_scalar(value := self.read(side, {})[0]) else value[entry]

        relation = "≈" if relation == "=" and "digits left out" in facts.marks else relation
        ranges, lines = self.scope.ranges(facts), tuple(facts.patterns)
        a, b = _with_constants(a, b, ranges) if relation == "≈" else (a, b)
        a, b = with_bounded_tail(a, b, ranges) if relation in "<>≤≥" else (a, b)
        try:
            failure = failure_of(a, "=" if relation == "≈" else relation, b, ranges, self._may_refute)
            failure = failure or failure_at_ends(a, relation, b, ranges, self.scope)
        except Undecided as error:
            return replace(undecided(error), lines=lines)
        domain = domain_of([a, b], ranges)
        if failure is None:
            counts = (("This takes ", count, " ≥ 0.") for count in facts.counts)
            return StepOutcome("proved", (*lines, *counts), domain=domain)
        has_symbols = a.free_symbols or b.free_symbols
        closeness = None if has_symbols else _closeness(_cell(left, entry), _cell(right, entry), a, b)
        if relation == "≈" and closeness in ("rounded", "truncated"):
            return StepOutcome("proved", (*lines, (f"The number is {closeness}.",)))
        if relation == "=" and closeness == "rounded":
            return StepOutcome("rounded", (*lines, ("The number is rounded; write \\approx.",)))
        if relation == "≈" and closeness == "wrong" and _is_nearly_whole(a, b, right):
            return StepOutcome("proved", (*lines, ("The number is rounded.",)))
        is_numerical = relation == "≈" and a.is_number and b.is_number
        if is_numerical and (slack := rounding_slack((left, right), value_of)):
            if sign_of_number(slack - abs(a - b)) >= 0:
                return StepOutcome("proved", (*lines, ("The sides agree to the digits of their decimals.",)))
            closeness = closeness or "wrong"
        is_exact = relation == "=" and a.is_number and b.is_number and (a - b).is_finite
        if is_exact and closeness is None and sign_of_number(rounding_slack((left, right), value_of) - abs(a - b)) >= 0:
            return StepOutcome("rounded", (*lines, ("Its decimals are rounded; write \\approx.",)))
        if relation == "≈" and not is_numerical and agree_at_points((left, right), value_of, ranges):
            return StepOutcome(
                "tested", (*lines, ("At a few points, the sides agree to the digits of their decimals.",))
            )
        if relation == "≈" and closeness is None:
            return StepOutcome("undecided", lines, "≈ is judged only between a number and its printed digits")
        has_powers = any(x.kind == "SUP" for side in (left, right) for x in side.walk())  # 0.99ⁿ is exact
        if (
            is_numerical
            and not has_powers
            and sign_of_number(rounding_slack((left, right), value_of, 2) - abs(a - b)) >= 0
        ):
            return StepOutcome("undecided", lines, "it holds only if its short decimals are rounded")
        shown = (*lines, *failing_step(a, relation, b, failure, ranges))
        if relation == "=" and closeness == "truncated":
            shown += (("The number is truncated; write \\approx.",),)
        shown += (CUT_EXPONENT,) * ("cut exponent" in facts.marks)
        wrong = StepOutcome("wrong", shown, counterexample=counterexample_of(failure), domain=domain, sides=(a, b))
        finding = replace(wrong, lines=lines)
        if {a, b}.isdisjoint((sp.oo, -sp.oo)):
            names = open_quantities(a, relation, b, self.scope, facts)
            # α = 1 and λ = 0 lie at the ends of their usual ranges, and are no contradictions.
            is_at_an_end = any(x != GAMMA and x.name in USUAL_RANGES for x in (a - b).free_symbols)
            if names and (is_at_an_end or not is_proved(a, _OPPOSITES[relation], b, ranges)):
                reason = f"it does not hold for all values of {names}, and the text does not say which are meant"
                return replace(finding.doubted(""), reason=reason, is_open=True, as_read=wrong)
        if facts.doubts:
            return replace(finding.doubted(next(iter(facts.doubts))), as_read=wrong)
        if relation not in "=≈" and (letter := count_that_excuses(a, relation, b, ranges)):
            return finding.doubted(f"{letter} may be meant as a positive integer")
        return wrong


def _with_constants(a: sp.Expr, b: sp.Expr, ranges: Ranges) -> tuple[sp.Expr, sp.Expr]:
    """In π ≈ 3.14, the letter is no policy."""
    constants = {sp.Symbol("pi"): sp.pi} if "pi" not in ranges.known else {}
    sides = a.xreplace(constants), b.xreplace(constants)
    return sides if all(side.is_number for side in sides) else (a, b)


def _cell(side: Node, entry: int) -> Node:
    """That entry of a side that is a written-out matrix, or else the side."""
    inside = side.parts[0] if side.kind == "bracket" else side
    cells = [cell for row in inside.parts for cell in row.parts] if inside.kind == "matrix" else inside.entries
    return cells[entry] if cells[1:] else side


def _closeness(left: Node, right: Node, a: sp.Expr, b: sp.Expr) -> str | None:
    """How well a side that is a printed number shows the other."""
    if not (a.is_number and b.is_number and a.is_finite and b.is_finite):
        return None
    statuses = [printed.status(truth) for side, truth in ((right, a), (left, b)) if (printed := printed_in(side))]
    if statuses[1:] == ["truncated"] and not left.spelled().endswith("⋯"):  # 0.1 ≈ 0.19 cuts nothing off
        statuses.pop()
    return min(statuses, key=("exact", "rounded", "truncated", "wrong").index, default=None)


def _is_nearly_whole(truth: sp.Expr, claim: sp.Expr, right: Node) -> bool:
    """A lone digit does not say how precise it is. It is taken to have one decimal, as in 0.9¹⁰⁰ ≈ 0."""
    return right.text.isdecimal() and len(right.text) == 1 and sign_of_number(20 * abs(truth - claim) - 1) <= 0


def _entries(a: Any, b: Any, right: Node) -> list[tuple[str, sp.Expr, sp.Expr]]:
    if matrices.is_scalar(a) and matrices.is_scalar(b):
        return [("", a, b)]
    if matrices.is_scalar(a) or matrices.is_scalar(b) or a.shape != b.shape:
        raise Unreadable("the sides are not matrices of one size", right.at)
    places = [(i, j) for i in range(a.rows) for j in range(a.cols)]
    return [(f"row {i + 1}" + f", column {j + 1}" * (a.cols > 1), a[i, j], b[i, j]) for i, j in places]


def _writes(side: Node, variable: str) -> bool:
    return any(is_letter(part) and part.spelled() == variable for part in side.walk())


def _doubt_stray_names(reader: Reader, side: Node, value: Any) -> None:
    free = reader.facts.free
    leaves = leaves_of(value) if matrices.is_scalar(value) else set()
    for part in side.walk():
        if (
            part.kind == "NAME"
            and sp.Symbol(part.text) in leaves
            and part.text not in reader
            and kind_of(part) in ("matrix", "vector")
        ):
            reader.doubt(f"{part.text} may be a {kind_of(part)}")
        if part.kind == "NAME" and kind_of(part) == "operator" and not matrices.is_scalar(value):
            reader.doubt(f"{part.text} may be an operator")
    signs = (
        part.script("SUB") for part in side.walk() if part.base.kind == "OPERATOR" and part.base.text in ("sum", "lim")
    )
    for below in filter(None, signs):
        if (index := below.entries[0].spelled()) in free:
            reader.doubt(f"{index} is used outside its sum or limit, which reaches only to the next + or -")
