"""Shorthands for a sum over the slot of a distribution: an entropy, a divergence, and a mean such as V^π(ρ)."""

from __future__ import annotations

from collections.abc import Sequence

from mdpsym.derivations.general.names.notation import is_policy, variable_of
from mdpsym.derivations.kinds import letter_of
from mdpsym.derivations.letters import FIRST_STATES, REWARDS, TRANSITIONS, VALUE_FUNCTIONS
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.reach import enclosed, product_of
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.vocabulary import MADE_UP

# The distributions are p and q, and z is what they are over.
_SUMS = {
    "H": r"-\sum_z p \log(p)",
    "KL": r"\sum_z p \log(\frac{p}{q})",
    "TV": r"\frac12 \sum_z |p - q|",
    "E": r"\sum_z p q",
}
_SLOT = "·"
_ACTION, _STATE = "a" + MADE_UP, "s" + MADE_UP


def written_out(head: Node, rest: Sequence[Node]) -> tuple[Node, int] | None:
    """Return the sum that `head` and some of the factors after it stand for, and how many of those there are."""
    if rest and (value := _at_a_distribution(head, rest[0])):
        return value, 1
    name = head.spelled().removeprefix("D_").removeprefix("d_")
    is_split = name == "K" and bool(rest) and rest[0].text == "L"  # two letters in a row are read as a product
    if not rest[is_split:] or (bracket := rest[is_split].base)[:2] not in (("bracket", "()"), ("bracket", "[]")):
        return None
    inside, name = bracket.parts[0], "KL" if is_split else name
    entries = list(inside.entries)
    if letter_of(head) == "E" and (policy := head.script("SUB")) and is_policy(policy):
        pairs = [x.entries for x in inside.walk() if x.separators == [","] and x.entries[1].text == _SLOT]
        if not pairs or inside.separators:
            return None
        name, entries = "E", [product_of([policy, formula_of(f"(·|{pairs[0][0].written()})", head.at)]), inside]
    elif name not in _SUMS or name == "E" or not all(map(_is_a_distribution, entries)):
        return None
    if len(entries) != 1 + (name != "H") or not set(inside.separators) <= {",", "‖", "|"}:
        return None
    member = formula_of(_STATE if letter_of(entries[0].factors[0]) in TRANSITIONS else _ACTION, head.at)
    parts = dict(zip("zpq", [member, *(enclosed(_at(x, member)) for x in entries)], strict=False))
    total = formula_of(_SUMS[name], head.at).replaced(lambda node: parts.get(node.text))
    return rest[is_split].replaced(lambda node: enclosed(total) if node is bracket else None), 1 + is_split


def at_any_state(head: Node, bracket: Node) -> tuple[Node, Node] | None:
    """Return a state and the entry for it, of a whole vector such as V(·) or A^π(·, π′)."""
    is_vector = letter_of(head) in VALUE_FUNCTIONS | REWARDS | {"A"} and bracket[:2] == ("bracket", "()")
    if not is_vector or (inside := bracket.parts[0]).entries[0].text != _SLOT or "|" in inside.separators:
        return None
    state = formula_of(_STATE, head.at)
    return state, product_of([head, bracket.replaced(lambda node: state if node is inside.entries[0] else None)])


def _at_a_distribution(head: Node, bracket: Node) -> Node | None:
    """V^π(ρ) is the mean over the first state, and Q^π(s, π) that over the action."""
    if letter_of(head) not in VALUE_FUNCTIONS | {"A"} or bracket[:2] != ("bracket", "()") or not head.scripts:
        return None
    *state, last = bracket.parts[0].entries
    if not state and last.spelled() in FIRST_STATES and last.spelled() not in head.spelled():
        text, parts = f"∑_{{{_STATE}}} ρ_0({_STATE}) F({_STATE})", {"F": head}
    elif len(state) == 1 and letter_of(last) == "pi" and last.kind != "product":
        text, parts = f"∑_{{{_ACTION}}} p({_ACTION}|z) F(z,{_ACTION})", {"F": head, "p": last, "z": state[0]}
    else:
        return None
    return enclosed(formula_of(text, head.at).replaced(lambda node: parts.get(node.text)))


def _is_a_distribution(node: Node) -> bool:
    """As π(·|s) and P(·|s, a) are, and π(a|s) is where a whole one must stand."""
    head, *rest = node.factors
    if len(rest) != 1 or rest[0].kind != "bracket" or rest[0].parts[0].separators[:1] != ["|"]:
        return False
    outcome = rest[0].parts[0].entries[0]
    return (is_policy(head) or letter_of(head) in TRANSITIONS) and (outcome.text == _SLOT or bool(variable_of(outcome)))


def _at(function: Node, member: Node) -> Node:
    outcome = function.factors[1].parts[0].entries[0] if _is_a_distribution(function) else None
    return function.replaced(lambda node: member if node is outcome or node.text == _SLOT else None)
