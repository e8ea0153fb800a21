"""Probabilities of actions, transitions and paths, and distributions over the states."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mdpsym.algebra.expressions.symbols import GREEK
from mdpsym.derivations.general.mdps.arithmetic import (
    ONE,
    ZERO,
    Undefined,
    Value,
    identity,
    matrix_power,
    whole,
)
from mdpsym.derivations.general.mdps.paths import Formula, Point, Slot, mean
from mdpsym.derivations.general.mdps.random_mdps import Visits
from mdpsym.derivations.general.names.notation import (
    Clause,
    Name,
    Variable,
    clauses_of,
    is_parameter,
    is_policy,
    name_of,
)
from mdpsym.derivations.general.names.policies import PI, behaviour_in, implied_policy, policy_in, policy_of
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.terms import Term
from mdpsym.derivations.general.names.translation import Translation
from mdpsym.derivations.general.names.unknowns import at_arguments
from mdpsym.derivations.kinds import letter_of
from mdpsym.derivations.letters import (
    ACTIONS,
    CONTROLS,
    DYNAMICS,
    HISTORIES,
    HORIZONS,
    KERNELS,
    PATH_LAWS,
    POLICIES,
    PROBABILITIES,
    SAMPLES,
    STARTS,
    STATES,
    TIMES,
    TRANSITIONS,
    VISITS,
)
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.reach import renamed
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.vocabulary import BOLD_MARK

_KINDS_OF_VISITS: list[Option[Visits]] = [
    Option("discounted"),
    Option("counts", "the states are weighted by their discounted visits, which need not sum to 1"),
    Option("stationary", "the states are weighted by the stationary distribution"),
]


class Condition(NamedTuple):
    """The entry of the path at `slot` has this `value`."""

    variable: Variable
    slot: Callable[[Point], Slot]
    value: Formula


def policy_term(translation: Translation, name: Name, roles: tuple[str, ...]) -> Term | None:
    is_policy_of_a_state = name.letter == "pi" or name.head.spelled() in translation.names.policies
    if name.letter in ("pi", "mu") and roles == ("state",) and translation.outline.has_action_gradient:
        chosen = policy_of(translation, name.head, name.parameter)
        return at_arguments(translation, Term("vector", lambda point: chosen(point).table[:, 1]), name)
    if is_policy_of_a_state and roles == ("action",) and not name.indices:  # as in a bandit problem
        name, roles = replace(name, given=[Clause((Node("NAME", "s", name.at),), ())]), ("action", "state")
    if name.letter not in POLICIES or sorted(roles) != ["action", "state"]:
        if name.letter == "pi" and roles != ("path",):
            raise Unreadable(f"{name.written} is a policy, and stands where a number must", name.at)
        return None
    if name.letter != "pi" and not name.given and name.letter == "mu":
        return None
    if name.given and roles[0] == "state":
        raise Unreadable(f"{name.written} has the state before the bar", name.at)
    translation.uses("choice")
    policy = policy_of(translation, name.head, name.parameter)
    return at_arguments(translation, Term("table", lambda point: policy(point).table), name)


def probability_term(translation: Translation, name: Name, roles: tuple[str, ...]) -> Term | None:
    if roles[:1] == ("path",) and name.letter in PATH_LAWS:
        return _path_probability(translation, name)
    if name.arguments and name.arguments[0].signs == ("→",) and name.letter in PROBABILITIES | VISITS:
        return _steps_between(translation, name)
    is_kernel = roles == (("state", "state", "action") if name.given else ("state", "action", "state"))
    is_kernel |= bool(name.policy) and not (roles or name.is_applied or name.indices)  # as the matrix M_π is
    if is_kernel and name.letter in KERNELS and not name.parameter:
        translation.choose("the transitions' letter", Option(True, f"{name.head.written()} gives the transitions"))
        translation.doubt(f"{name.written} may be something else than the transitions")
        name = replace(name, letter="P")
    if name.letter not in TRANSITIONS or name.mark or name.tags not in ([], ["*"]):
        return None
    if BOLD_MARK in name.head.base.text and not name.is_applied:
        roles = () if roles == ("state", "state") else roles  # the subscripts only show what its entries are
    if name.indices and (roles or name.letter != "P"):
        if not (name.given and len(name.indices) == 1 and name.indices[0].text in TIMES):
            raise Unreadable(f"{name.written} has an index that is not understood", name.at)
        translation.doubt(f"{name.written} may change with its index")
    if any(clause.entries[0].kind == "DOTS" for clause in name.arguments):
        if path := _rest_of_the_path(translation, name) or _written_path(translation, name):
            return path
        translation.doubt(f"it is not clear where the path of {name.written} ends")
    if name.letter != "T" and (row := _next_states(translation, name, roles)):
        return row
    if roles:
        is_joint = any(clause.signs for clause in name.arguments[:2])
        if name.is_applied and len(name.arguments) == 3 and not (name.given or is_joint) and roles[2] == "state":
            name.arguments, name.given = name.arguments[2:], name.arguments[:2]  # as in P_{sa}(s′)
        return _probability(translation, name)
    if name.letter == "T" and translation.outline.has_transitions_t:
        translation.takes_for_granted("T is the transition matrix")
        name = replace(name, letter="P")
    is_matrix = name.letter == "P" or (name.policy and (name.letter == "p" or BOLD_MARK in name.head.base.text))
    if not is_matrix or name.indices:
        return None
    translation.uses("mdp", "values", "matrix")
    own = policy_in(translation, name)
    if translation.is_over_pairs and own:
        return Term("pair matrix", lambda point: own(point).pair_transitions)
    if translation.is_over_pairs:
        return Term("kernel", lambda point: point.draw.mdp.transitions.reshape(-1, point.draw.mdp.shape[0]))
    policy = own or implied_policy(translation)
    return Term("matrix", lambda point: policy(point).transitions)


def _next_states(translation: Translation, name: Name, roles: tuple[str, ...]) -> Term | None:
    """P(·|s, a), or P_a(s), as the vector of the next state's probabilities."""
    has_slot = [clause.entries[0].text for clause in name.arguments] == ["·"]
    clauses, roles = (name.given, roles[1:]) if has_slot else (name.arguments, roles)
    if sorted(roles) != ["action", "state"] or (name.given and not has_slot) or any(x.signs for x in clauses):
        return None
    if not has_slot and name.letter != "P":
        return None
    translation.uses("mdp", "values", "matrix")
    state, action = translation.members([clause.entries[0] for clause in clauses])[:: 1 if roles[0] == "state" else -1]
    return Term("vector", lambda point: point.draw.mdp.transitions[state(point), action(point)])


