"""A step about every MDP: tested if some reading of it always holds, and refuted if every reading fails."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from mdpsym.derivations.faults import EVERY_FAULT, Fault
from mdpsym.derivations.general.counterexamples import refutation
from mdpsym.derivations.general.doubts import (
    doubt_about,
    has_a_lone_unknown,
    has_functions,
    has_own_numbers,
    may_rest_on_a_hypothesis,
    relates_policies,
    short_variable,
    sign_of_an_example,
    two_paths,
)
from mdpsym.derivations.general.first_pass import outline_of
from mdpsym.derivations.general.mdps.paths import TooMuchWork
from mdpsym.derivations.general.names.context import Context
from mdpsym.derivations.general.preparation import Statement
from mdpsym.derivations.general.search import Attempt, Search, searched
from mdpsym.derivations.general.slips import repair_of
from mdpsym.derivations.general.trials import Trial
from mdpsym.derivations.judging.outcome import StepOutcome
from mdpsym.derivations.letters import BASELINES, STANDARD, VISITS

_RELATIONS = ("=", "<", "≤", ">", "≥", "∝")


class Tested(NamedTuple):
    outcome: StepOutcome
    has_values: bool = True  # whether it has more of an MDP than a sequence of rewards
    is_excused: bool = False  # whether it holds in a narrower sense that the text may have meant
    has_notes: bool = False  # whether it takes some name in a special sense
    was_spared: bool = False  # whether some small changes were not tried, since a hypothesis would explain them


def tested(statement: Statement) -> Tested | None:
    """Try each reading of the statement in turn. Return None if it is not about MDPs at all."""
    context = statement.context
    context.consulted.clear()
    found = _tested(statement)
    if found and found.outcome.status == "undecided" and not found.is_excused and _may_mislead(context):
        # A definition that was misread, or that is of another example, hides what its names usually mean.
        usual = replace(context, definitions={})
        outline = outline_of([statement.left, statement.right], usual)
        again = _tested(statement._replace(context=usual, outline=outline))
        return again if again and (again.outcome.status == "tested" or again.outcome.fault) else found
    return found


def _may_mislead(context: Context) -> bool:
    """Whether the step used a file's own definition of a name that has a meaning without it."""
    return context.is_document and bool(context.consulted & (STANDARD | VISITS | BASELINES))


def _tested(statement: Statement) -> Tested | None:
    try:
        return _verdict(statement, searched(statement)) if statement.relation in _RELATIONS else None
    except TooMuchWork:
        return Tested(StepOutcome("undecided", reason="it has too many terms to test"))


def _verdict(statement: Statement, search: Search) -> Tested | None:
    held, failed = search.held, search.failed
    if held and statement.is_bound and has_own_numbers(statement):
        return Tested(StepOutcome("undecided", reason="a bound with numbers of its own may hold on small MDPs only"))
    is_soft = "log" in statement.outline.letters and "π_*" in statement.outline.policies
    if held and is_soft and not statement.outline.has_gradient:
        return Tested(StepOutcome("undecided", reason="it may be about values with an entropy term"))
    if held and statement.is_bound and statement.outline.has_norm and _bounds_by_a_number(held.trial):
        return Tested(StepOutcome("undecided", reason="a bound on an error may fail only where the error is small"))
    if held and _counts_visits(held.trial) and held.trial.needs_no_loops():
        return Tested(StepOutcome("undecided", reason="it holds only if no state comes twice in an episode"))
    if held and (paths := two_paths(statement)):
        return Tested(StepOutcome("undecided", reason=f"it has both {paths}, and is tried on one path at a time"))
    if held and not (failed and held.reading.has_excuse):
        statement.context.note_reading(held.reading)
        return _holding(held)
    if not failed:
        return Tested(search.obstacle) if search.obstacle else None
    trial, (left, right) = failed.trial, failed.trial.sides
    has_values = "values" in trial.features or (statement.context.is_document and left.unknown != right.unknown)
    doubt = sign_of_an_example(statement, trial)
    faults = _likely_faults(statement, failed, held)
    if statement.is_detour and not any(x.is_numbered for x in trial.free.values()):
        # No one passes through a hypothesis on the way to what holds without it.
        doubt, faults = None, EVERY_FAULT
    slip = repair_of(statement, failed, faults) if statement.seeks_slips and not doubt else None
    if held and not slip:
        statement.context.excuses[:] = held.reading.excuses
        return _holding(held)._replace(was_spared=any(x.is_hypothesis for x in held.reading.excuses))
    was_spared = bool(doubt) or faults != EVERY_FAULT
    if doubt := doubt or (None if slip else search.doubt or doubt_about(statement, trial)):
        reason = f"it does not hold for every MDP, but {doubt}"
        return Tested(StepOutcome("undecided", reason=reason, is_open=True), has_values, was_spared=was_spared)
    assert failed.result.failure
    outcome = refutation(trial, trial.shrunk(failed.result.failure), failed.reading.notes)
    if slip:
        outcome = replace(outcome.mended(slip.advice, slip.fault), definitions=slip.definitions)
    return Tested(outcome, has_values)


def _bounds_by_a_number(trial: Trial) -> bool:
    """Whether an unknown number, which is never drawn close to anything, stands on the greater side only."""
    lesser, greater = trial.sides[:: 1 if trial.relation in "<≤" else -1]
    return "any number" in greater.features - lesser.features


def _counts_visits(trial: Trial) -> bool:
    """Nothing else can tell that the episodes it was tried on have no loops."""
    return bool(trial.family.steps) and "visit" in trial.features and not trial.features & {"gradient", "horizon"}


def _likely_faults(statement: Statement, failed: Attempt, held: Attempt | None) -> tuple[Fault, ...]:
    """Return those that nothing in the text would explain."""
    trial, (left, right), prose = failed.trial, failed.trial.sides, statement.context.prose
    if statement.is_bound and (left.opaque or right.opaque):  # with such names it may be true and far from tight
        return ("direction",) if left.opaque and right.opaque and statement.outline.has_mean and not held else ()
    may_follow_either = "the implied policy" in failed.reading.asked
    is_supposed = relates_policies(statement) and (may_follow_either or prose.says("greedy"))
    is_supposed |= may_rest_on_a_hypothesis(statement, trial) or has_a_lone_unknown(statement, trial)
    explained = {"meaning"} if held or is_supposed else set()
    excuses = held.reading.excuses if held else []
    explained.update(fault for option in excuses for fault in option.explains)
    # An approximation, or a greedy policy, does put one policy in the place of another.
    if explained and (statement.is_bound or prose.mentions("ignored") or any(x.value != "optimal" for x in excuses)):
        explained.add("policy")
    explained.update(("prime", "index", "policy", "meaning") if short_variable(statement, trial) else ())
    if "policy" in explained or ("meaning" in explained and not statement.outline.has_bound):
        explained.add("second policy")
    if statement.is_bound and has_functions(trial):  # whose signs the text may take for granted
        explained.add("meaning")
    return tuple(fault for fault in EVERY_FAULT if fault not in explained)


def _holding(attempt: Attempt) -> Tested:
    notes, has_values = " and ".join(attempt.reading.notes), "values" in attempt.trial.features
    if attempt.reading.has_excuse:
        reason = f"it does not hold for every MDP, but it does if {notes}"
        return Tested(StepOutcome("undecided", reason=reason, is_open=True), has_values, is_excused=True)
    line = (
        f"It held on {attempt.result.mdps} random MDPs{f', where {notes}' * bool(notes)}. That is evidence, not proof."
    )
    return Tested(StepOutcome("tested", ((line,),)), has_values, has_notes=bool(notes))
