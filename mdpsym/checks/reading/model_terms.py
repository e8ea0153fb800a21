"""The names that a model gives meaning to: its values, probabilities and rewards, and sums over its states."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from mdpsym.algebra.domain import Interval
from mdpsym.algebra.field import tidied
from mdpsym.algebra.notation.syntax import Node, Unreadable
from mdpsym.algebra.symbols import by_name
from mdpsym.algebra.unknowns import SLOT, Entry, Tail
from mdpsym.checks.reading import lookup
from mdpsym.checks.reading.binders import COMBINED
from mdpsym.checks.reading.labels import WrittenLabels
from mdpsym.checks.reading.model_values import ENDED, ModelValues
from mdpsym.checks.reading.names import Name, is_letter, name_at, whole_name
from mdpsym.checks.reading.scope import Bindings
from mdpsym.errors import Undecided, listed, quoted
from mdpsym.model.substitution import core_at, read_point

if TYPE_CHECKING:
    from mdpsym.checks.reading.reader import Reader

_KINDS = {"state": re.compile(r"[sxyij]'*"), "action": re.compile(r"[aub]'*"), "reward": re.compile(r"r'*")}
_COST_OF_A_TERM = 0.2  # beside one with symbols in it


@dataclass(frozen=True, eq=False)
class Member:
    """A state or action that a variable is bound to."""

    kind: str
    position: int


class Unbound(Exception):
    """A variable such as s is not bound. Its arguments are its spelling and its kind."""


class Unavailable(Exception):
    """A state lacks an action. Its arguments are the two members."""


@dataclass(eq=False)
class ModelTerms:
    values: ModelValues
    _variants: dict[Any, ModelTerms] = field(default_factory=dict)

    @cached_property
    def symbols(self) -> dict[str, sp.Symbol]:
        policy = self.values.policy
        return by_name(policy.weights.prob.symbols if policy else ()) | self.values.core.symbols

    @cached_property
    def _labels(self) -> dict[str, WrittenLabels]:
        return {"state": WrittenLabels(self.values.core.states), "action": WrittenLabels(self.values.core.actions)}

    def under(self, reader: Reader) -> ModelTerms:
        """The model with the values and ranges that the text has given its symbols."""
        used, domain = dict(reader.facts.used), self.values.core.domain
        given = {name: x for name, s in self.symbols.items() if (x := lookup.resolved(reader, s)) != s}
        reader.facts.used = used  # the value of a state does not count as writing its symbols
        return self.at(given, {name: x for name, x in reader.scope.domain.items() if x != domain.get(name, x)})

    def at(self, given: dict[str, sp.Expr], ranges: dict[str, Interval]) -> ModelTerms:
        if not given and not ranges:
            return self
        if (key := (*given.items(), *ranges.items())) not in self._variants:
            core, policy = self.values.core, self.values.policy
            core = replace(core, declared={**core.declared, **ranges})
            if given:
                point = read_point(core, given, {}, policy.weights.prob.symbols if policy else ())
                core = core_at(core, point)
                policy = policy and policy.at(core, point)
            self._variants[key] = ModelTerms(ModelValues(core, policy))
        return self._variants[key]

    @property
    def domain(self) -> dict[str, Interval]:
        core, policy = self.values.core, self.values.policy
        return dict(policy.weights.narrow(core.domain, core.states.mention) if policy else core.domain)

    @staticmethod
    def kind_of(variable: str) -> str | None:
        return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(variable)), None)

    def has(self, name: Name, reader: Reader) -> bool:
        return _form(name) is not None and name.spelled() not in reader

    def value(self, name: Name, reader: Reader, bound: Bindings) -> sp.Expr:
        form = _form(name)
        assert form
        quantity, roles = form
        if quantity == "reward" and len(roles) == 1 and "action" not in roles:
            quantity = "state reward" if not name.labels else "reward"
        place = {
            role: reader.number(node, bound) if role == "reward" else self.member(node, role, reader, bound)
            for role, node in roles.items()
        }
        state, action = place["state"], place.get("action")
        pair = None if action is None else self.values.pair(state.position, action.position)
        if action is not None and pair is None:
            if quantity == "policy" or (quantity in ("value", "optimum") and not self.values.pairs(state.position)):
                return sp.S.Zero
            raise Unavailable(state, action)
        target = place["next"].position if "next" in place else None
        return self.values.of(quantity, state.position, pair, target, place.get("reward"))

    def member(self, node: Node, role: str, reader: Reader, bound: Bindings) -> Member:
        kind, text = "action" if role == "action" else "state", node.spelled()
        if isinstance(known := bound.get(text), Member) and known.kind == kind:
            return known
        if kind == "action" and (name := whole_name(node, (), ("π",))) and name.stem == "π" and name.argument:
            choices = self.values.choices(self.member(name.argument, "state", reader, bound).position)
            if name.labels or len(choices) > 1:
                raise Unreadable(f"{text} is read only as the one action of the given policy", node.at)
            return Member(kind, self.values.action_of(choices[0][0]) if choices else 0)
        if lookup.mentions(node, bound):  # as in s_i, or s + a
            below = node.script("SUB")
            text = f"{node.base.text}_{reader.number(below, bound)}" if below else str(reader.number(node, bound))
        found = self._labels[kind].find(text)
        if len(found) == 1:
            return Member(kind, *found)
        if not found and self.kind_of(text) == kind:
            raise Unbound(text, kind)
        labels = self.values.core.states if kind == "state" else self.values.core.actions
        cause = f"{quoted(text)} could be several {kind}s" if found else f"the model has no {kind} {quoted(text)}"
        raise Unreadable(f"{cause}; its {kind}s are {listed(map(labels.name, range(len(labels))))}", node.at)

    def as_number(self, member: Member, name: Name) -> sp.Expr:
        labels = self.values.core.states if member.kind == "state" else self.values.core.actions
        if member.position == ENDED or type(labels[member.position]) is not int:
            raise Unreadable(f"{name.spelled()} is a {member.kind}, and stands where a number must", name.at)
        return sp.Integer(labels[member.position])

    def members(self, kind: str) -> list[Any]:
        if kind == "reward":
            return self.values.rewards
        return [Member(kind, position) for position in self.values.positions(kind)]

    def over(self, sign: str, names: list[str], body: Node, reader: Reader, bound: Bindings) -> sp.Expr:
        """A sum or a maximum over states, actions or rewards. An action that the state lacks is left out."""
        name, *others = names
        kind, terms = self.kind_of(name), []
        assert kind
        members = self._support(name, body, reader, bound) if sign == "sum" and kind != "action" else None
        members = self.members(kind) if members is None else members
        reader.spend(_COST_OF_A_TERM * len(members))
        for member in members:
            inner = {**bound, name: member}
            try:
                terms.append(self.over(sign, others, body, reader, inner) if others else reader.number(body, inner))
            except Unavailable as error:
                if error.args[1] is not member:
                    raise
        return COMBINED[sign](terms) if terms else sp.S.Zero

    def _support(self, variable: str, body: Node, reader: Reader, bound: Bindings) -> list[Any] | None:
        """If a factor is the probability of this next state or reward, the values for which that is not 0."""
        for i in range(len(body.factors)):
            name = name_at(body.factors, i, reader, ())
            form = name and not name.scripts and self.has(name, reader) and _form(name)
            if not form or form[0] != "probability":
                continue
            spelled = {role: node.spelled() for role, node in form[1].items()}
            rebound = {x.spelled() for f in body.factors[:i] if (below := f.script("SUB")) for x in below.walk()}
            role = next((role for role in ("next", "reward") if spelled.get(role) == variable), None)
            if (
                role
                and not {spelled["state"], spelled.get("action")} & {variable, *rebound}
                and variable not in rebound
            ):
                state = self.member(form[1]["state"], "state", reader, bound)
                outcomes = [x for pair in self.values.pairs(state.position) for x in self.values.outcomes(pair)]
                if role == "reward":
                    return list(dict.fromkeys(outcome.reward for outcome in outcomes)) or None
                return [Member("state", target) for target in dict.fromkeys(x.target for x in outcomes)] or None
        return None

    def expectation(self, body: Node, given: Node, reader: Reader, bound: Bindings) -> sp.Expr:
        """Given S_t = s and perhaps A_t = a, of a formula in what the next step brings and in the return."""
        entries, t = given.entries, given.entries[0].script("SUB")
        letters = [entry.base.text for entry in entries[::2]]
        if given.separators not in (["="], ["=", ",", "="]) or not t or t.kind != "NAME":
            raise Unreadable("an expectation is worked out only given S_t = s, and perhaps A_t = a", given.at)
        if [x.upper() for x in letters] != ["S", "A"][: len(letters)] or entries[-2].script("SUB").spelled() != t.text:
            raise Unreadable("an expectation is worked out only given S_t = s, and perhaps A_t = a", given.at)
        state, values = self.member(entries[1], "state", reader, bound), self.values
        choices = values.choices(state.position) if len(entries) == 2 else None
        if choices is None:
            action = self.member(entries[3], "action", reader, bound)
            if (pair := values.pair(state.position, action.position)) is None:
                raise Unavailable(state, action)
            choices = [(pair, sp.S.One)]
        s, a = letters[0], "A" if letters[0] == "S" else "a"
        looks_on = any(part.spelled() == f"{a}_{t.text}+1" for part in body.walk() if is_letter(part))
        terms = []
        for weight, pair, outcome, later in self._steps(choices, looks_on):
            reader.spend(1)
            now = {f"{s}_{t.text}": state, f"{a}_{t.text}": Member("action", values.action_of(pair))}
            now[f"{s}_{t.text}+1"] = Member("state", outcome.target)
            now[f"{a}_{t.text}+1"] = Member("action", values.action_of(pair if later is None else later))
            value, onward = _after_a_step(
                reader.number(body, {**bound, **now}), t.text, outcome.reward, values.core.gamma
            )
            if onward != 0:
                value += onward * values.of("value", outcome.target, later, None, None)
            terms.append(weight * value)
        return sp.Add(*terms)

    def _steps(self, choices: list[tuple[int, sp.Expr]], looks_on: bool) -> Iterator[tuple[Any, ...]]:
        for pair, weight in choices:
            for outcome in self.values.outcomes(pair):
                for later, chance in (looks_on and self.values.choices(outcome.target)) or [(None, 1)]:
                    yield weight * outcome.prob * chance, pair, outcome, later


def _after_a_step(value: sp.Expr, time: str, reward: sp.Expr, gamma: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """What is known once R_{t+1} is, and the coefficient of G_{t+1}."""
    t, onward, rule = sp.Symbol(time), sp.Dummy(), {}
    for letter in "Rr":
        template = f"{letter}_{{{SLOT}}}"
        rule[Entry(template, t + 1)] = reward
        for tail in value.atoms(Tail):
            body, k, ratio, degree, start = tail.args
            if (body, ratio, degree, start) == (Entry(template, k), gamma, 0, t):
                rule[tail] = Entry(template, t) + gamma * (reward + gamma * onward)
    if not value.has(Entry):
        return value, sp.S.Zero
    value = tidied(value.xreplace(rule))
    known = value.xreplace({onward: sp.S.Zero})
    slope = known if known.has(sp.zoo, sp.nan) else tidied((value - known) / onward)
    if sp.Tuple(known, slope).has(Entry, onward, sp.zoo, sp.nan):
        raise Undecided("an expectation is worked out only for the next reward, state and action, and the return")
    return known, slope


def _form(name: Name) -> tuple[str, dict[str, Node]] | None:
    """The quantity that a name stands for, and which of its parts is the state, the action, and so on."""
    labels, letter = name.labels, name.letter
    if name.primes:
        return None
    if not name.argument:  # as in P_{ss'}^a and R_s^a
        if letter not in ("P", "R") or not name.below or not name.above or name.below.factors[0].base.text != "s":
            return None
        states = name.below.entries if name.below.separators else name.below.factors
        roles = dict(zip(("state", "next"), states, strict=False))
        roles |= {} if name.above.text == "pi" else {"action": name.above}
        return (
            ("probability" if letter == "P" else "reward", roles) if len(states) in (2, 1 + (letter == "P")) else None
        )
    parts, signs = name.argument.entries, "".join(name.argument.separators)
    if letter in ("v", "V", "q", "Q") and labels in ([], ["π"], ["*"], ["π_*"], ["π^*"]):
        quantity = "optimum" if "*" in "".join(labels) else "value"
        if letter in "vV":
            return quantity, {"state": name.argument}
        state = parts[0] if len(parts) == 2 else name.argument._replace(parts=name.argument.parts[:-2])
        return (quantity, {"state": state, "action": parts[-1]}) if set(signs) == {","} else None
    if labels not in ([], ["π"]):
        return None
    orders = {
        ("pi", "|"): "policy action state",
        ("pi", ","): "policy state action",
        ("r", ""): "reward state",
        ("r", ","): "reward state action",
        ("r", ",,"): "reward state action next",
        ("p", "|"): "probability next state",
        ("p", "|,"): "probability reward state action"
        if parts[0].base.text == "r"
        else "probability next state action",
        ("p", ",|,"): "probability next reward state action",
        ("t", ",,"): "probability state action next",
    }
    if not (order := orders.get((letter.lower() if letter in ("R", "P", "T") else letter, signs))):
        return None
    quantity, *roles_in_order = order.split()
    return quantity, dict(zip(roles_in_order, parts, strict=True))