def _probability(translation: Translation, name: Name) -> Term:
    """Of p(s′, r|s, a), Pr(S_{t+2} = x|S_t = s), T(s, a, s′) and the like."""
    translation.uses("mdp", "values")
    if any(letter_of(clause.entries[0]) in HISTORIES for clause in name.arguments):
        raise Unreadable(f"it is not known what the outcome of {name.written} consists of", name.at)
    events, picking = conditions_of(translation, name.arguments)
    given, named = conditions_of(translation, name.given)
    policy = named or picking or policy_in(translation, name)
    states = [x for x in events if x.variable.role == "state"]
    if not given and len(states) == 2 and not any(clause.signs for clause in name.arguments):
        is_in_order = translation.context.starts_transitions and len(name.arguments) == 2
        is_named = name.is_applied and not is_in_order
        target = max(reversed(states), key=lambda x: x.variable.level) if is_named else states[1]
        is_reversed = states[0].variable.level > states[1].variable.level
        if is_reversed and translation.context.is_document and not translation.context.starts_transitions:
            translation.doubt(f"{name.written} may have the next state first")
        if name.letter == "p" and {x.variable.key for x in events} <= set("xyz") and translation.context.is_document:
            raise Unreadable(f"{name.written} may be a joint distribution", name.at)
        outcomes = [x for x in events if x is target or x.variable.role == "reward"]
        events, given = outcomes, [x for x in events if x not in outcomes]
    elif len(given) == 1 and given[0].variable.role == "state" and not name.is_applied:
        raise Unreadable(f"{name.written} is not understood", name.at)
    if not events or not (given or all(x.variable.is_timed for x in events)):
        raise Unreadable(f"{name.written} has no standard meaning", name.at)
    events, given = _placed(events, given, name)
    translation.uses("chance")
    needs_policy = len(events) > 2 or {x.variable.role for x in given} != {"state", "action"} or len(given) > 2
    return chance_of(
        translation, events, given, policy or (implied_policy(translation) if needs_policy else _any_policy)
    )


