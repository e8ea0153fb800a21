"""Expectations and variances, each as weighted sums over what its subscript draws, around a mean over paths."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import get_args

from mdpsym.algebra.expressions.symbols import GREEK
from mdpsym.derivations.general.formulas.draws import first_of_a_stretch, is_a_stretch, subscript_of, weight_of
from mdpsym.derivations.general.mdps.arithmetic import (
    ZERO,
    Value,
    is_zero,
)
from mdpsym.derivations.general.mdps.paths import Formula, Point, Role, Slot, mean
from mdpsym.derivations.general.names.notation import (
    Clause,
    Variable,
    clauses_of,
    is_index,
    state_beside,
)
from mdpsym.derivations.general.names.policies import PI, implied_policy, policy_of
from mdpsym.derivations.general.names.probabilities import Condition, conditions_of, visits_of
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.terms import Term, number
from mdpsym.derivations.general.names.translation import Frame, Translation
from mdpsym.derivations.kinds import letter_of, letters_of
from mdpsym.derivations.letters import ACTIONS, CONTROLS, HORIZONS, STATES
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.reach import renamed


def expectation(translation: Translation, sign: Node, inside: Node, is_variance: bool = False) -> Term:
    """`sign` is the E or Var with its scripts, and `inside` the body with its conditions."""
    translation.uses("mean")
    body = inside.entries[0]
    if numbers := translation.outline.averaged & letters_of([body]) - HORIZONS - {"tau", *translation.names.counters}:
        raise Unreadable(f"it is not known how {GREEK.get(min(numbers), min(numbers))} is drawn", body.at)
    is_joint = inside.separators[:1] == [","] and "|" in inside.separators  # E[X, A | B] is no mean given A
    if is_joint or inside.separators[:1] not in ([], ["|"], ["‖"], [","]):
        raise Unreadable(f"unexpected {inside.separators[0]!r}", inside.parts[1].at)
    halves = clauses_of(inside._replace(parts=inside.parts[2:])) if inside.separators else ()
    rest = [clause for half in halves for clause in half]
    drawn, stated, label = subscript_of(translation, sign, body)
    body = body if drawn or stated or rest else _with_actions_placed(translation, body)
    given, named = conditions_of(translation, [*stated, *rest])
    if any(x.variable.key == "s" for x in given) and "(S)" in body.spelled() and "S'" not in body.spelled():
        translation.doubt("S may be the next state")
    counters = {below.entries[0].text for x in body.walk() if _counts_time(x) and (below := x.script("SUB"))}
    if clashing := counters & {x.variable.base.text for x in given if x.variable.base}:
        translation.doubt(f"{min(clashing)} both counts the terms and is the time of the condition")
    anchor = _anchor(translation, given, [*stated, *rest])
    outer_frame = translation.names.frame
    with translation.inner_names() as names:
        for x in drawn:
            names.known.pop(x.variable.key, None)
            names.bound.pop(x.variable.key, None)
            names.inherited -= {x.variable.key}
        policy, sums, beside = named or label, [], list[Variable]()
        for x in sorted(drawn, key=lambda x: (x.variable.level, x.variable.role != "state")):
            is_spelled_out = x.source and x.source.kind == "product" and "_" not in x.source.factors[-1].spelled()
            if x.variable.role != "reward" and (not given or is_spelled_out):
                weight, sources = weight_of(translation, x, policy, body)
                outer = {x.key: x._replace() for x in sources if outer_frame and not translation.is_known(x)}
                names.known, names.inherited = names.known | outer, names.inherited.union(outer)
                sums.append((x.variable, translation.bind(x.variable), weight))
                beside += [source for source in sources if source.is_timed and not outer_frame]
        summed = [variable for variable, _, _ in sums]
        is_compared = any("=" in part.separators and part.entries[1].text == "s" for part in body.walk())  # 𝟙(S_t = s)
        implied = [] if is_compared or any(x.variable.role == "state" for x in given) else _implied(translation, summed)
        # What a weight depends on is the same in the body, as S_t is in E_{A_t ∼ b}[ρ_t].
        fixed = {x.key: x for x in (*beside, *summed, *implied)}.values()
        given += [Condition(x, translation.slot(x), translation.read(x)) for x in fixed]
        names.known = {k: x for k, x in names.known.items() if not x.is_timed or x in [y.variable for y in given]}
        names.frame = frame = Frame()
        value = number(translation.term(body), body.at)
        names.frame = outer_frame
        if not (frame.is_random or sums) and letters_of([body]):
            translation.takes_for_granted(f"{body.written()} is not random")
        follow = _path_mean(translation, given, policy, anchor, body) if frame.is_random else None
        if outer_frame and (opening := _first_drawn(sign)):
            outer_frame.is_random, follow = True, _mean_of_the_rest(translation, opening, given, policy)

    def moment(formula: Formula) -> Formula:
        total = partial(follow, formula) if follow else formula
        for variable, assign, weight in reversed(sums):
            total = _weighted(variable, assign, weight, total)
        return total

    first = moment(value)
    if not is_variance:
        return Term("number", first)
    second = moment(lambda point: (x := value(point)) * x)
    return Term("number", lambda point: second(point) - (x := first(point)) * x)


def _with_actions_placed(translation: Translation, body: Node) -> Node:
    """In E[q(s′, A)], with no conditions, the action may be the one that is taken in s′."""
    state = state_beside(Node("NAME", "A", body.at), [body])
    if not (state and state.scripts) or "A" in translation.names.bound:
        return body
    placed = Option(True, f"A is the action in {state.written()}")
    if not translation.choose("where A is taken", Option(False), placed):
        return body
    later = renamed(state, "A")
    return body.replaced(lambda node: later if node.spelled() == "A" else node if node.scripts else None)


def _anchor(translation: Translation, given: list[Condition], clauses: list[Clause]) -> Callable[[Point], int] | None:
    """Given S_k = s, the s′ of the body is S_{k+1}."""
    state = next((x for x in given if x.variable.role == "state" and x.variable.is_timed), None)
    clause = next((x for x in clauses if state and translation.variable(x.entries[0]) == state.variable), None)
    if not (state and clause):
        return None
    other = translation.variable(clause.entries[-1])
    level = other.level if other and not other.is_timed else 0
    return lambda point: state.slot(point)[1] - level


def _implied(translation: Translation, summed: list[Variable]) -> list[Variable]:
    """What is fixed outside an expectation, and written in lower case, is given in it."""
    names = translation.names
    inherited = translation.outline.visible if names.is_in_definition else {}
    known = [x for key, x in names.known.items() if x is not inherited.get(key) and translation.is_known(x)]
    known = [x for x in known if x.role != "reward" and x.letter in STATES | ACTIONS | CONTROLS and x not in summed]
    later = [x for x in known if x.base or not x.is_timed]  # the s_0 of J = v(s_0) may have nothing to do with it
    if later != known and translation.choose("whether a mean is given the start", Option(False), Option(True)):
        known = later
    states = {x.key for x in (*known, *summed) if x.role == "state"}
    return [x for x in known if translation.partner(x, "state").key in states]


def _path_mean(
    translation: Translation,
    given: list[Condition],
    policy: Formula | None,
    anchor: Callable[[Point], int] | None,
    body: Node,
) -> Callable[[Formula, Point], Value]:
    translation.uses("mdp", "values")
    followed, visits = policy or implied_policy(translation), None
    if not any(x.variable.role == "state" for x in given):
        translation.uses("start")
        is_one_step = not any(_counts_time(part) or letter_of(part) == "tau" for part in body.walk())
        note = "the state is drawn from the policy's visits"
        is_off_policy = not policy and len(translation.outline.policies) > 1
        target = Option("π", "the state is drawn from the visits of π") if is_off_policy else None
        own = Option("own", note, is_usual=translation.outline.has_gradient)
        if is_one_step and (law := translation.choose("where a mean begins", Option(""), own, target)):
            visits = visits_of(translation, followed if law == "own" else policy_of(translation, PI))

    remembers = Option(True, "an inner mean is given the path so far")
    is_inner = translation.names.frame and _looks_back(translation, body, given)
    has_past = is_inner and translation.choose("the past", Option(False), remembers)

    is_next = [x.variable.key for x in given] == ["s'"] and any(map(_counts_time, body.walk()))
    if is_next and translation.choose("the clock", Option(False), Option(True, "the time starts afresh at s′")):
        anchor = _before_the_start

    def follow(formula: Formula, point: Point) -> Value:
        inner = point.copy()
        inner.now = anchor(point) if anchor else point.now
        known = {x.slot(inner): x.value(point) for x in given}
        past = range(point.path.first, min(time for _, time in known)) if has_past else ()
        known |= {(role, time): point.at(role, time) for time in past for role in get_args(Role)}
        return mean(inner, formula, followed(point), known, visits and visits(point))

    return follow


def _first_drawn(sign: Node) -> list[Variable]:
    nodes = [x.entries[0] for x in clauses_of(below)[0]] if (below := sign.script("SUB")) else []
    has_dots = any(x.kind == "DOTS" for node in nodes for x in node.factors)
    return first_of_a_stretch(nodes) if has_dots or any(map(is_a_stretch, nodes)) else []


def _mean_of_the_rest(
    translation: Translation, first: list[Variable], given: list[Condition], policy: Formula | None
) -> Callable[[Formula, Point], Value]:
    """Given all that comes before the `first` entries, which an outer mean has drawn."""
    followed, slots = policy or implied_policy(translation), list(map(translation.slot, first))

    def follow(formula: Formula, point: Point) -> Value:
        time, is_action = min((time, role == "action") for role, time in (slot(point) for slot in slots))
        past: list[Slot] = [(role, k) for k in range(point.path.first, time) for role in get_args(Role)]
        past = [*past, ("state", time)] if is_action else past[:-1]  # a reward is drawn with the next state
        known = {slot: point.at(*slot) for slot in past} | {x.slot(point): x.value(point) for x in given}
        return mean(point.copy(), formula, followed(point), known)

    return follow


def _before_the_start(point: Point) -> int:
    return point.draw.origin - 1


def _looks_back(translation: Translation, body: Node, given: list[Condition]) -> bool:
    levels = [x.level for part in body.walk() if part.scripts and (x := translation.variable(part)) and x.is_timed]
    return bool(given and levels) and min(levels) <= min(x.variable.level for x in given)


def _counts_time(node: Node) -> bool:
    below = node.script("SUB") if node.base.text in ("sum", "prod") else None
    return below is not None and is_index(below.entries[0])


def _weighted(variable: Variable, assign: Callable[[Point, Value], None], weight: Formula, body: Formula) -> Formula:
    def total(point: Point) -> Value:
        inner, value = point.copy(), ZERO
        point.draw.spend(count := point.draw.mdp.shape[variable.role == "action"])
        for member in range(count):
            assign(inner, member)
            if not is_zero(chance := weight(inner)):
                value = body(inner) * chance + value
        return value

    return total
