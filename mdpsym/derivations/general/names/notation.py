"""The parts of a written name: which of them are variables, times, policies and parameters."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mdpsym.algebra.expressions.symbols import canonical_name
from mdpsym.derivations.general.mdps.paths import Role
from mdpsym.derivations.kinds import kind_of, letter_of, letters_of
from mdpsym.derivations.letters import (
    COUNTING,
    DECISION_RULES,
    FIRST_STATES,
    PARAMETERS,
    PROBABILITIES,
    REWARDS,
    SAMPLES,
    VALUES,
)
from mdpsym.derivations.syntax.parser import Node, per_node
from mdpsym.derivations.syntax.reach import product_of
from mdpsym.derivations.syntax.vocabulary import BOLD_MARK, MADE_UP

_ROLES: dict[str, Role] = {**dict.fromkeys("sSxXyzij", "state"), **dict.fromkeys("aAuUb", "action")}
_ROLES |= dict.fromkeys(REWARDS, "reward")
_WITHOUT_POWERS = VALUES | {"pi", "G", "A", "theta", "w"}  # on these, a superscript that counts is an index
TERM_NUMBER = "#"  # the counter of a sum that is written with dots
INNER_NUMBER = "m" + MADE_UP  # and of a product or an inner sum that is


class Variable(NamedTuple):
    """A state, an action or a reward. s″ is at `level` 2 from now, and S_{t+2} at `level` 2 from its `base` t."""

    role: Role
    letter: str
    level: int
    is_timed: bool = False
    base: Node | None = None

    @property
    def key(self) -> str:
        """S_t and s_t are one variable, but S and s are two."""
        if self.is_timed:
            return f"{self.role} {self.base.spelled() if self.base else ''}{self.level:+}"
        return self.letter + "'" * self.level

    @property
    def is_numbered(self) -> bool:
        """As s_4 is, which may be a state of an example."""
        return self.is_timed and not self.base and self.level > 0

    def other(self, role: Role, shift: int = 0) -> Variable:
        """The state or action of the same step, or of another."""
        letter = self.letter if role == self.role else role[0].upper() if self.letter.isupper() else role[0]
        return self._replace(role=role, letter=letter, level=self.level + shift)


class Clause(NamedTuple):
    """What stands between two commas, such as s or S_t = s."""

    entries: tuple[Node, ...]
    signs: tuple[str, ...]


@dataclass
class Name:
    """Q^π_k(s, a; θ) has the letter Q, a policy, an index, two arguments and a parameter."""

    head: Node  # the letter with its labels
    letter: str
    mark: str  # its accents and primes
    written: str
    policy: Node | None = None
    parameter: Node | None = None
    indices: list[Node] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # other labels, such as * and old
    arguments: list[Clause] = field(default_factory=list)  # those in its scripts come first
    given: list[Clause] = field(default_factory=list)
    scripts: list[Node] = field(default_factory=list)  # powers and transposes, which act on its value
    is_applied: bool = False  # whether the bracket after it is its own

    @property
    def at(self) -> int:
        return self.head.at

    @property
    def stem(self) -> str:
        return " ".join([self.letter + self.mark, *self.tags])

    def of_the_path(self) -> Name:
        """With τ as its one argument."""
        return replace(self, arguments=[Clause((Node("NAME", "tau", self.at),), ())])


@per_node
def mark_of(node: Node) -> str:
    if node.text.isascii() and not node.parts:
        return ""
    accents = "".join(c for c in node.base.text if unicodedata.combining(c) and c != BOLD_MARK)
    return accents + "".join(script.text for script in node.scripts if script.text == "'")


@per_node
def is_index(node: Node) -> bool:
    """Whether it counts, as t + 1 and n do, and ij and old do not."""
    if node.kind == "product" and sum(part.base.kind == "NAME" for part in node.parts) > 1:
        return False
    if node.kind == "INFINITY":
        return False
    if node.kind in ("NAME", "TEXT"):
        return node.kind == "NAME" and (letter_of(node) in COUNTING or node.text == TERM_NUMBER)
    if node.kind == "scripted" and node.base.kind == "NAME" and any(x.text != "'" for x in node.scripts):
        return False
    return node.kind != "OPERATOR" and all(is_index(x) or x.kind == "OPERATOR" for x in node.parts)


@per_node
def split_index(index: Node) -> tuple[Node | None, int]:
    """t + n - 1 as t + n and -1."""
    rest, level = [], 0
    for term in index.parts if index.kind == "sum" else [index]:
        if (text := term.spelled()).removeprefix("-").isdecimal() and len(text) < 9:
            level += int(text)
        else:
            rest.append(term)
    return (None if not rest else rest[0] if len(rest) == 1 else Node("sum", "", index.at, tuple(rest))), level


def variable_of(node: Node, counters: Container[str] = ()) -> Variable | None:
    """An i or j is a state, unless it is among the `counters` of the sums around it."""
    if (letter := letter_of(node)) not in _ROLES or letter in counters:
        return None
    return _variable(node, counters) if "i" in counters or "j" in counters else _uncounted_variable(node)


@per_node
def _uncounted_variable(node: Node) -> Variable | None:
    return _variable(node, ())


def _variable(node: Node, counters: Container[str]) -> Variable | None:
    if node.base.kind != "NAME":
        return None
    letter = letter_of(node)
    below, above = node.script("SUB"), node.script("SUP")
    is_sample = not above or above.spelled().strip("()") in SAMPLES
    if letter in "sa" and any(x and x.kind in ("NAME", "TEXT") and not is_index(x) for x in (below, above)):
        return Variable(_ROLES[letter], node.spelled(), 0)  # a particular one, such as a^* or s_top
    if not is_sample:
        return None
    if BOLD_MARK in node.base.text and letter in "XYU":  # a vector over the states
        return None
    role, mark = _ROLES[letter], mark_of(node)
    if any(script.kind == "POSTFIX" and script.text != "'" for script in node.scripts):
        return None
    if not below:
        return Variable(role, letter + mark.rstrip("'"), mark.count("'"))
    below = _sample_and_time(below)[1]
    if mark or not is_index(below) or below.kind == "items":
        return None
    if below.text in ("i", "j") and below.text not in counters and letter not in "SA":  # the i-th of a list
        return Variable(role, below.text, 0) if role == "state" else None
    base, level = split_index(below)
    return Variable(role, letter, level, True, base)


def _sample_and_time(below: Node) -> tuple[str, Node]:
    pair = below.entries if below.separators == [","] else below.factors
    is_sampled = len(pair) == 2 and pair[0].text in SAMPLES and (below.separators or pair[1].text == "t")
    return (pair[0].text, pair[1]) if is_sampled else ("", below)


def sample_of(variable: Node) -> str:
    """Return the i of s_t^i or s_{i,t}, which is in the i-th sampled episode."""
    below, above = variable.script("SUB"), variable.script("SUP")
    label = above.spelled().strip("()") if above else ""
    return label if label in SAMPLES else _sample_and_time(below)[0] if below else ""


def state_beside(action: Node, body: Sequence[Node]) -> Node | None:
    """Return the state that the action is first paired with, as s′ is in Q(s′, a)."""
    pairs = (x.entries for factor in body for x in factor.walk() if len(x.entries) == 2)
    beside = (x for pair in pairs if action.spelled() in map(Node.spelled, pair) for x in pair)
    return next((x for x in beside if (variable := variable_of(x)) and variable.role == "state"), None)


def is_path(node: Node) -> bool:
    return node.base.kind == "NAME" and (letter_of(node) == "tau" or (node.kind, node.text) == ("NAME", "T"))


def is_parameter(node: Node) -> bool:
    return node.base.kind == "NAME" and letter_of(node) in PARAMETERS


def is_policy(node: Node) -> bool:
    return node.base.kind == "NAME" and letter_of(node) in DECISION_RULES


def clauses_of(inside: Node) -> tuple[list[Clause], list[Clause]]:
    """Those before the first bar, and those after it."""
    halves: tuple[list[Clause], list[Clause]] = ([], [])
    half, entries, signs = 0, list[Node](), list[str]()
    for entry, separator in zip(inside.entries, [*inside.separators, ","], strict=True):
        entries.append(entry)
        if (sign := separator.replace("∧", ",")) not in (",", "|", "‖"):
            signs.append(sign)
            continue
        inner = entry.parts[0].separators if not signs and entry[:2] == ("bracket", "()") else []
        is_list = set(inner) == {","} and (half or inside.separators[:1] == ["|"])
        if "=" in inner or is_list:  # as in E[G | (S_t = s, A_t = a)]
            halves[half].extend(clauses_of(entry.parts[0])[0])
            half, entries = half or int(sign != ","), []
            continue
        is_run = not signs and entry.kind == "product" and all(variable_of(x) or x.kind == "DOTS" for x in entry.parts)
        halves[half].extend(
            [Clause((x,), ()) for x in entry.parts] if is_run else [Clause(tuple(entries), tuple(signs))]
        )
        half, entries, signs = half or int(sign != ","), [], []
    return halves


def is_member(node: Node, counters: Container[str]) -> bool:
    """Whether it is a variable, or the action that a policy or an argmax picks."""
    head, *rest = node.factors
    is_choice = bool(rest) and (is_policy(head) or letter_of(head) == "a" or head.base.text in ("argmax", "argmin"))
    return is_choice or variable_of(node, counters) is not None


def are_arguments(bracket: Node, counters: Container[str]) -> bool:
    if bracket.kind != "bracket" or bracket.text not in ("()", "[]", "{}"):
        return False
    inside = bracket.parts[0]
    variables = [variable_of(x, counters) for x in inside.factors]
    if inside.kind == "items" or (
        all(variables) and [x.key for x in variables[:2] if x] == ["s", "a"]
    ):  # as in r(sas′)
        return True
    if len(choice := inside.factors) == 2 and letter_of(choice[0]) == "pi" and choice[1].spelled() in ("(s)", "(x)"):
        return True  # as in P_{ss′}(π(s))
    is_own = is_path(inside) or is_parameter(inside) or is_policy(inside) or variable_of(inside, counters) is not None
    is_factor = letter_of(inside) in ("u", "U", "r", "R")
    return is_own and not is_factor


def with_arguments(factors: Sequence[Node]) -> list[Node]:
    """Return the factors, with a name and the bracket after it as one."""
    joined: list[Node] = []
    for factor in factors:
        is_applied = joined and joined[-1].base.kind == "NAME" and are_arguments(factor.base, ())
        joined.append(product_of([joined.pop(), factor]) if is_applied else factor)
    return joined


def name_of(node: Node, bracket: Node | None = None, counters: Container[str] = ()) -> Name:
    """`bracket` holds its arguments. A superscript that counts is a power, except on a value, a policy or a return."""
    has_powers = letter_of(node) not in _WITHOUT_POWERS and not (bracket and letter_of(node) in ("r", "R", "p", "d"))
    is_number = kind_of(node) == "number"
    name, labels = Name(node, letter_of(node), mark_of(node), node.written()), list[Node]()
    for script in node.scripts:
        if script.kind == "POSTFIX":
            name.tags += [script.text] * (script.text != "'")
        elif script.kind == "SUP" and (
            _is_power(script.parts[0], has_powers) or (is_number and script.parts[0].kind == "sum")
        ):
            name.scripts.append(script)
        else:
            labels += _labels(script.parts[0], counters)
    for label in (x for x in labels if not any(_is_start(x, other) for other in labels)):
        _add_label(name, label, counters)
    if node.scripts[-1:] and node.scripts[-1].text == "'" and name.policy and name.policy.kind == "NAME":
        name.policy = Node("scripted", "", node.at, (name.policy, node.scripts[-1]))  # v_π′ is meant as v_{π′}
        name.mark = name.mark.removesuffix("'")
    if name.scripts:
        parts = tuple(part for part in node.parts if part not in name.scripts)
        name.head = node._replace(parts=parts) if parts[1:] else node.base
    if bracket:
        name.is_applied, name.written = True, name.written + bracket.base.written()
        name.scripts += bracket.scripts
        for clauses, into in zip(clauses_of(bracket.base.parts[0]), (name.arguments, name.given), strict=True):
            for clause in clauses:
                entry = clause.entries[0]
                if not clause.signs and is_parameter(entry):
                    name.parameter = entry
                elif not clause.signs and is_policy(entry) and not variable_of(entry):
                    name.policy = entry
                elif into is name.arguments and name.letter in VALUES and into and _is_time(entry, counters):
                    name.indices.append(entry)  # as in v(s, t)
                else:
                    into.append(clause)
    return name


def _is_time(node: Node, counters: Container[str]) -> bool:
    has_letter = any(part.text in ("t", "h", "H", "N") for part in node.walk())
    return has_letter and is_index(node) and not variable_of(node, counters)


def is_transposed(node: Node) -> bool:
    above = node.script("SUP")
    return above is not None and above.spelled() in ("⊤", "T") and node.base.kind != "OPERATOR"


def _is_power(above: Node, has_powers: bool) -> bool:
    if above.spelled() in ("⊤", "T", "-1") or (above.kind != "NAME" and letters_of([above]) == {"gamma"}):
        return True
    return above.kind != "bracket" and is_index(above) and (has_powers or above.spelled() == "2")


def _labels(script: Node, counters: Container[str]) -> Iterator[Node]:
    for entry in script.entries if script.separators != [":"] else [script]:
        if entry.kind == "product" and all(variable_of(part, counters) for part in entry.parts):
            yield from entry.parts
        elif len(entry.factors) == 3 and variable_of(entry.parts[0], counters) and is_policy(entry.parts[1]):
            yield from (entry.parts[0], entry._replace(parts=entry.parts[1:]))  # as in P_{sπ(s)}
        else:
            yield entry.parts[0] if entry.kind == "bracket" and is_index(entry) else entry


def _add_label(name: Name, label: Node, counters: Container[str]) -> None:
    variable = variable_of(label, counters)
    if BOLD_MARK in name.head.base.text and label.text in ("S", "X"):
        return  # a vector over all the states
    if is_policy(label) and not name.policy:
        name.policy = label
    elif name.letter in PROBABILITIES | REWARDS and len(label.factors) == 2 and is_policy(label.factors[0]):
        name.arguments.append(Clause((label,), ()))
    elif is_parameter(label):
        name.parameter = label
    elif variable and variable.role != "reward" and (not is_index(label) or name.letter in PROBABILITIES):
        name.arguments.append(Clause((label,), ()))
    elif is_index(label):
        name.indices.append(label)
    elif label.text != "gamma":  # some books mark what is discounted
        name.tags.append(canonical_name(label.spelled()))


def _is_start(label: Node, beside: Node) -> bool:
    """In d_μ^π, the μ says how the paths start."""
    return label.spelled() in FIRST_STATES and letter_of(beside) == "pi"


def roles_of(clauses: Sequence[Clause], counters: Container[str]) -> tuple[str, ...]:
    """What each argument is: a state, an action, a reward, a path, or something else."""

    def role(node: Node) -> str:
        if variable := variable_of(node, counters):
            return variable.role
        return "action" if is_member(node, counters) else "path" if is_path(node) else "other"

    return tuple(role(clause.entries[0]) for clause in clauses)
