"""Hypotheses on values, such as u ≤ v. Under one, a bound is tried only on the vectors that meet it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from mdpsym.derivations.general.names.definitions import head_of
from mdpsym.derivations.general.names.notation import Name
from mdpsym.derivations.kinds import letters_of
from mdpsym.derivations.letters import OPERANDS, STATE_VALUES, VALUES
from mdpsym.derivations.syntax.parser import Node, tree_of
from mdpsym.derivations.syntax.reach import enclosed, free_names, product_of
from mdpsym.derivations.syntax.relation_chains import RelationChain
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.tokens import Token
from mdpsym.errors import MDPError

_LONGEST_NAME = 24  # tokens


class Premise(NamedTuple):
    margin: Node  # the greater side less the other, at the state and action where that is least
    written: str


def premise_for(left: Node, right: Node, stated: Iterable[RelationChain]) -> Premise | None:
    """Return the first of these that orders two vectors of the step, and is not the step itself."""
    spelled = {x.spelled() for side in (left, right) for x in side.walk()}
    own = {head[0].head.spelled() for side in (left, right) if (head := head_of(side)) and not head[1]}
    for chain in stated:
        if chain.signs in (["≤"], ["≥"], ["<"], [">"]) and max(map(len, chain.sides)) <= _LONGEST_NAME:
            with suppress(MDPError):
                sides = [tree_of(side, 0) for side in chain.sides]
                names = [name for side in sides if (name := _vector_of(side))]
                heads = {name.head.spelled() for name in names}
                if len(heads) == 2 and heads <= spelled and heads != own and any(map(_is_free, names)):
                    return _premise(sides, chain.signs[0])
    return None


def related_values(stated: Iterable[RelationChain]) -> list[tuple[str, set[str]]]:
    """Return the sign and the letters of each that relates values alone, as V^* ≤ V and v_π = v_* do."""
    found = []
    for chain in stated:
        letters = {side[0].text[:1] if side and side[0].kind == "NAME" else "" for side in chain.sides}
        if chain.signs and set(chain.signs) <= set("<≤>≥") and letters <= VALUES:
            found.append((chain.signs[0], letters))
        elif chain.signs == ["="] and letters <= STATE_VALUES and all(map(_is_labelled, chain.sides)):
            found.append(("=", letters))
    return found


def _is_labelled(side: list[Token]) -> bool:
    with suppress(MDPError):
        return len(side) <= _LONGEST_NAME and bool((name := _vector_of(tree_of(side, 0))) and name.head.scripts)
    return False


def _vector_of(side: Node) -> Name | None:
    head = head_of(side)
    return head[0] if head and not head[1] and head[0].letter in OPERANDS else None


def _is_free(name: Name) -> bool:
    """A policy's values and the iterates are ordered by a theorem, which the text may be about to prove."""
    return not (name.policy or "*" in name.tags or letters_of(name.indices))


def _premise(sides: list[Node], relation: str) -> Premise:
    lesser, greater = sides[:: 1 if relation in "≤<" else -1]
    margin = enclosed(Node("sum", "", lesser.at, (greater, Node("negative", "", lesser.at, (lesser,)))))
    if places := sorted(free_names(margin) & {"s", "s'", "a", "a'", "x"}):
        margin = product_of([formula_of(f"min_{{{','.join(places)}}}", lesser.at), margin])
    return Premise(margin, f"{lesser.written()} ≤ {greater.written()}")
