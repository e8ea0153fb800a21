"""Names that stand for formulas: those that the text defines, and those that every book defines alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from mdpsym.derivations.faults import EVERY_FAULT
from mdpsym.derivations.general.mdps.arithmetic import ZERO, Undefined, Value, hashable
from mdpsym.derivations.general.mdps.paths import Formula, Point, Slot
from mdpsym.derivations.general.names.context import Definition, Key
from mdpsym.derivations.general.names.notation import (
    Name,
    Variable,
    are_arguments,
    is_parameter,
    is_transposed,
    name_of,
    roles_of,
    split_index,
    variable_of,
)
from mdpsym.derivations.general.names.policies import optimal, policy_of
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.terms import Kind, Operator, Term, number, tabulated
from mdpsym.derivations.general.names.translation import Translation
from mdpsym.derivations.general.names.unknowns import at_arguments, random_array
from mdpsym.derivations.kinds import kind_of, letter_of, letters_of
from mdpsym.derivations.letters import (
    ACTION_VALUES,
    BELLMAN_OPERATORS,
    DERIVED,
    HORIZONS,
    MEANS,
    OPERANDS,
    PROBABILITIES,
    REWARDS,
    STATE_VALUES,
    TIMES,
    VALUE_FUNCTIONS,
    VALUES,
    VECTORS,
    VISITS,
)
from mdpsym.derivations.syntax.parser import Node, Unreadable, per_node
from mdpsym.derivations.syntax.reach import enclosed
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.vocabulary import BOLD_MARK

# A name with several lines has several readings. ℜ_t is the reward for the action at time t, however it is numbered.
_USUAL = r"""
G_{t:h} = \sum_{k=t}^{h-1} \gamma^{k-t} ℜ_k + \gamma^{h-t} V_{h-1}(S_h)
G_{t:h} = \sum_{k=t}^{h-1} \gamma^{k-t} ℜ_k + \gamma^{h-t} Q_{h-1}(S_h, A_h)
G_t^{(n)} = \sum_{k=0}^{n-1} \gamma^k ℜ_{t+k} + \gamma^n V(S_{t+n})
G_t^{(n)} = \sum_{k=0}^{n-1} \gamma^k ℜ_{t+k} + \gamma^n Q(S_{t+n}, A_{t+n})
G_t^\lambda = (1-\lambda) \sum_{n=1}^{T-t-1} \lambda^{n-1} G_{t:t+n} + \lambda^{T-t-1} G_t
\delta_t = ℜ_t + \gamma V(S_{t+1}) - V(S_t)
\delta_t = ℜ_t + \gamma Q(S_{t+1}, A_{t+1}) - Q(S_t, A_t)
\delta_t = ℜ_t + \gamma \max_a Q(S_{t+1}, a) - Q(S_t, A_t)
\delta_t^V = ℜ_t + \gamma V(S_{t+1}) - V(S_t)
\delta_t^\pi = ℜ_t + \gamma v_\pi(S_{t+1}) - v_\pi(S_t)
\delta^\pi = r + \gamma v_\pi(s') - v_\pi(s)
\rho_t = \frac{\pi(A_t|S_t)}{b(A_t|S_t)}
\rho_{t:h} = \prod_{k=t}^h \frac{\pi(A_k|S_k)}{b(A_k|S_k)}
\bar V(s) = \sum_a \pi(a|s) Q(s,a)
\bar V_t(s) = \sum_a \pi(a|s) Q_t(s,a)
A^\pi(s,a) = q_\pi(s,a) - v_\pi(s)
A(s,a) = Q(s,a) - V(s)
\bar X = E[X]
A_t = q_\pi(s_t,a_t) - v_\pi(s_t)
J(\pi) = \sum_{s_0} \rho_0(s_0) v_\pi(s_0)
J(\pi) = \sum_s d^\pi(s) r_\pi(s)
J = \sum_{s_0} \rho_0(s_0) v_\pi(s_0)
\eta(\pi) = \sum_{s_0} \rho_0(s_0) v_\pi(s_0)
\eta(\pi) = \sum_s d^\pi(s) r_\pi(s)
(T^\pi v)(s) = r_\pi(s) + \gamma \sum_{s'} P_\pi(s, s') v(s')
(T^* v)(s) = \max_a [r(s,a) + \gamma \sum_{s'} p(s'|s,a) v(s')]
T v = T^* v
T v = T^\pi v
(T^\pi q)(s,a) = r(s,a) + \gamma \sum_{s'} p(s'|s,a) \sum_{a'} \pi(a'|s') q(s',a')
(T^* q)(s,a) = r(s,a) + \gamma \sum_{s'} p(s'|s,a) \max_{a'} q(s',a')
T q = T^* q
T q = T^\pi q
"""
_OF_ONE_SHAPE = REWARDS | PROBABILITIES | DERIVED  # with other arguments, each is another name
_DEEPEST = 40


def head_of(side: Node) -> tuple[Name, Node | None] | None:
    """The name and any operand, if the side is no more than these, as δ_t and (Tv)(s) are."""
    factors = list(side.factors)
    bracket = factors.pop() if len(factors) > 1 and _has_arguments(factors[-1]) else None
    if len(factors) == 1 and factors[0].kind == "bracket" and factors[0].text in ("()", "[]"):
        factors = list(factors[0].parts[0].factors)
    head, *rest = factors
    operand = rest[0].parts[0] if len(rest) == 1 and rest[0].kind == "bracket" else rest[0] if rest else None
    if head.base.kind not in ("NAME", "TEXT") or len(rest) > 1 or letter_of(head) == "E":
        return None
    if operand and not (operand.kind == "NAME" and letter_of(operand) in OPERANDS):
        return None
    if operand and (
        kind_of(head) not in ("operator", "function", "unknown") or letter_of(head) in STATE_VALUES | set("uUwW")
    ):
        return None
    name = name_of(head, bracket)
    return None if name.scripts else (name, operand)


def _has_arguments(node: Node) -> bool:
    return not node.scripts and are_arguments(node, ())


def key_of(name: Name, operand: Kind | None, counters: Sequence[str] = ()) -> Key:
    roles = () if operand else roles_of([*name.arguments, *name.given], counters)
    shape = "".join(":" if index.kind == "items" else "·" for index in name.indices)
    return name.stem.replace("v", "V").replace("q", "Q"), bool(name.policy or name.parameter), shape, roles, operand


def definition_from(side: Node, formula: Node | None, section: int = 0) -> tuple[Key, Definition] | None:
    """None if the side is no name, or names one entry only, as G_T and v(s_1) do."""
    if not (found := head_of(side)):
        return None
    name, operand = found
    variables = [variable_of(clause.entries[0]) for clause in name.arguments]
    is_at_the_best = name.parameter is not None and "*" in name.parameter.spelled()  # as g(w^*) is
    if is_at_the_best or any(x and x.is_numbered for x in variables):
        return None
    if any((base := split_index(x)[0]) is None or base.text in HORIZONS for x in name.indices):
        return None
    kind: Kind | None = operand and (
        "table" if letter_of(operand) in ACTION_VALUES or len(variables) == 2 else "vector"
    )
    return key_of(name, kind), Definition(name, formula, operand, section)


@cache
def _usual_definitions() -> dict[Key, list[Definition]]:
    definitions: dict[Key, list[Definition]] = {}
    for line in _USUAL.strip().splitlines():
        side, formula = map(formula_of, line.split(" = ", 1))
        found = definition_from(side, formula, section=-1)
        assert found
        definitions.setdefault(found[0], []).append(found[1])
    return definitions


def has_usual_definition(key: Key) -> bool:
    return key in _usual_definitions() or key[0] == "G"


def _chosen(translation: Translation, name: Name, key: Key) -> Definition | None:
    """The text's own definition. One from an earlier section, or of iterates, may have given way to the usual one."""
    stem = "T" + key[0][len(name.letter) :] if key[-1] and name.letter in BELLMAN_OPERATORS else key[0]
    own, usual = translation.context.definitions.get(key), _usual_definitions().get((stem, *key[1:]), [])
    translation.context.consulted.update([name.letter] * bool(own))
    if own and id(own) in translation.expanding:
        return own
    if own and own.rivals_the_model:
        note, is_claimed = f"{own.name.written} has the text's own formula", own.rivals_the_model == "claimed"
        rival = Option(True, note, is_excuse=is_claimed, explains=EVERY_FAULT)
        return own if translation.choose(f"the formula of {key}", Option(False), rival) else None
    is_standard = bool(usual) or name.letter in VALUE_FUNCTIONS | REWARDS | VISITS | {"G"}
    is_open_to_change = name.letter in VALUES or name.letter == translation.outline.subject
    if own and own.formula:
        letters = letters_of([own.formula])
        rewards = [x & REWARDS for x in (translation.outline.letters, letters)]
        is_open_to_change |= name.letter == "G" and "gamma" not in letters
        is_open_to_change |= all(rewards) and rewards[0].isdisjoint(rewards[1])  # it is from another book
    # What holds of any function holds of the one that the text defines.
    may_be_any = own is not None and not is_standard and translation.outline.subject != name.letter
    if may_be_any and translation.choose("ignoring definitions", Option(False), Option(True, is_stronger=True)):
        own = None
    is_learned = own and own.formula and is_parameter(name.head) and _uses_of(own)
    if is_learned and translation.choose("the parameters' updates", Option(False), Option(True)) is False:
        own = None  # a step that holds for any parameters needs none of their history
    options: list[Option[Definition | None]] = [Option(own)] if own else []
    if own and own.formula and translation.context.is_document:
        options += [Option(x, f"{name.written} has its earlier definition") for x in own.earlier]
    others: list[Option[Definition | None]] = [Option(x) for x in usual] or [Option(None)]
    if own and own.is_inline:
        options += others
        if not usual:
            translation.doubt(f"{name.written} is given only in passing")
    elif not own or (
        is_standard and (own.section != translation.context.section or is_open_to_change or not own.formula)
    ):
        options += others
    elif own.section != translation.context.section:
        translation.doubt(f"{name.written} was defined in an earlier section")
    if own and not own.formula:
        translation.doubt(f"the definition of {name.written} could not be read")
        options = options[1:] or [Option(None)]
    chosen = translation.choose(f"the definition of {key}", *options) if len(options) > 1 else options[0].value
    if chosen and chosen.formula and name.letter in ("J", "eta") and any(chosen is x for x in usual[1:]):
        translation.takes_for_granted(f"{name.letter.replace('eta', 'η')} is the mean reward of a step")
    if own and chosen is own and own.is_mended:
        translation.takes_for_granted(f"the slip in the definition of {own.name.written} is mended")
    elif own and chosen is own and own.section == translation.context.section and not own.is_inline:
        translation.usage.definitions[key] = own
    return chosen


def operator_term(translation: Translation, name: Name, otherwise: Callable[[], Term]) -> Operator | None:
    keys: dict[Kind, Key] = {kind: key_of(name, kind) for kind in ("vector", "table")}
    if name.letter in BELLMAN_OPERATORS and translation.context.definitions.keys().isdisjoint(keys.values()):
        name = replace(name, tags=[tag for tag in name.tags if tag not in VALUE_FUNCTIONS])  # T_Q acts on a Q
        keys = {kind: key_of(name, kind) for kind in keys}
    if name.letter == "H" and translation.outline.has_norm and not (name.arguments or name.indices):
        name = replace(name, letter="T")  # as in proofs that Q-learning converges
        keys = keys if keys["table"] in translation.context.definitions else {x: key_of(name, x) for x in keys}
    is_usual = name.letter in BELLMAN_OPERATORS and not name.mark and name.tags in ([], ["*"]) and not name.indices
    if name.letter == "T" and translation.outline.has_transitions_t:
        return None
    is_bold = name.letter == "T" and BOLD_MARK in name.head.base.text and name.policy is not None
    if is_bold and translation.choose("a bold T", Option(True, "T is the transition matrix"), Option(False)):
        return None
    if name.arguments or not (is_usual or any(key in translation.context.definitions for key in keys.values())):
        return None

    def on(kind: Kind) -> Callable[[Point, Value], Value]:
        if not (definition := _chosen(translation, name, keys[kind])):
            raise Unreadable(f"it is not known how {name.written} acts on a {kind}", name.at)
        translation.uses("mdp", "matrix")
        assert definition.operand
        operand, whole_term = definition.operand.spelled(), _expanded(translation, definition, name, kind)
        if whole_term.kind != kind:
            raise Unreadable(f"{name.written} does not make a {kind} of a {kind}", name.at)

        def apply(point: Point, value: Value) -> Value:
            inner = point.copy()
            inner.values[f"operand {operand}"] = value
            return whole_term.at(inner)

        return apply

    return Operator(on, otherwise)


def defined_term(translation: Translation, name: Name) -> Term | None:
    """The name's value by a definition, which may be of the whole vector where an entry is meant, or the reverse."""
    if name.letter in VALUE_FUNCTIONS and name.indices and translation.outline.iterates == {"1", "2"}:
        return None  # any two, whatever the text has said of its iterates
    key = key_of(name, None, translation.names.counters)
    shapes = [key[3], ()] if key[3] else [(), ("state",), ("state", "action")]
    shapes = shapes if name.letter not in _OF_ONE_SHAPE else shapes[:1]
    keys = [(*key[:3], shape, None) for shape in shapes]
    if name.tags == ["*"]:  # A^* is A^π for the optimal π
        keys += [(name.letter + name.mark, True, *other[2:]) for other in keys]
    for other in keys:
        if other in translation.context.definitions or other in _usual_definitions():
            if not (definition := _chosen(translation, name, other)):
                return None
            try:
                term = _expanded(translation, definition, name)
            except Unreadable:
                if (
                    definition.section < 0
                    or id(definition) in translation.expanding
                    or name.letter not in VALUE_FUNCTIONS | {"G", "R"}
                ):
                    raise
                translation.doubt(f"the definition of {name.written} could not be read")
                usual = _usual_definitions().get(other)
                return _expanded(translation, usual[0], name) if usual else None
            return at_arguments(translation, term, name) if not other[3] and key[3] else term
    return None


def _expanded(translation: Translation, definition: Definition, name: Name, operand: Kind | None = None) -> Term:
    """The definition's formula, with the name's indices, arguments and policy in place of its own."""
    pattern, formula = definition.name, definition.formula
    assert formula
    translation.count(formula)
    formula = _with_arguments(formula, pattern, name)
    if definition.section < 0 and translation.has_costs:
        formula = formula.replaced(lambda node: node._replace(text="min") if node.text == "max" else None)
    indices = [translation.number(x) for index in name.indices for x in index.entries]
    slots = [x for clause in (*pattern.arguments, *pattern.given) if (x := variable_of(clause.entries[0]))]
    actual = [x.entries[0] for x in (*name.arguments, *name.given) if slots and roles_of([x], ()) != ("path",)]
    members = translation.members(actual) if len(actual) == len(slots) else []
    times = [translation.slot(x) if (x := translation.variable(node)) else None for node in actual]
    label = name.policy or name.parameter
    is_own = name.tags == ["*"] and pattern.tags != ["*"]
    is_general = (own := pattern.policy or pattern.parameter) is not None and own.spelled().replace(BOLD_MARK, "") in (
        "π",
        "θ",
        "π_θ",
        "d",
    )
    is_explicit = label and own and is_parameter(own) and is_parameter(label) and not pattern.indices
    if label and own and (is_explicit or not is_general) and label.spelled() != own.spelled():
        if pattern.indices:
            raise Unreadable(f"{name.written} is not defined", name.at)
        formula = formula.replaced(lambda node: _relabelled(node, own, label))
    policy = optimal if is_own else policy_of(translation, label) if label and is_general else None
    kind: Kind = "number" if members or not slots else "vector" if len(slots) == 1 else "table"
    if kind != "number" and len(slots) > 2:
        raise Unreadable(f"the arguments of {name.written} are not those of its definition", name.at)
    is_recursive = id(definition) in translation.expanding
    if is_recursive and operand:
        raise Unreadable(f"{name.written} is defined by itself", name.at)
    with translation.inner_names() as names:
        names.is_in_definition = True
        if policy and own:
            names.policies["d" if own.text == "d" else "π"] = policy
        if definition.operand and operand:
            names.bound[definition.operand.spelled()] = operand
        solve = _index_binder(translation, [x for index in pattern.indices for x in index.entries])
        clock = _clock_binder(translation, slots, times)
        assigns = [translation.bind(slot) for slot in slots]
        if is_recursive:
            body, body_kind = _recursion(translation, definition, name, indices), _guessed_kind(pattern)
        else:
            translation.expanding[id(definition)] = cell = []
            try:
                body_kind, body = translation.term(formula)[:2]
            except Unreadable as error:
                raise Unreadable(str(error), name.at if definition.section < 0 else error.at) from None
            finally:
                del translation.expanding[id(definition)]
            cell.append(body)
            if pattern.indices and _uses_of(definition) and body_kind != _guessed_kind(pattern):
                raise Unreadable(f"it is not known what kind of thing {name.written} is", name.at)
    if slots and body_kind != "number":
        raise Unreadable(f"{pattern.written} is defined as a {body_kind}", formula.at)
    ending = _base_case(translation, definition, name, indices, is_recursive)

    def value(point: Point) -> Value:
        if ending and (found := ending(point)) is not None:
            return np.full(point.draw.mdp.shape[: 1 + (term.kind == "table")], found) if is_array else found
        inner = point.copy()
        point.draw.spend(4)
        solve(inner, [index(point) for index in indices])
        clock(inner, point)
        if definition.operand:
            inner.values[definition.operand.spelled()] = point.values[f"operand {definition.operand.spelled()}"]
        if kind == "number":
            for assign, member in zip(assigns, members, strict=False):
                assign(inner, member(point))
            return body(inner)
        return tabulated(body, assigns, inner)

    term = Term(body_kind if kind == "number" else kind, value)
    is_array = term.kind in ("vector", "table")
    is_iterate = pattern.letter in VALUE_FUNCTIONS and indices and not _looks_at_the_path(formula, slots)
    return _remembered(term, definition, [*indices, *members]) if is_iterate else term


def _with_arguments(formula: Node, pattern: Name, name: Name) -> Node:
    """Put in those that are no states or actions, as the vectors of a distance d(u, v) are."""
    pairs = zip(pattern.arguments, name.arguments, strict=False)
    given = {own.entries[0].spelled(): x.entries[0] for own, x in pairs if roles_of([own], ()) == ("other",)}
    given = {text: enclosed(x) for text, x in given.items() if text != x.spelled()}
    return formula.replaced(lambda node: given.get(node.spelled())) if given else formula


def _looks_at_the_path(formula: Node, slots: list[Variable]) -> bool:
    """As the return v_t = r_{t+1} + γr_{t+2} + ⋯ does, which is then no iterate of values."""
    timed = {x.key for part in formula.walk() if part.scripts and (x := variable_of(part)) and x.is_timed}
    return bool(timed - {x.key for x in slots}) and not MEANS & letters_of([formula])


def _relabelled(node: Node, own: Node, label: Node) -> Node | None:
    """As v̂(s, w) = w^⊤x(s) gives w_t^⊤x(s) for v̂(s, w_t)."""
    if node.kind == "scripted" and is_transposed(node) and node.spelled()[:-2] == own.spelled():
        return node._replace(parts=(label.base, *label.scripts, node.scripts[-1]))
    return label if node.spelled() == own.spelled() else None


def _uses_of(definition: Definition) -> list[Name]:
    """The same name under other indices in its own formula."""
    assert definition.formula
    return [name for name in _indexed_names(definition.formula) if name.stem == definition.name.stem]


@per_node
def _indexed_names(formula: Node) -> list[Name]:
    return [name for x in formula.walk() if x.scripts and x.base.kind == "NAME" and (name := name_of(x)).indices]


def _guessed_kind(pattern: Name) -> Kind:
    is_iterate = pattern.letter in VECTORS and not letters_of(pattern.indices) & TIMES  # as f_k is
    if pattern.arguments or not (is_iterate or pattern.letter in VALUE_FUNCTIONS):
        return "number"
    return "table" if pattern.letter in ACTION_VALUES else "vector"


def _remembered(term: Term, definition: Definition, places: list[Formula]) -> Term:
    """Each iterate uses all of the one before, which would otherwise be worked out again and again."""

    def value(point: Point) -> Value:
        key = (id(definition), term.kind, point.wrt, *[hashable(place(point)) for place in places])
        if key not in point.draw.memo:
            point.draw.memo[key] = term.at(point)
        return point.draw.memo[key]

    return Term(term.kind, value)


def _index_binder(translation: Translation, patterns: list[Node]) -> Callable[[Point, list[Value]], None]:
    """Each pattern, such as t or t + n, brings in one new letter, for which it is solved."""
    seen, steps = set[str](), list[tuple[str | None, Formula]]()
    for pattern in patterns:
        terms = pattern.parts if pattern.kind == "sum" else (pattern,)
        new = [x.spelled() for x in terms if x.base.kind == "NAME" and x.spelled() not in seen]
        if len(new) > 1:
            raise Unreadable("the indices of this definition are not understood", pattern.at)
        for letter in new:
            translation.bind_counter(letter)
        seen.update(new)
        steps.append((new[0] if new else None, translation.number(pattern)))

    def solve(point: Point, values: list[Value]) -> None:
        for (letter, formula), value in zip(steps, values, strict=True):
            if letter:
                point.values[letter] = ZERO
                point.values[letter] = value - formula(point)
            elif formula(point) != value:
                raise Undefined

    return solve


def _clock_binder(
    translation: Translation, slots: list[Variable], times: list[Callable[[Point], Slot] | None]
) -> Callable[[Point, Point], None]:
    """A definition of A(s_t, a_t) is used at the time of its first argument."""
    first = slots[0] if slots else None
    if not (first and first.base and first.base.base.kind == "NAME"):
        return lambda inner, point: None
    letter, time = first.base.spelled(), times[0] if times else None
    translation.bind_counter(letter)

    def clock(inner: Point, point: Point) -> None:
        inner.values[letter] = ZERO + (time(point)[1] if time else point.now) - first.level

    return clock


def _recursion(translation: Translation, definition: Definition, name: Name, indices: list[Formula]) -> Formula:
    cell = translation.expanding[id(definition)]
    if not indices or [x.spelled() for x in name.indices] == [x.spelled() for x in definition.name.indices]:
        raise Unreadable(f"{name.written} is defined by itself", name.at)

    def again(point: Point) -> Value:
        if (depth := point.values.get("depth", 0)) > _DEEPEST:
            raise Undefined
        point.values["depth"] = depth + 1
        return cell[0](point)

    return again


def _base_case(
    translation: Translation, definition: Definition, name: Name, indices: list[Formula], is_recursive: bool
) -> Formula | None:
    """Where a recursion stops, which texts seldom say. The formula gives None until it does."""
    pattern = definition.name
    levels = [split_index(other.indices[0].entries[0])[1] for other in _uses_of(definition)]
    if not indices or not levels or definition.section < 0:
        return None
    first, looks_ahead = indices[0], max(levels) > split_index(pattern.indices[0].entries[0])[1]
    if pattern.letter in VALUE_FUNCTIONS and not looks_ahead:
        kind: Kind = "vector" if pattern.letter in STATE_VALUES else "table"
        start = random_array(translation, replace(name, indices=[], head=name.head.base), kind, is_value=True)
        entry = at_arguments(translation, start, name) if pattern.arguments and name.arguments else start
        return lambda point: entry.at(point) if first(point) <= 0 else None
    translation.doubt(f"the text does not say where the recursion for {name.written} ends")
    if not looks_ahead:
        return lambda point: ZERO if first(point) < point.draw.origin else None
    end = translation.end()
    if len(indices) == 1:
        return lambda point: ZERO if first(point) >= end(point) else None
    horizon = name.indices[0].entries[-1].spelled()
    text = translation.choose(
        "how a return ends", Option(f"V(S_{{{horizon}}})"), Option(f"Q(S_{{{horizon}}}, A_{{{horizon}}})")
    )
    last = number(translation.term(formula_of(text)), name.at)
    return lambda point: (
        ZERO if first(point) >= end(point) else last(point) if first(point) >= indices[1](point) else None
    )
