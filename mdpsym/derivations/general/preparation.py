"""One reading of a statement, made ready for trial: its two sides, and the family of MDPs that it is about."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from flint import fmpq

from mdpsym.algebra.expressions.symbols import GREEK
from mdpsym.derivations.faults import EVERY_FAULT
from mdpsym.derivations.general.formulas.dots import without_dots
from mdpsym.derivations.general.formulas.translate import Translator
from mdpsym.derivations.general.mdps.arithmetic import ONE
from mdpsym.derivations.general.mdps.paths import Formula
from mdpsym.derivations.general.mdps.random_mdps import Family
from mdpsym.derivations.general.names.context import Context
from mdpsym.derivations.general.names.notation import Variable, is_parameter
from mdpsym.derivations.general.names.policies import implied_policy
from mdpsym.derivations.general.names.readings import Option, Reading
from mdpsym.derivations.general.names.terms import Term, common_kind, entry
from mdpsym.derivations.general.names.translation import Feature, Outline, Usage
from mdpsym.derivations.general.premises import Premise
from mdpsym.derivations.general.trials import Trial
from mdpsym.derivations.letters import HORIZONS, TIMES, VALUE_FUNCTIONS
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.reach import product_of

_STEPS, _STEPS_OF_ONE_PATH = 3, 6  # of an episode; a statement about one path needs no sum over all of them
_OUTER_SIGNS = ("argmax", "argmin", "max", "min", "lim")
_REWARDS_OF = {1: "the state", 2: "the state and the action", 3: "the transition"}


class Statement(NamedTuple):
    left: Node
    relation: str
    right: Node
    context: Context
    outline: Outline
    premise: Premise | None = None
    is_detour: bool = False  # the sides before and after one of its own agree on every MDP
    seeks_slips: bool = True  # which takes most of the time, and is idle if all that matters is whether it holds

    @property
    def is_bound(self) -> bool:
        return self.relation not in "=∝"

    @property
    def has_zero_side(self) -> bool:
        return "0" in (self.left.text, self.right.text)


def trial_of(statement: Statement, reading: Reading) -> Trial:
    """Raises Unreadable if the statement makes no sense in this reading."""
    outline = statement.outline
    translator = Translator(statement.context, replace(outline, relation=statement.relation), reading)
    sides, terms = (Usage(), Usage()), []
    for translator.usage, node in zip(sides, _compared(statement, reading), strict=True):
        terms.append(translator.side(node))
    for letter in sorted(outline.starts) if "start" in sides[0].features | sides[1].features else ():
        translator.reads_as("the first state", GREEK.get(letter, letter))
    margin = None
    if statement.premise:
        translator.takes_for_granted(statement.premise.written)
        for translator.usage in sides:  # its names are then explained on both
            margin = translator.term(statement.premise.margin).at
    opaque = [*sides[0].opaque, *sides[1].opaque]
    counts = Counter(name for name, _ in opaque)
    if causes := [cause for name, cause in opaque if counts[name] == 1]:  # nothing could cancel it
        raise causes[0]
    for i, translator.usage in enumerate(sides):
        terms[i] = _as_entry(translator, terms[i], terms[1 - i], sides[1 - i])
    if [term.kind for term in terms].count("action") == 1:
        raise Unreadable("one side is an action, and the other is not")
    common_kind(terms, statement.right.at)
    features, free = sides[0].features | sides[1].features, sides[0].free | sides[1].free
    certain = Option(True, "the transitions and the policy are deterministic", is_excuse=True, explains=("index",))
    is_certain = _may_be_a_sample(statement, sides) and reading.choose("samples", Option(False), certain)
    is_loose = _is_loose(statement, features, reading)
    family = _family(statement, translator, features, is_certain, is_loose)
    if "start" in features and any(x.is_timed and not x.base for x in free.values()):
        one_start = Option(True, "there is one start state", is_narrower=True)
        family = family._replace(has_one_start=reading.choose("the start", Option(False), one_start))
    counts_from_one = translator.first_time == 1 and bool({"start", "ends in a mean"} & features)
    counts_from_one &= not (statement.context.counts_from_zero and "gradient" in features)
    follows = implied_policy(translator) if is_certain else None
    return Trial(
        terms[0].at,
        "∝" if is_loose else statement.relation,
        terms[1].at,
        sides,
        family,
        origin=reading.choose("the first time", Option(1), Option(0)) if counts_from_one else 0,
        variables=[x for x in (outline.visible | free).values() if not x.is_timed],
        counters=sorted(sides[0].counters | sides[1].counters | ({"t"} if outline.has_free_time else set())),
        follows=follows,
        margin=margin,
        shared=_shared_term(statement, translator),
        compares_actions=terms[0].kind == "action",
    )


def _shared_term(statement: Statement, translator: Translator) -> Formula | None:
    """The parameters that an update begins with. If the rest is 0 as it was read, the sides agree to no purpose."""
    first, other = (side.parts[0] if side.kind == "sum" else None for side in (statement.left, statement.right))
    is_shared = first and other and is_parameter(first) and first.spelled() == other.spelled()
    return translator.term(first).at if first and is_shared else None


def _is_loose(statement: Statement, features: set[Feature], reading: Reading) -> bool:
    """Whether it is read to give the gradient of an objective only roughly, as most books do."""
    written = statement.left.spelled() + statement.right.spelled()
    if statement.is_bound or not ({"start", "gradient"} <= features and re.search(r"[Jη]|[rRG]\(τ", written)):
        return False
    if "w" in statement.outline.letters and not {"theta", "log"} & statement.outline.letters:  # its J is an error
        return False
    # A sum from t = 0 with a power of γ may be meant exactly, so there a small change may still show a slip.
    explained = () if "_t=0" in written and "γ^" in written else EVERY_FAULT
    loose = Option(True, "γ^t and a constant factor are left out", is_excuse=True, is_usual=True, explains=explained)
    return reading.choose("γ^t", Option(False), loose)


def _compared(statement: Statement, reading: Reading) -> tuple[Node, Node]:
    """The two sides, their terms before dots, or what follows a sign such as argmax that opens both."""
    if written := without_dots(statement.left, statement.right):
        reading.choose("the dots", Option(True, "the dots stand for the same on both sides", is_narrower=True))
        return written
    (first, *left), (second, *right) = statement.left.factors, statement.right.factors
    is_shared = first.base.text in _OUTER_SIGNS and first.spelled() == second.spelled() and left and right
    inner = Option(True, is_stronger=True)
    if is_shared and statement.relation == "=" and reading.choose("the outer sign", Option(False), inner):
        return product_of(left), product_of(right)
    return statement.left, statement.right


def _as_entry(translator: Translator, term: Term, other: Term, usage: Usage) -> Term:
    """In v_π = E[G_t | S_t = s], the left side is short for v_π(s)."""
    places = [Variable("state", "s", 0), Variable("action", "a", 0)][: 1 + (term.kind == "table")]
    if term.kind in ("vector", "table") and other.kind == "number" and all(x.key in usage.free for x in places):
        return entry(term, [translator.read(x) for x in places], 0)
    return term


def _may_be_a_sample(statement: Statement, sides: tuple[Usage, Usage]) -> bool:
    """As Q(s, a) = r + γ max Q(s′, a′) is, which holds where nothing is left to chance."""
    prose = statement.context.prose
    outcomes = ["outcome" in side.features for side in sides]
    has_action = any(x.role == "action" for side in sides for x in side.free.values())
    is_chosen = prose.is_understood and (prose.mentions("converged") or prose.follows_improvement)
    if has_action and (prose.mentions("deterministic") or is_chosen):
        return True
    weighted = ("chance", "s'"), ("choice", "a'")
    if any(weight in side.features and key in side.free for side in sides for weight, key in weighted):  # a lost sum
        return False
    return any(outcomes) and (not all(outcomes) or statement.outline.subject in VALUE_FUNCTIONS | {"A"})


def _family(
    statement: Statement, translator: Translator, features: set[Feature], is_certain: bool, is_loose: bool
) -> Family:
    choose, gamma = translator.choose, ONE if is_loose else _discount(statement, translator, features)
    ends = "ends" in features or (gamma == 1 and "stationary" not in features)
    ends = ends or ("inverse" in features and choose("the task", Option(False), Option(True, "the episodes end")))
    if ends and "stationary" in features:
        raise Unreadable("an episodic task has no stationary distribution")
    count = translator.reward_arguments
    if "whole paths" in features:
        count = min(count, 3)
    elif count in _REWARDS_OF:
        narrow = Option(count, f"the reward depends only on {_REWARDS_OF[count]}", is_narrower=True)
        count = choose("the rewards", Option(4), narrow)
    certain = translator.cued(True, "the transitions are deterministic", "deterministic")
    unit = Option(True, "the rewards lie in [0, 1]", is_excuse="largest reward" not in features)
    may_be_unit = statement.is_bound and {"rewards", "values"} <= features
    may_be_unit &= "largest reward" in features or statement.context.prose.says("unit rewards")
    steps = _STEPS + (statement.outline.reach >= _STEPS)  # so that the last reward that it writes is paid
    if ends and statement.is_bound:
        translator.takes_for_granted("the episodes are short")
    return Family(
        steps=ends * (steps if {"values", "mean", "ends in a mean"} & features else _STEPS_OF_ONE_PATH),
        skips_layers=ends and "horizon" not in features,
        rewards_depend_on=count,
        is_deterministic=is_certain or choose("the transitions", Option(False), certain),
        pays_on_arrival="arrival" in features,
        has_certain_policies=is_certain,
        has_unit_rewards=may_be_unit and choose("the range", Option(False), unit),
        has_full_support="division" in features and not is_certain,
        has_costs="costs" in features or translator.has_costs,
        has_two_actions=statement.outline.has_action_gradient,
        may_be_large=statement.is_bound and "mean" not in features,
        has_near_misses=statement.is_bound,
        gamma=gamma,
    )


def _discount(statement: Statement, translator: Translator, features: set[Feature]) -> fmpq | None:
    """A chain with no γ may be about undiscounted episodes, as proofs of the policy gradient theorem often are."""
    context, prose = statement.context, statement.context.prose
    has_gamma = "gamma" in statement.outline.letters or bool({"1 - γ", "other discount"} & features)
    if context.gamma is not None or has_gamma or not {"values", "ends"} & features:
        return context.gamma
    if "stationary" in features and not statement.is_bound:
        return translator.choose("γ", Option(None), Option(ONE, "the values are differential"))
    is_backup = "s'" in statement.left.spelled() + statement.right.spelled()
    is_usual = "gradient" in features and not (is_backup and prose.discounts_gradients)
    # A false bound may well hold on the short episodes that γ = 1 is tried on.
    is_usual |= not (prose.is_discounted or statement.is_bound) or prose.mentions("undiscounted")
    has_horizon = bool(HORIZONS & statement.outline.letters and "ends" in features)
    is_timed = any(index[0] in TIMES | HORIZONS for index in statement.outline.iterates)
    is_usual |= has_horizon or is_timed
    undiscounted = Option(
        ONE, "γ = 1", not is_usual, is_narrower="ends" in features or is_timed, explains=("weight", "index")
    )
    return translator.choose("γ", Option(None), undiscounted if is_usual or prose.omits_gamma_twice else None)
