"""The name on the left of an equation, which decides whether the equation claims something or defines it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp

from mdpsym.derivations import definitions
from mdpsym.derivations.general.names.context import Context, Definition, Key
from mdpsym.derivations.general.names.definitions import definition_from, has_usual_definition, head_of
from mdpsym.derivations.general.names.notation import Name, name_of, split_index
from mdpsym.derivations.kinds import kind_of, letter_of, letters_of
from mdpsym.derivations.letters import HORIZONS, MODEL, REWARDS, TIMES, VALUE_FUNCTIONS
from mdpsym.derivations.meaning.scope import Scope
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.reach import unsigned

Role = Literal[
    "value",  # v_π, q_π, v_* or q_*, which no text can define otherwise
    "quantity",  # one that every MDP has, such as p(s′|s, a), or a plain V(s). An example may give it a formula
    "usual",  # one that books define alike and a text may define its own way, such as G_t, δ_t and J(θ)
    "other",
]


@dataclass
class Subject:
    """`leaf` is the name as proofs know it, and `general` as statements about every MDP do. Either may be None."""

    side: Node
    formula: Node | None
    name: Name | None
    leaf: sp.Expr | None
    general: tuple[Key, Definition] | None

    @staticmethod
    def of(left: Node, right: Node | None, scope: Scope, context: Context) -> "Subject | None":
        head, leaf = head_of(left), definitions.name_opening(left, right, scope)
        if scope.model and leaf is None:
            return None
        if head and head[1] and (right is None or right.spelled() == head[1].spelled() or _is_solved(head[1])):
            head = None  # Tv = v says that v is a fixed point
        if head and kind_of(head[0].head) == "number" and leaf is None:
            head = None
        if head and head[1]:
            leaf = None
        if not head and leaf is None:
            return None
        return Subject(left, right, head and head[0], leaf, head and definition_from(left, right, context.section))

    @property
    def role(self) -> Role:
        name = self.name
        if not name or (self.general and self.general[1].operand):
            return "usual" if name else "other"
        if name.letter in VALUE_FUNCTIONS and not (name.mark or name.indices or name.parameter):
            if name.tags == ["*"] or (name.policy and not name.tags):
                return "value"
            is_vector = self.formula is not None and any(
                letter_of(x) in ("P", "I", "E", "sum") for x in self.formula.walk()
            )
            return "quantity" if self.general and not name.tags and (name.arguments or is_vector) else "other"
        is_backup = self.formula is not None and bool(letters_of([self.formula]) & VALUE_FUNCTIONS)
        if self.is_iterate and is_backup and self.general and name.arguments and not (name.mark or name.parameter):
            is_timed = any(index.spelled()[0] in TIMES | HORIZONS for index in name.indices)
            if is_timed and (name.tags == ["*"] or (name.policy and not name.tags)):
                return "quantity"  # a value with a time limit
        if name.letter == "R" and self.is_recurrence and self.formula and "r" in letters_of([self.formula]):
            return "usual"  # the return, where the reward is r
        if name.letter in REWARDS and name.mark not in ("", "\u0304"):  # a changed reward, as in shaping
            return "other"
        if name.letter in MODEL | {"pi", "U"} and self.general and (name.arguments or name.policy):
            return "quantity" if self.general[0][3] != ("path",) or name.letter != "R" else "usual"
        return "usual" if self.general and has_usual_definition(self.general[0]) else "other"

    @cached_property
    def repeats(self) -> list[Name]:
        """The uses of the same name in the formula, under any index or argument."""
        if not (self.name and self.formula):
            return []
        heads = {id(x.base): x for x in reversed(list(self.formula.walk())) if x.base.kind == "NAME"}
        names = (name_of(x) for x in heads.values() if letter_of(x) == self.name.letter)
        own = self.name.stem, bool(self.name.policy), [len(index.entries) for index in self.name.indices]
        return [x for x in names if (x.stem, bool(x.policy), [len(index.entries) for index in x.indices]) == own]

    @property
    def is_of_the_model(self) -> bool:
        """Whether it gives a reward or a probability by others, and so for any MDP."""
        is_named = self.role == "quantity" and self.name and self.name.letter in MODEL
        return bool(is_named and self.formula and MODEL & letters_of([self.formula]))

    @property
    def is_recurrence(self) -> bool:
        """As v_{k+1} = r + γPv_k is, and v_1 = r_1 + γv_2 is not."""
        is_general = self.name and any(split_index(index)[0] for index in self.name.indices)
        return bool(is_general and self.repeats)

    @property
    def is_objective(self) -> bool:
        """Which may be a loss, and may count its steps from 0 or from 1."""
        return bool(self.name and self.name.letter in ("J", "eta"))

    @property
    def is_iterate(self) -> bool:
        return bool(self.name and self.name.letter in VALUE_FUNCTIONS)

    @property
    def is_sweep(self) -> bool:
        """As V_{k+1} = max_a Σ p(s′|s, a)[r + γV_k(s′)] is, which backs up one iterate through the model."""
        if not (self.name and self.formula and self.is_iterate and self.is_recurrence):
            return False
        own = [x.spelled() for x in self.name.indices]
        is_earlier = any([x.spelled() for x in other.indices] != own for other in self.repeats)
        return is_earlier and bool({"sum", "int", "E", "P"} & letters_of([self.formula]))

    @property
    def is_assignment(self) -> bool:
        """As Q(s, a) = Q(s, a) + α[⋯] is in a program."""
        terms = self.formula.parts if self.formula and self.formula.kind == "sum" else ()
        own = self.side.spelled()
        is_kept = [
            unsigned(term).spelled().replace("*", "") in (own, f"(1-α){own}", f"(1-η){own}", f"(1-τ){own}")
            for term in terms
        ]
        may_count = bool(self.name and self.name.arguments) and self.role != "value"  # as N(s) = N(s) + 1 does
        return any(is_kept) and (may_count or all(x.kind != "NUMBER" for x in terms))


def _is_solved(operand: Node) -> bool:
    return bool(operand.scripts)