def _any_policy(point: Point) -> Value:
    return point.draw.mdp.policy("π")


def _placed(events: list[Condition], given: list[Condition], name: Name) -> tuple[list[Condition], list[Condition]]:
    """Without times, the given state comes first, whatever the letters are, and any other state comes next."""
    if all(x.variable.is_timed for x in (*events, *given)):
        return events, given
    states = sorted((x for x in given if x.variable.role == "state"), key=lambda x: x.variable.level)
    if not 1 <= len(states) <= 2 or sum(x.variable.role == "state" for x in events) + len(states) > 2:
        raise Unreadable(f"it is not clear when the states of {name.written} occur", name.at)

    def placed(condition: Condition, is_event: bool) -> Condition:
        role, level = condition.variable.role, condition.variable.level
        is_next = condition is not states[0] if role == "state" else role == "action" and is_event and level > 0
        is_next &= role == "state" or len(states) == 2 or any(x.variable.role == "state" for x in events)
        return condition._replace(slot=lambda _: (role, int(is_next)))

    if sum(x.variable.role == "action" for x in events) > 1 and not any(x.variable.level for x in events):
        raise Unreadable(f"it is not clear when the actions of {name.written} are taken", name.at)
    return [placed(x, True) for x in events], [placed(x, False) for x in given]


def chance_of(
    translation: Translation, events: Sequence[Condition], given: Sequence[Condition], policy: Formula
) -> Term:
    chances = translation.context.chances
    for event in events:
        translation.asks_about(event.variable)

    def chance(point: Point) -> Value:
        followed = policy(point)
        asked = tuple([(x.slot(point), x.value(point)) for x in events])
        known = tuple([(x.slot(point), x.value(point)) for x in given])
        if (found := chances.get(key := (followed, asked, known, point.draw.origin))) is None:
            found = chances[key] = mean(point, partial(_indicator, asked), followed, dict(known))
        return found

    return Term("number", chance)


def _indicator(events: Sequence[tuple[Slot, Value]], point: Point) -> Value:
    return ONE if all(point.at(*slot) == x for slot, x in events) else ZERO


def conditions_of(translation: Translation, clauses: Sequence[Clause]) -> tuple[list[Condition], Formula | None]:
    """Return what the clauses say of the path, and the policy if one of them names it."""
    conditions, policy = list[Condition](), None
    has_dots = any(clause.entries[0].kind == "DOTS" for clause in clauses)
    for clause in clauses:
        first, source = clause.entries[0], clause.entries[-1].factors[0]
        if has_dots and (variable := translation.variable(first)) and variable.is_timed and not variable.base:
            continue  # in S_0, …, S_t the last few stand for the whole history
        if first.kind == "DOTS" and (last := _latest_state(translation, clauses)):
            conditions.append(Condition(x := last.other("state", -1), translation.slot(x), translation.read(x)))
            continue
        if (is_policy(source) or is_parameter(source)) and ("∼" in clause.signs or not clause.signs):
            policy = policy_of(translation, source)
        elif clause.signs == ("∼",) and _is_drawn_as_usual(translation, clause):
            continue
        elif letter_of(first) in HISTORIES and (below := first.script("SUB")):
            now = translation.variable(renamed(first, "s"))
            if not now:
                raise Unreadable("a history must have a time", below.at)
            past = [now.other("state", -1), now.other("action", -1), now]  # enough to show what is not Markov
            conditions += [Condition(x, translation.slot(x), translation.read(x)) for x in past]
        elif first.kind != "DOTS":
            conditions.append(_condition(translation, clause))
    return conditions, policy


