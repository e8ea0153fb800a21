"""A formula's tree as a function that can be evaluated on any small MDP."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from flint import fmpq

from mdpsym.algebra.expressions.checked import decimal_number
from mdpsym.derivations.general.formulas.binders import bound_term, counted_term
from mdpsym.derivations.general.formulas.dots import filled_in, gap_at, whole_of
from mdpsym.derivations.general.formulas.expectations import expectation
from mdpsym.derivations.general.formulas.gradients import abbreviated, derivative, gradient, require_place
from mdpsym.derivations.general.formulas.shorthands import at_any_state, written_out
from mdpsym.derivations.general.mdps.arithmetic import (
    ONE,
    ZERO,
    Undefined,
    Value,
    absolute,
    exponential,
    greatest,
    logarithm,
    power,
    whole,
)
from mdpsym.derivations.general.mdps.paths import Formula, Point
from mdpsym.derivations.general.names import terms
from mdpsym.derivations.general.names.definitions import defined_term, operator_term
from mdpsym.derivations.general.names.notation import (
    TERM_NUMBER,
    Name,
    Variable,
    are_arguments,
    clauses_of,
    is_member,
    is_policy,
    name_of,
)
from mdpsym.derivations.general.names.opaque import opaque_term
from mdpsym.derivations.general.names.policies import policy_of
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.standard_names import standard_term
from mdpsym.derivations.general.names.terms import Operator, Term
from mdpsym.derivations.general.names.translation import Translation
from mdpsym.derivations.general.names.unknowns import array_kind, at_arguments
from mdpsym.derivations.kinds import kind_of, letter_of
from mdpsym.derivations.letters import (
    BELLMAN_OPERATORS,
    DECISION_RULES,
    DENSITIES,
    OPERANDS,
    PARAMETERS,
    REWARDS,
    STANDARD,
    VALUES,
)
from mdpsym.derivations.syntax.parser import Node, Unreadable, per_node
from mdpsym.derivations.syntax.reach import free_names, product_of, renamed, terms_of, unsigned
from mdpsym.derivations.syntax.templates import formula_of

_BINDERS = ("sum", "prod", "max", "min", "argmax", "argmin", "int", "lim")
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {"log": logarithm, "exp": exponential, "abs": absolute}
_FUNCTIONS["sqrt"] = lambda x: power(x, fmpq(1, 2))
_COMPARISONS = {
    "=": operator.eq,
    "≠": operator.ne,
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
}
_NORMS: dict[str, Callable[[Value], Value]] = {
    "∞": lambda x: greatest(list(absolute(x).flat)),
    "1": lambda x: absolute(x).sum(),
    "2": lambda x: power((x * x).sum(), fmpq(1, 2)),
}
_STEP_COUNT = re.compile(r"\(([1-9]|[tnk]([-+]1)?)\)")
_SIZE = re.compile(r"[nNS]|\|S\|")  # of a vector of ones
_SHORT, _FAR = (), ("max", "min", "argmax", "argmin", "sum", "int")


class Translator(Translation):
    def term(self, node: Node) -> Term:
        self.count(node)
        if node.kind == "negative":
            return terms.negated(self.term(node.parts[0]))
        if node.kind != "sum":
            return terms.multiplied(self.factors(node.factors), node.at)
        if node.spelled() == "1-γ":
            self.uses("1 - γ")
        parts, far = terms_of(node, _SHORT), terms_of(node, _FAR)
        if len(far) < len(parts) and self.choose("how far a sum reaches", Option(True), Option(False)):
            parts = far
        addends = [self._addend(parts, i) for i in range(len(parts))]
        if any(x.kind in terms.MATRICES for x in addends):  # as in 1 - γP
            units = {
                i: part.replaced(_as_identity) for i, part in enumerate(parts) if unsigned(part).text in ("1", "𝟙")
            }
            addends = [self.term(units[i]) if i in units else x for i, x in enumerate(addends)]
        return terms.added(addends, node.at)

    def _addend(self, parts: list[Node], i: int) -> Term:
        if unsigned(parts[i]).kind != "DOTS":
            return self.term(parts[i])

        body, count, is_broken = gap_at(parts, i)
        self.usage.doubts += ["the terms before the dots fit no one pattern"] * is_broken
        upper = self.number(count) if count else None
        with self.inner_names():
            self.bind_counter(TERM_NUMBER)
            term = self.term(body)
        between = counted_term(self, "sum", TERM_NUMBER, term, body, lambda _: ONE, upper and (lambda x: upper(x) - 1))
        if not upper:
            return between
        # For a small n the written terms overlap, and those that are counted twice are taken off.
        twice = counted_term(self, "sum", TERM_NUMBER, term, body, upper, lambda _: ZERO)
        return Term(term.kind, lambda point: between.at(point) if upper(point) >= 1 else -twice.at(point))

    def factors(self, factors: Sequence[Node]) -> list[Term | Operator]:
        has_dots = len(factors) > 1 and any(x.spelled() in ("⋯", "*⋯") for x in factors)
        rest, found = filled_in(factors) if has_dots else list(factors), list[Term | Operator]()
        while rest:
            wrappers = []
            while rest[0].kind in ("times", "over", "negative"):
                wrappers.append(rest[0].kind)
                rest[0] = rest[0].parts[0]
            if rest[0].base[:2] == ("OPERATOR", "at") and found:
                require_place(self, rest.pop(0))
                continue
            node, last = rest[0], found[-1] if found and not wrappers else None
            if isinstance(last, Term) and last.kind in ("vector", "table", "matrix") and self._are_members(node.base):
                found[-1] = self._scripted(self.entry(last, node.base.parts[0].entries, node.at), rest.pop(0).scripts)
                continue
            factor = self.factor(rest)
            if "over" in wrappers:
                if rest and rest[0].kind not in ("times", "over"):
                    self.doubt("a/bc can mean (a/b)c or a/(bc)")
                self.uses("division")
                factor = terms.inverted(terms.multiplied([factor], node.at), node.at)
            before = found[-1] if found and wrappers == ["times"] else None
            if isinstance(before, Term) and isinstance(factor, Term) and before.kind == factor.kind == "vector":
                found[-1] = terms.inner_product(before, factor, node.at)
                continue
            found.append(terms.negated(terms.multiplied([factor], node.at)) if "negative" in wrappers else factor)
        return found

    def _are_members(self, bracket: Node) -> bool:
        inside = bracket.parts[0] if bracket.kind == "bracket" and bracket.text in ("()", "[]") else None
        is_list = inside is not None and set(inside.separators) <= {","}
        variables = [self.variable(x) for x in inside.entries] if inside and is_list else [None]
        return bool(variables[0] and variables[0].role == "state") and all(variables)

    def factor(self, rest: list[Node]) -> Term | Operator:
        node = rest.pop(0)
        self.count(node)
        if node.base.kind == "NAME" and rest and (slotted := at_any_state(node, rest[0])):
            del rest[0]
            return self._vector(*slotted)
        if shorthand := node.base.kind in ("NAME", "TEXT") and written_out(node, rest):
            node, rest[:] = shorthand[0], rest[shorthand[1] :]
        base, letter = node.base, letter_of(node)
        if base.kind == "OPERATOR":
            return self._operator(node, rest)
        if base.kind == "NAME" and letter == "E" and rest:
            return self._mean(node, rest)
        condition = node.script("SUB") or (rest[0].base if rest and rest[0].base.kind == "bracket" else None)
        if letter in ("𝟙", "1") and (size := node.script("SUB")) and _SIZE.fullmatch(size.spelled()):
            node, condition = Node("NAME", "𝟙", node.at), None
            base, letter = node, node.text
        if condition and (letter == "𝟙" or (letter in ("I", "1") and "=" in condition.spelled())):
            return self._indicator(node.script("SUB") or rest.pop(0).base.parts[0])
        if node[:2] == ("NAME", "G") and rest and rest[0].spelled() in ("(t)", "(t+1)"):
            node = Node("scripted", "", node.at, (node, Node("SUB", "", node.at, rest.pop(0).parts)))
        if base.text == "e" and (exponent := node.script("SUP")) and len(node.scripts) == 1:
            self.uses("logarithm", "division")
            return terms.mapped(exponential, Term("number", self.number(exponent)))
        if base.kind in ("NAME", "TEXT"):
            return self._named(node, rest)
        if base.kind == "frac" and (slope := derivative(self, base, rest)):
            return slope
        if base.kind == "bracket" and base.text in ("||", "‖‖"):
            return self._norm(node)
        return self._scripted(self._plain(base), node.scripts)

    def _vector(self, state: Node, entry: Node) -> Term:
        variable = self.variable(state)
        assert variable
        with self.inner_names():
            assign, formula = self.bind(variable), self.number(entry)
        return Term("vector", lambda point: terms.tabulated(formula, [assign], point.copy()))

    def _named(self, node: Node, rest: list[Node]) -> Term | Operator:
        letter, counters, kind = letter_of(node), self.names.counters, kind_of(node)
        if letter == "ℜ":
            self.uses("mdp", "rewards")
            time = self.number(node.scripts[0].parts[0])
            self.read(Variable("state", "S", 1, True, node.scripts[0].parts[0]))
            return Term("number", lambda point: point.at("reward", whole(time(point))))
        rest[:0] = abbreviated(self, node, rest)
        following = rest[0].base if rest else None
        is_applied = following is not None and are_arguments(following, counters)
        if following and is_applied and (kind == "number" or node.spelled() in counters):  # α(s), but not γ(r)
            is_applied = letter != "gamma" and following.parts[0].text not in PARAMETERS | (DECISION_RULES - {"pi"})
            is_applied |= letter == "eta"
        if following and is_applied and letter in BELLMAN_OPERATORS - {"L"}:  # as in T(w), but not in the loss L(w)
            is_applied = letter_of(following.parts[0]) not in OPERANDS - {"x"}
        bracket = rest.pop(0) if is_applied else None
        name = self._without_labels(name_of(node, bracket, counters))
        if (bound := self.names.bound.get(key := name.head.spelled())) in ("vector", "table"):
            return self._scripted(at_arguments(self, Term(bound, lambda point: point.values[key]), name), name.scripts)
        is_function = letter in VALUES or kind in ("function", "probability") or node.base.kind == "TEXT"
        is_function |= letter in REWARDS and following is not None and all(x.kind != "sum" for x in following.parts)
        is_function &= not (name.arguments or is_applied or (letter == "P" and name.policy))  # P_π(⋯) is a product
        is_function &= following is not None and following[:2] == ("bracket", "()")
        if following and name.arguments and not is_applied and _STEP_COUNT.fullmatch(following.spelled()):
            raise Unreadable(f"it is not known what the {following.written()} after {name.written} counts", node.at)

        def plain() -> Term:
            is_drawn = bound == "variable" or key in self.names.inherited
            if is_drawn and letter in "xX" and not is_applied and (outcome := self.variable(name.head)):
                numbers = Term("vector", lambda point: terms.random_table(point, "x", "vector"))
                return terms.entry(numbers, [self.read(outcome)], node.at)  # a random variable, as in Σ_x p(x) x
            if bound == "variable" and letter not in REWARDS and not is_applied:
                raise Unreadable(f"{name.written} is a state or an action, and stands where a number must", node.at)
            if following and is_function:
                raise Unreadable(f"{name.written}{following.written()} is not known to be about every state", node.at)
            return (None if bound else defined_term(self, name)) or standard_term(self, name)

        found: Term | Operator | None = None if bound else operator_term(self, name, plain)
        try:
            found = found or plain()
        except Unreadable as cause:
            if is_function:
                bracket = rest.pop(0)
                name.scripts += bracket.scripts
            elif following and not bracket and following[:2] == ("bracket", "()") and not array_kind(self, name):
                raise  # it may be a function or a factor
            found = opaque_term(self, name, bracket and bracket.base, cause)
        if letter in self.outline.transposed and isinstance(found, Term) and found.kind == "number":
            self.choose("the parameters", Option(True, "the parameters are a single number"))
            name.scripts = [script for script in name.scripts if script.spelled() != "^T"]
        return self._scripted(found, name.scripts)

    def _without_labels(self, name: Name) -> Name:
        """The R of J^R and V^R may only say what is paid, if no other label stands beside it."""
        if len(labels := self.outline.labels) != 1 or not labels & set(name.tags) or name.letter not in STANDARD:
            return name
        if not self.choose("the labels", Option(False), Option(True, f"the label {min(labels)} changes nothing")):
            return name
        self.doubt(f"{name.written} may be a particular one")
        return replace(name, tags=[tag for tag in name.tags if tag not in labels])

    def _plain(self, node: Node) -> Term | Operator:
        match node.kind:
            case "NUMBER":
                return _constant(node)
            case "bracket" if node.text in ("()", "[]", "{}"):
                inside = node.parts[0]
                if inside.kind in ("NAME", "scripted"):
                    return self.factor([inside])
                return self.term(inside)
            case "bracket" if node.text == "⟨⟩" and node.parts[0].separators == [","]:
                left, right = map(self.term, node.parts[0].entries)
                self.uses("matrix")
                return terms.inner_product(left, right, node.at)
            case "matrix" if any(part.kind == "DOTS" for part in node.walk()):
                self.doubt("a matrix with dots is read by its first entry")
                return self.term(whole_of(node))
            case "sum" | "negative" | "product" | "scripted":
                return self.term(node)
            case "frac":
                top, bottom = map(self.term, node.parts)
                if any(x.kind == "bracket" and x.text == "()" for x in node.parts[1].walk()):
                    self.uses("division")
                return terms.multiplied([top, terms.inverted(bottom, node.at)], node.at)
            case "root":
                degree = terms.inverted(self.term(node.parts[0]), node.at)
                return terms.raised(self.term(node.parts[1]), degree.at, node.at)
            case "cases":
                return self._cases(node)
            case "items":
                raise Unreadable(f"unexpected {node.parts[1].text!r}", node.parts[1].at)
        raise Unreadable(f"{'a written-out matrix' if node.parts else node.written()} is not understood here", node.at)

    def _scripted(self, value: Term | Operator, scripts: Sequence[Node]) -> Term | Operator:
        for script in scripts:
            inside = script.parts[0] if script.parts else script
            is_array = isinstance(value, Term) and value.kind != "number"
            if (
                isinstance(value, Term)
                and script.kind == "SUP"
                and (inside.text == "⊤" or (inside.text == "T" and (is_array or inside.kind == "TEXT")))
            ):
                value = terms.transposed(value, script.at)
            elif script.kind == "SUP":
                if is_array and inside.spelled() == "-1":
                    self.uses("inverse")
                value = terms.raised(value, self.number(inside), script.at)
            elif isinstance(value, Term) and script.kind == "SUB" and is_array:
                places = [clause.entries[0] for clause in clauses_of(inside)[0]]
                value = self.entry(value, places, script.at)
            else:
                raise Unreadable(f"{script.written()} is not understood here", script.at)
        return value

    def _operator(self, sign: Node, rest: list[Node]) -> Term | Operator:
        name = sign.base.text
        if not rest:
            raise Unreadable(f"nothing follows {name}", sign.at)
        inside = rest[0].base.parts[0] if rest[0].base.kind == "bracket" else None
        if name in ("max", "min") and inside and set(inside.separators) == {","} and not sign.scripts:
            choices, flip = [self.term(x) for x in inside.entries], 1 if name == "max" else -1
            kind = terms.common_kind(choices, sign.at)
            best = Term(kind, lambda point: flip * greatest([flip * x.at(point) for x in choices]))
            return self._scripted(best, rest.pop(0).scripts)
        if name in _BINDERS:
            # One product ends where the next begins, though one sum may lie within another.
            end = next(
                (i for i, x in enumerate(rest) if i and name == "prod" and x.spelled() == sign.spelled()), len(rest)
            )
            factors, rest[:] = rest[:end], rest[end:]
            return bound_term(self, sign, factors)
        if name == "var":
            return self._mean(sign, rest)
        if name == "nabla":
            return gradient(self, sign.script("SUB"), sign, rest)
        if name not in _FUNCTIONS or sign.scripts:
            raise Unreadable(f"{sign.written()} is not understood here", sign.at)
        if name in ("log", "exp"):
            self.uses("logarithm", "division")
        scripts = rest[0].scripts if inside else ()
        rest[0] = rest[0].base if inside else rest[0]
        operand = [self.factor(rest)]
        may_go_on = not inside and rest and letter_of(rest[0]) in DENSITIES and name == "log"
        if may_go_on and self.choose("how far a log reaches", Option(False), Option(True)):
            operand, rest[:] = operand + self.factors(rest), []
        argument = terms.multiplied(operand, sign.at)
        return self._scripted(terms.mapped(_FUNCTIONS[name], Term("number", terms.number(argument, sign.at))), scripts)

    def _mean(self, sign: Node, rest: list[Node]) -> Term | Operator:
        is_variance, bracket = sign.base.text == "var", rest[0]
        is_enclosed = bracket.base.kind == "bracket" and bracket.base.text in ("()", "[]", "{}")
        if is_enclosed and (bracket.base.text != "()" or len(rest) == 1 or bracket.base.parts[0].separators):
            mean = expectation(self, sign, bracket.base.parts[0], is_variance)
            return self._scripted(mean, rest.pop(0).scripts)
        factors, rest[:] = list(rest), []
        return expectation(self, sign, product_of(factors), is_variance)

    def _norm(self, node: Node) -> Term | Operator:
        inside, below = node.base.parts[0], node.script("SUB")
        powers = [script for script in node.scripts if script.kind != "SUB"]
        if (
            letter_of(head := inside.factors[0]) in ("A", "S")
            and node.base.text == "||"
            and not head.script("SUP")
            and "," not in inside.spelled()
        ):
            self.uses("mdp")
            size = Term("number", lambda point: fmpq(point.draw.mdp.shape[letter_of(head) == "A"]))
            return self._scripted(size, powers)
        self.outline.has_norm |= node.base.text == "‖‖"
        places = sorted(free_names(inside) & {"s", "s'", "a", "a'"} - self.names.bound.keys())
        over_all = Option(True, "the norm of an entry is the largest over all entries")
        if node.base.text != "||" and places and self.choose("the norm of an entry", Option(False), over_all):
            largest = formula_of(f"max_{{{','.join(places)}}}", node.at)
            return self._scripted(bound_term(self, largest, [node.base._replace(text="||")]), powers)
        term = self.term(inside)
        if term.kind == "action":
            raise Unreadable("an action has no size", node.at)
        is_entrywise = term.kind == "number" or (node.base.text == "||" and not below)
        note = "|·| is the largest absolute entry"
        if is_entrywise and (term.kind == "number" or self.choose("|·|", Option(True), Option(False, note))):
            return self._scripted(terms.mapped(absolute, term), powers)
        self.uses("mdp", "values", "matrix")
        usual = [Option("∞"), *(Option(p, f"the norm is the {p}-norm") for p in "12")]
        order = below.spelled().replace("max", "∞") if below else self.choose("the norm", *usual)
        if order not in _NORMS or (term.kind in terms.MATRICES and order == "2"):
            raise Unreadable("only the 1-norm, the 2-norm and the largest entry are tested", node.at)
        if term.kind in terms.MATRICES:  # the largest sum of a row, or of a column
            axis, order = int(order == "∞"), "∞"
            term = terms.mapped(lambda matrix: absolute(matrix).sum(axis=axis), term, "vector")
        return self._scripted(terms.mapped(_NORMS[order], term, "number"), powers)

    def _truth(self, condition: Node) -> Callable[[Point], bool]:
        clauses, after = clauses_of(condition)
        tests: list[tuple[Formula, Callable[[Value, Value], bool], Formula]] = []
        for clause in clauses:
            if after or not clause.signs or not set(clause.signs) <= _COMPARISONS.keys():
                raise Unreadable("this condition is not understood", condition.at)
            is_choice = all(is_member(x, self.names.counters) for x in clause.entries)
            self.asks_about(self.variable(clause.entries[0]))
            sides = self.members(clause.entries) if is_choice else list(map(self.number, clause.entries))
            tests += zip(sides, map(_COMPARISONS.__getitem__, clause.signs), sides[1:], strict=False)
        return lambda point: all(holds(left(point), right(point)) for left, holds, right in tests)

    def _indicator(self, condition: Node) -> Term:
        holds = self._truth(condition.parts[0] if condition.kind == "bracket" else condition)
        return Term("number", lambda point: ONE if holds(point) else ZERO)

    def _cases(self, node: Node) -> Term:
        if any(len(row.parts) != 2 for row in node.parts):
            raise Unreadable("a case needs a value and a condition", node.at)
        is_rest = [row.parts[1].text.strip() in ("otherwise", "else") for row in node.parts]
        tests = [None if rest else self._truth(row.parts[1]) for row, rest in zip(node.parts, is_rest, strict=True)]
        values = [self.number(row.parts[0]) for row in node.parts]

        def value(point: Point) -> Value:
            for test, formula in zip(tests, values, strict=True):
                if not test or test(point):
                    return formula(point)
            raise Undefined

        return Term("number", value)

    def action(self, node: Node) -> Formula:
        head, *rest = node.factors
        if head.base.text in ("argmax", "argmin"):
            return self.term(node).at
        is_best = letter_of(head) == "a" and "*" in head.spelled()
        if not (is_policy(head) or is_best) or len(rest) != 1 or not self._are_members(rest[0]):
            raise Unreadable(f"{node.written()} is not known to be any state or action", node.at)
        label = renamed(head, "pi") if is_best else head
        policy, (state, *_) = policy_of(self, label, picks=True), self.members(rest[0].parts[0].entries)

        def chosen(point: Point) -> int:
            if (action := policy(point).action(state(point))) is None:
                raise Undefined
            return action

        return chosen

    def side(self, node: Node) -> Term:
        """A whole side, which may be an action."""
        if (
            is_member(node, ())
            and len(node.factors) == 2
            and self._are_members(node.factors[1])
            and letter_of(node.factors[0]) in ("pi", "a")
        ):
            return Term("action", self.action(node))
        return self.term(node)


@per_node
def _constant(number: Node) -> Term:
    value = decimal_number(number.text)
    return terms.constant(fmpq(value.p, value.q))


def _as_identity(node: Node) -> Node | None:
    return None if node.parts else Node("NAME", "I", node.at)
