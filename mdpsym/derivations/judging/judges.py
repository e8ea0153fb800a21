"""The two ways to decide a step, and which of them has the last word.

A proof settles it. Otherwise it is tested on random MDPs, which know what the proof's opaque names mean.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import sympy as sp

from mdpsym.algebra.expressions.symbols import GREEK
from mdpsym.derivations.faults import IN_ARITHMETIC
from mdpsym.derivations.general.first_pass import outline_of
from mdpsym.derivations.general.names.context import Context
from mdpsym.derivations.general.names.notation import variable_of
from mdpsym.derivations.general.names.translation import Outline
from mdpsym.derivations.general.premises import premise_for, related_values
from mdpsym.derivations.general.preparation import Statement
from mdpsym.derivations.general.statements import Tested, tested
from mdpsym.derivations.judging.judge import Judge
from mdpsym.derivations.judging.outcome import StepOutcome
from mdpsym.derivations.kinds import is_number, letters_of
from mdpsym.derivations.letters import COUNTING, LENGTHS, MEANS, MODEL, ON_A_PATH, REWARDS, SHARES, STATES, VALUES
from mdpsym.derivations.meaning.names import letters_in
from mdpsym.derivations.meaning.scope import GAMMA, Scope
from mdpsym.derivations.nearby_values import Settings
from mdpsym.derivations.proof.opaque_terms import Entry, Tail, is_counting, leaves_of
from mdpsym.derivations.repairs import repairs_of
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.reach import free_names, has_zero_put_in
from mdpsym.derivations.syntax.relation_chains import RelationChain
from mdpsym.errors import listed

_MOST_REPAIRS, _LARGEST_REPAIRED = 60, 130  # the latter in nodes, as each repair is read afresh
_NEVER_REDEFINED = VALUES | MODEL | ON_A_PATH | COUNTING | SHARES | {"pi", "G", "E", "nabla"}
_NOT_EXACT = "it is not shown to be exact, and the error of an approximation is not judged"


@dataclass
class Judges:
    """For the steps of one chain with these `sides`. It `is_supposed` if it has a premise or a condition."""

    symbolic: Judge
    context: Context
    settings: Settings
    sides: list[Node]
    nearby: list[RelationChain]
    is_supposed: bool = False
    is_doubted: bool = False  # whether its layout leaves some doubt, which only a repair outweighs
    supposed: Sequence[RelationChain] = ()  # its conditions, and the premise of its arrow
    signs: Sequence[str] = ()  # between the sides, if all of them could be read

    @cached_property
    def _outline(self) -> Outline:
        return replace(outline_of(self.sides, self.context), has_bound=bool(set(self.signs) & set("<≤>≥")))

    @cached_property
    def _given(self) -> set[str]:
        """The letters for which a sentence nearby has an equation."""
        return {x.sides[0][0].text for x in self.nearby if x.sides[0] and x.signs in (["="], [":="])}

    def judged(self, left: Node, relation: str, right: Node, seeks_slips: bool = True) -> StepOutcome:
        """Return the outcome of one step. Unless it `seeks_slips`, no small change is tried. Raises only TooLarge."""
        has_model = self.symbolic.scope.model is not None
        is_brief = not has_model and relation in "=≈"  # an identity is quick to see, and a point of failure is not
        proof = self.symbolic.judged(left, relation, right, may_refute=not is_brief)
        test = None if has_model or proof.status == "proved" else self._tested(left, relation, right, seeks_slips)
        is_tested = test is not None and test.outcome.status == "tested"
        # The random episodes pay nothing after T, which must not excuse a finite sum with a term too many.
        is_of_rewards = (letters_in(left) | letters_in(right)) - COUNTING <= REWARDS | {"gamma"}
        is_of_rewards &= not any(map(_is_endless, (left, right)))
        if is_brief and proof.status != "proved" and (is_of_rewards or not is_tested):
            proof = self.symbolic.judged(left, relation, right)
        if test and is_tested and proof.status != "proved":
            return proof if is_of_rewards and proof.status == "wrong" else test.outcome
        if proof.status in ("proved", "rounded"):
            return proof
        if test and test.outcome.status == "wrong" and not proof.facts:
            return test.outcome
        if proof.at is None:
            proof = self.settings.judged(proof, self.symbolic, left, relation, right, self.nearby)
        if has_model and proof.status == "undecided":
            # What holds for every MDP holds for this one, but what fails on another says nothing of it.
            test = self._tested(left, relation, right, seeks_slips=False)
            return test.outcome if test and test.outcome.status == "tested" and not test.has_notes else proof
        may_be_a_slip = seeks_slips and relation == "=" and not (has_model or (test and test.is_excused))
        if may_be_a_slip and (slip := self._slip_in_algebra(proof, left, right)):
            # An MDP shows more than values for the series within a mean do.
            is_shown = test and test.outcome.is_slip and test.has_values and MEANS & letters_of([left, right])
            return test.outcome if test and is_shown else slip
        if proof.status == "wrong":
            proof = self._unless_doubted(proof, left, relation, right)
        if not test or proof.status in ("proved", "rounded") or not _is_overruled(proof, test, left, right):
            return proof
        if test.outcome.status == "wrong":
            return test.outcome
        return replace(
            test.outcome, sides=proof.sides, facts=proof.facts, is_open=test.outcome.is_open or proof.is_open
        )

    def _tested(self, left: Node, relation: str, right: Node, seeks_slips: bool) -> Tested | None:
        sign, seeks_slips = ("=", False) if relation == "≈" else (relation, seeks_slips)
        premise = premise_for(left, right, [*self.supposed, *self.nearby]) if sign in "<≤>≥" else None
        statement = Statement(left, sign, right, self.context, self._outline, premise, seeks_slips=seeks_slips)
        test = tested(statement)
        if seeks_slips and test and test.was_spared and relation == "=" and self._is_detour(left, right):
            again = tested(statement._replace(is_detour=True))
            test = again if again and again.outcome.fault else test
        if test and relation == "≈":
            is_exact = test.outcome.status == "tested" and not test.has_notes
            return test if is_exact else Tested(StepOutcome("undecided", reason=_NOT_EXACT), has_values=False)
        if (
            test
            and test.outcome.status == "wrong"
            and (doubt := self._condition_on(test.outcome, left, relation, right))
        ):
            return test._replace(outcome=replace(test.outcome.doubted(doubt), is_open=True))
        return test

    def _is_detour(self, left: Node, right: Node) -> bool:
        """Whether the chain holds for every MDP once one of these sides is left out."""
        places = [i for i, side in enumerate(self.sides) if side is left or side is right]
        for i in (i for i in places if 0 < i < len(self.sides) - 1 and self.signs[i - 1 : i + 1] == ["=", "="]):
            before, after = self.sides[i - 1], self.sides[i + 1]
            test = tested(Statement(before, "=", after, self.context, self._outline, seeks_slips=False))
            if test and test.outcome.status == "tested":
                return True
        return False

    def _condition_on(self, refuted: StepOutcome, left: Node, relation: str, right: Node) -> str | None:
        """Return what the text says of the step that the random MDPs did not keep to."""
        if self.is_supposed and (not refuted.is_slip or refuted.fault == "weight"):
            return "it has a premise or a condition"
        related = related_values(self.nearby)
        is_ordered = any(sign != "=" and letters <= letters_of([left, right]) for sign, letters in related)
        if relation != "=" and refuted.fault != "direction" and is_ordered:
            return "a sentence compares its values"
        if refuted.fault in ("policy", "second policy", "meaning") and any(sign == "=" for sign, _ in related):
            return "a sentence says that two values are equal"
        may_be_chosen = not refuted.is_slip and refuted.fault != "direction"  # the action
        variables = self.symbolic.letters.counting | ({"a"} if may_be_chosen else set())
        given = sorted(self._given & variables & (free_names(left) ^ free_names(right)))
        given += sorted(self._defined_after(left) & (letters_in(left) ^ letters_in(right)) - _NEVER_REDEFINED)
        return f"a sentence says what {GREEK.get(given[0], given[0])} is" if given else None

    def _defined_after(self, side: Node) -> set[str]:
        """The letters for which a later remark has an equation, which the random MDPs knew nothing of."""
        later = (x for x in (*self.supposed, *self.nearby) if x.sides[0] and x.start > side.at)
        return {x.sides[0][0].text for x in later if x.signs in (["="], [":="])}

    def _slip_in_algebra(self, proof: StepOutcome, left: Node, right: Node) -> StepOutcome | None:
        """Refute a step that a doubt would spare, if a small change makes an identity of it.

        That may be with the text's definitions, or whatever its names mean.
        """
        is_firm = proof.status == "wrong" and not (self.is_doubted or self._not_general(proof))
        if is_firm and not self._may_take_a_discount(proof, left, right):
            return None
        if slip := self._repaired(proof, self.symbolic.scope, left, right):
            return slip
        may_read_otherwise = proof.at is not None or any(facts.used or facts.doubts for facts in proof.facts)
        if not (self.context.is_document and may_read_otherwise):
            return None
        plain = Judge(Scope(), self.symbolic.letters).judged(left, "=", right)
        is_algebra = not any("return" in facts.marks for facts in plain.facts)
        return self._repaired(plain, Scope(), left, right) if is_algebra else None

    def _repaired(self, proof: StepOutcome, scope: Scope, left: Node, right: Node) -> StepOutcome | None:
        has_failed = (proof.as_read or proof.status == "wrong") and proof.sides
        if not has_failed or any(facts.doubts or "given" in facts.marks for facts in proof.facts):
            return None
        first, second = map(_names_in, proof.sides)
        if ((first or second) and not first & second) or "0" in (left.text, right.text):  # it says what a name is
            return None
        parts = [part for side in (left, right) for part in side.walk()]
        has_choice = any(x.text in ("argmax", "argmin") for x in parts)  # which no factor moves
        if has_choice or len(parts) > _LARGEST_REPAIRED:
            return None
        judge = Judge(scope, self.symbolic.letters)
        # The equation of one state of an example is often that of another but for its number.
        is_numbered = any((x := variable_of(part)) and x.role == "state" and x.is_numbered for part in parts)
        is_a_case = is_numbered or (has_zero_put_in([left, right]) and "sum" not in letters_of([left, right]))
        faults = [x for x in IN_ARITHMETIC if not (is_a_case and x == "index")]
        repairs = islice(repairs_of([left, right], faults), _MOST_REPAIRS)
        return next(
            (proof.mended(advice, fault) for sides, advice, fault in repairs if judge.is_identity(*sides)), None
        )

    def _not_general(self, proof: StepOutcome) -> str | None:
        """Return why a file may not mean the step as it was read. It takes a repair to outweigh that."""
        if not (self.context.is_document and proof.sides) or self.symbolic.scope.model:
            return None
        if any(0 < since < self.symbolic.scope.display - 1 for facts in proof.facts for since in facts.since):
            return "it uses what an earlier display gave, which may be of another example"
        if any(x.patterns for x in proof.facts) and any("digits left out" in x.marks for x in proof.facts):
            return "its dots may stand for terms that follow no pattern"
        if all(isinstance(side, Entry) for side in proof.sides):
            return "it may be about the entries of an example"
        first, second = map(_names_in, proof.sides)
        if apart := sorted(first ^ second):
            return f"the text does not say what {listed(apart, most=4)} must be"
        if given := sorted(first & self._given):
            return f"a sentence says what {given[0]} is"
        if any("return" in facts.marks or facts.used for facts in proof.facts) and first - REWARDS - STATES:
            return "notes differ in how they mean its names, and no small change would mend it"
        symbols = sp.Tuple(*proof.sides).free_symbols
        numbered = (x for x in sp.Tuple(*proof.sides).atoms(Entry) if not x.free_symbols)  # the unknowns x_1 and x_2
        names = [*(x.name for x in symbols if not is_counting(x)), *map(str, numbered)]
        if unknown := sorted(x for x in names if not is_number(x)):
            return f"the text does not say what kind of thing {listed(unknown, most=4)} is"
        if symbols and all(x.name in COUNTING for x in symbols) and not first:
            return f"it may be about a particular {min(x.name for x in symbols)}"
        return None

    def _unless_doubted(self, proof: StepOutcome, left: Node, relation: str, right: Node) -> StepOutcome:
        if self._may_take_a_discount(proof, left, right):
            return replace(proof.doubted("it may be meant for a particular γ"), is_solved=True)
        if count := self._count_of_one_side(proof):
            return proof.doubted(f"{count} may be the length of the episode")
        if relation in "<>" and self._is_contradiction(proof):
            return proof.doubted("it may be supposed, to reach a contradiction")
        needs_a_range = relation in "<>≤≥" or any(x.kind == "root" for side in (left, right) for x in side.walk())
        if needs_a_range and (free := self._without_a_range(proof)):
            return replace(proof.doubted(f"the text may restrict {free}"), is_open=True)
        return proof.doubted(doubt) if (doubt := self._not_general(proof)) else proof

    def _count_of_one_side(self, proof: StepOutcome) -> str | None:
        names = [{x.name for x in side.free_symbols} for side in proof.sides]
        counts = sorted((names[0] ^ names[1]) & (LENGTHS | {"tau"})) if names and self.context.is_document else []
        return counts[0] if counts else None

    def _is_contradiction(self, proof: StepOutcome) -> bool:
        """Whether the sides of a strict bound are equal, by what a file has laid down before."""
        return self.context.is_document and len(set(proof.sides)) == 1 and any(facts.used for facts in proof.facts)

    def _without_a_range(self, proof: StepOutcome) -> str | None:
        """In a file, a bound is seldom meant of all real numbers, and its range may be given in words."""
        free = (x for x, interval in proof.domain.items() if not any(end.is_finite for end in interval))
        return min((GREEK.get(x.name, x.name) for x in free), default=None) if self.context.is_document else None

    def _may_take_a_discount(self, proof: StepOutcome, left: Node, right: Node) -> bool:
        """Notes often give γ in a picture, or in words that are not understood."""
        symbols = [side.free_symbols for side in proof.sides]
        letters = [letters_in(side) for side in (left, right)]
        shares = [x.text for side in (left, right) for x in side.walk() if x.kind == "NUMBER" and x.text[:2] == "0."]
        is_put_in = bool(shares) and ("G" in letters[0] | letters[1]) and "gamma" not in letters[0] | letters[1]
        is_put_in |= any(left.spelled().replace("γ", share) == right.spelled() for share in shares)
        return self.context.is_document and (is_put_in or symbols in ([set(), {GAMMA}], [{GAMMA}, set()]))


def _is_endless(side: Node) -> bool:
    return any(x.kind == "INFINITY" or (x.parts and x.parts[-1].kind == "DOTS") for x in side.walk())


def _is_overruled(proof: StepOutcome, test: Tested, left: Node, right: Node) -> bool:
    """Whether the test says more than the failed proof, to which each value, probability and sum is an unknown."""
    outcome, sides = test.outcome, sp.Tuple(*proof.sides)
    if proof.status == "wrong" and outcome.status == "wrong":
        return sides.has(Tail) or (test.has_values and sides.has(Entry))
    if proof.status == "wrong":
        return outcome.is_open and (test.is_excused or test.has_values) and sides.has(Entry)
    if outcome.status == "wrong" or test.is_excused or (outcome.is_open and not proof.sides):
        return True
    if proof.at is not None:  # the one that read further has the better reason
        return outcome.at is None or outcome.at > proof.at
    has_binder = any(part.kind == "OPERATOR" or part.text == "E" for side in (left, right) for part in side.walk())
    return has_binder and proof.is_open


def _names_in(side: sp.Expr) -> set[str]:
    """Return its symbols and the letters of its sequences, other than γ, λ and what counts."""
    entries = {re.split(r"[_^(]", x.template)[0] for x in side.atoms(Entry) if x.free_symbols}
    others = (x for x in leaves_of(side) if not (x.args and x.free_symbols) and not (x.is_Symbol and is_counting(x)))
    return entries | {GREEK.get(str(x), str(x)) for x in others} - {"γ", "λ"}