def _is_drawn_as_usual(translation: Translation, clause: Clause) -> bool:
    """As s_{t+1} ∼ P(·|s_t, a_t) and s_0 ∼ ρ are, which is so on every path."""
    variable, source = translation.variable(clause.entries[0]), clause.entries[1]
    head, *rest = source.factors
    if not variable or variable.role != "state" or any(x.kind != "bracket" for x in rest):
        return False
    if variable.is_timed and not (variable.base or variable.level):
        translation.reads_as("the start", head.written())
        return letter_of(head) in STARTS and "|" not in source.spelled()
    before, after = clauses_of(rest[0].parts[0]) if rest else ([], [])
    now = ("", f"_{variable.base.spelled()}") if variable.base else ("",)
    causes = (x.entries[0].spelled() for x in after or before)
    are_usual = all(x[0] in STATES | ACTIONS | CONTROLS and x[1:] in now for x in causes)
    return is_the_model(translation, head) and variable.level == 1 and are_usual


def is_the_model(translation: Translation, law: Node) -> bool:
    """Whether it is the MDP's own transitions. Raises Unreadable if it is other ones, as P̂ is."""
    if letter_of(law) not in DYNAMICS:
        return False
    name = name_of(law)
    if name.mark:
        raise Unreadable(f"it is not known what transitions {law.written()} gives", law.at)
    if name.tags:
        translation.reads_as("the model", law.written())
    return True


def _condition(translation: Translation, clause: Clause) -> Condition:
    variable = translation.variable(clause.entries[0])
    if not variable or clause.signs not in ((), ("=",)):
        raise Unreadable("a condition is read only as a state, an action or a reward", clause.entries[0].at)
    if clause.signs and variable.letter[1:]:
        raise Unreadable(f"it is not known when {clause.entries[0].written()} occurs", clause.entries[0].at)
    if clause.signs and variable.role != "reward":
        given = translation.variable(clause.entries[1])
        if given and given.role != variable.role:
            raise Unreadable(f"{clause.entries[1].written()} is no {variable.role}", clause.entries[1].at)
    return Condition(variable, translation.slot(variable), translation.members(clause.entries[-1:])[0])


def _latest_state(translation: Translation, clauses: Sequence[Clause]) -> Variable | None:
    variables = (translation.variable(clause.entries[0]) for clause in clauses)
    return max((x for x in variables if x and x.role == "state" and x.base), key=lambda x: x.level, default=None)


def _path_probability(translation: Translation, name: Name) -> Term:
    """P(τ|π): of the path itself, from its start to its end."""
    translation.uses("mdp", "values", "ends", "start", "whole paths")
    translation.uses_chance()
    is_policy_itself = name.letter in ("pi", "mu") and not name.parameter
    own = policy_of(translation, Node("NAME", name.letter + name.mark, name.at)) if is_policy_itself else None
    own = own or behaviour_in(translation, name.head)
    policy = own or policy_in(translation, name) or implied_policy(translation)

    is_started = [clause.entries[0].spelled() for clause in name.given] in (["s_0"], ["s_1"], ["S_0"])
    below = name.arguments[0].entries[0].script("SUB")
    if len(name.arguments) > 1 or (name.given and not is_started) or (below and below.text not in SAMPLES):
        raise Unreadable(f"{name.written} is not the probability of a whole path", name.at)
    if is_started:
        translation.doubt(f"{name.written} is about the paths from one state")

    def chance(point: Point) -> Value:
        path, followed = point.path, policy(point)
        value: Value = ONE if is_started else followed.mdp.start[path.states[0]]
        for i in range(path.end - path.first):
            s, a = path.states[i], path.actions[i]
            value = followed.table[s, a] * followed.mdp.transitions[s, a, path.states[i + 1]] * value
        return value

    return Term("number", chance)


def _written_path(translation: Translation, name: Name) -> Term | None:
    """p_θ(s_1, a_1, …, s_T, a_T)."""
    first, second, last = (translation.variable(name.arguments[i % len(name.arguments)].entries[0]) for i in (0, 1, -1))
    if not (first and second and last and last.base) or any(x.signs for x in name.arguments):
        return None
    is_from_the_start = first.key in ("state +0", "state +1") and second.key == first.other("action").key
    if not is_from_the_start or last.base.text not in HORIZONS:
        return None
    translation.slot(first)  # which says when the path begins
    return _path_probability(translation, name.of_the_path())


def _rest_of_the_path(translation: Translation, name: Name) -> Term | None:
    """Pr{A_t, S_{t+1}, …, S_T | S_t, A_{t:T-1} ∼ π}."""
    ends = [*name.given[:1], name.arguments[0], name.arguments[-1]]
    variables = [x for clause in ends if not clause.signs and (x := translation.variable(clause.entries[0])) and x.base]
    if [x.role for x in variables] != ["state", "action", "state"] or variables[0].other("action").key != variables[
        1
    ].key:
        return None
    others, named = conditions_of(translation, name.given[1:])
    if others:
        return None
    translation.uses("mdp", "values", "ends")
    translation.uses_chance()
    policy, first, last = named or implied_policy(translation), *map(translation.slot, variables[::2])
    translation.read(variables[0])

    def chance(point: Point) -> Value:
        value, followed = ONE, policy(point)
        for time in range(first(point)[1], last(point)[1]):
            s, a, target = point.at("state", time), point.at("action", time), point.at("state", time + 1)
            value = followed.table[s, a] * followed.mdp.transitions[s, a, target] * value
        return value

    return Term("number", chance)


def _steps_between(translation: Translation, name: Name) -> Term:
    """Pr(s → x, k, π) or P^k(s → x)."""
    translation.uses("mdp", "values")
    route, *rest = name.arguments
    counts = [*(x.entries[-1] for x in rest), *(x.parts[0] for x in name.scripts), *name.indices] or [formula_of("1")]
    if len(counts) != 1 or translation.roles(route.entries) != ("state", "state"):
        raise Unreadable(f"the arguments of {name.written} are not understood", name.at)
    name.scripts = []  # the k of P^k(s → x) is no power of a number
    (first, last), steps = translation.members(route.entries), translation.number(counts[0])
    policy = policy_in(translation, name) or implied_policy(translation)

    def chance(point: Point) -> Value:
        followed, count = policy(point), whole(steps(point))
        if count < 0:
            raise Undefined
        if last(point) == followed.mdp.terminal:  # books count no visits to the end
            return ZERO
        point.draw.spend(count)
        powers = followed.memo.setdefault("powers", [identity(len(followed.table))])
        while len(powers) <= count:
            powers.append(powers[-1] @ followed.transitions)
        return powers[count][first(point), last(point)]

    return Term("number", chance)


def distribution_term(translation: Translation, name: Name, roles: tuple[str, ...]) -> Term | None:
    """The start's distribution, a policy's visits, or any distribution at all."""
    if any("→" in clause.signs for clause in name.arguments):
        return None
    is_plain = not (name.mark or name.policy or name.parameter)
    firsts = [["0"]] if translation.outline.has_time_zero else [["0"], ["1"]]
    is_first = [index.spelled() for index in name.indices] in firsts or bool({"init", "start"} & set(name.tags))
    variable = translation.variable(name.arguments[-1].entries[0]) if name.arguments else None
    if variable and variable.is_timed and not (variable.base or name.indices):
        is_first |= variable.level <= (0 if translation.outline.has_time_zero else 1)
    if name.letter in STARTS and roles == ("state",) and is_first and (is_plain or name.letter in PROBABILITIES):
        translation.reads_as("the start", name.head.written())
        translation.uses("mdp", "values", "start")
        return at_arguments(translation, Term("vector", lambda point: point.draw.mdp.start), name)
    if name.letter in PROBABILITIES and roles == ("state",) and name.policy and len(name.indices) == 1:  # P_t^π(s)
        marginal = _marginal(translation, policy_of(translation, name.policy), translation.number(name.indices[0]))
        return at_arguments(translation, Term("vector", marginal), name)
    if name.letter in ("p", "P", "q", "Q") and roles == ("state",) and variable and not variable.is_timed:
        return _any_distribution(translation, name)
    if name.letter not in VISITS or name.mark or not (roles or name.policy) or set(name.tags) - {"*", "∞"}:
        return None
    counted = name.arguments[-1 - (roles[len(name.arguments) - 1 :][:1] == ("action",)) :] if name.is_applied else []
    others = [x.entries[0] for x in (*name.arguments, *name.given) if x not in counted]
    if translation.roles(others) not in ((), ("state",)) or set(roles) - {"state", "action"}:
        return None
    if is_plain and roles == ("state",) and name.letter != "eta":
        note = f"{GREEK.get(name.letter, name.letter)} is the distribution of the first state"
        if translation.choose(f"what {name.letter} is", Option(False), Option(True, note)):
            translation.uses("mdp", "values", "start")
            return at_arguments(translation, Term("vector", lambda point: point.draw.mdp.start), name)
    are_counts = name.letter == "eta" and "mu" in translation.outline.letters  # and μ is their shares
    if not are_counts:
        translation.reads_as("the visits", GREEK.get(name.letter, name.letter))
    policy = policy_in(translation, name) or policy_of(translation, PI)
    if name.indices:
        visits = _marginal(translation, policy, translation.number(name.indices[0]))
    else:
        visits = visits_of(translation, policy, translation.members(others)[0] if others else None, are_counts)
    array = Term("vector", visits)
    if len(counted) == 2:
        array = Term("table", lambda point: policy(point).table * visits(point)[:, None])
    return at_arguments(translation, array, Name(name.head, name.letter, "", name.written, arguments=counted))


def _marginal(translation: Translation, policy: Formula, time: Formula) -> Formula:
    """Return the distribution of the state at that time."""
    translation.uses("mdp", "values", "start")

    def marginal(point: Point) -> Value:
        return point.draw.mdp.start @ matrix_power(policy(point).transitions, whole(time(point)) - point.draw.origin)

    return marginal


def visits_of(
    translation: Translation, policy: Formula, start: Formula | None = None, are_counts: bool = False
) -> Formula:
    """The d^π of a text that does not define it."""
    translation.uses("mdp", "values", "start")
    kind: Visits = "counts" if are_counts else translation.choose("the visits", *_KINDS_OF_VISITS)
    if kind == "stationary":
        translation.uses("stationary")
    from_here = Option(True, "the visits are counted from s")
    state = translation.outline.visible.get("s") if "s" not in translation.names.bound else None
    if state and not start and translation.choose("where the visits begin", Option(False), from_here):
        start = translation.read(state)
    return lambda point: policy(point).visits(kind, start and start(point))


def _any_distribution(translation: Translation, name: Name) -> Term:
    scripts = [
        *name.head.scripts,
        *(name.parameter.scripts if name.parameter else ()),
    ]  # p(x|θ) is p(x), unlike p(x|θ′)
    label = name.letter.lower() + name.head.base.spelled()[1:] + "".join(x.spelled() for x in scripts)
    translation.uses("mdp")
    translation.usage.unknown.add(name.letter)

    def row(point: Point) -> Value:
        drawn = point.draw.mdp.distribution(label)
        return (drawn if point.wrt is None else drawn.perturbed(point.draw.number)).table[0]

    translation.usage.shown[name.head.spelled()] = row
    return at_arguments(translation, Term("vector", row), name)
