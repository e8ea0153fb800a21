"""Evidence that a statement which fails is a slip: something very like it holds for every MDP."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from heapq import nsmallest
from itertools import chain, takewhile, zip_longest
from typing import NamedTuple

from mdpsym.derivations.faults import IN_ARITHMETIC, Fault
from mdpsym.derivations.general.mdps.paths import TooMuchWork
from mdpsym.derivations.general.names.context import Definition, Key
from mdpsym.derivations.general.names.readings import Option, Reading, all_readings
from mdpsym.derivations.general.preparation import Statement
from mdpsym.derivations.general.search import MOST_WORK, Attempt, Search
from mdpsym.derivations.general.trials import Trial
from mdpsym.derivations.kinds import letters_of
from mdpsym.derivations.repairs import WITH_A_BASELINE, repairs_of, with_change_doubled
from mdpsym.derivations.syntax.macros import shallow
from mdpsym.derivations.syntax.parser import Node, tree_of
from mdpsym.errors import MDPError

_REVERSED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤"}
_GIVEN = {"s", "a", "state t+0", "action t+0"}  # the free variables that any repair may bring in
_MOST_AROUND = 16  # sides, in which a lost factor or term is sought
_MOST_READINGS, _LIKELIEST = 6, 4  # of each change; the few likeliest changes get four times as many


class Slip(NamedTuple):
    advice: str  # it completes "It would hold"
    fault: Fault
    definitions: Mapping[Key, Definition] = {}  # those that the change is in


class _Mended(NamedTuple):
    statement: Statement
    slip: Slip
    must_be_tight: bool = False  # many a change makes a bound true by making it loose
    may_be_zero: bool = False  # as the mean of a score is
    # With the changed term twice. If that holds too, the change only made the term 0, as many a change does.
    doubled: Callable[[], Statement] | None = None


def repair_of(statement: Statement, failed: Attempt, faults: Container[Fault]) -> Slip | None:
    """Return a small change after which the statement holds."""
    return _first_that_holds(statement, failed, _repaired(statement, failed.trial, faults))


def _repaired(statement: Statement, trial: Trial, faults: Container[Fault]) -> Iterator[_Mended]:
    """Yield the statement with one change in a side, or in a definition that it uses."""
    context, outline = statement.context, statement.outline
    if statement.is_bound and "direction" in faults:
        yield _Mended(
            statement._replace(relation=(other := _REVERSED[statement.relation])), Slip(f"with {other}", "direction")
        )
    is_a_mean_of_zero = statement.has_zero_side or (outline.has_gradient and trial.has_zero_side())
    is_a_mean_of_zero &= "mean" in trial.features and not statement.is_bound
    # Proofs about gradients are loose about the ends of sums, so there a definition is left as it is.
    used = {key: x for side in trial.sides for key, x in side.definitions.items() if not outline.has_gradient}
    formulas = {key: x.formula for key, x in used.items() if x.formula}
    written = [statement.left, statement.right, *formulas.values()]

    def rewritten(trees: Sequence[Node]) -> tuple[Statement, dict[Key, Definition]]:
        left, right, *meanings = trees
        pairs = zip(formulas, meanings, strict=True)
        changed = {key: used[key]._replace(formula=x, is_mended=True) for key, x in pairs if x is not formulas[key]}
        known = replace(context, definitions=context.definitions | changed) if changed else context
        wider = replace(outline, letters=outline.letters | letters_of([left, right]))
        return statement._replace(left=left, right=right, context=known, outline=wider), changed

    def doubled(trees: Sequence[Node]) -> Statement:
        return rewritten(list(map(with_change_doubled, written, trees)))[0]

    for trees, advice, fault in repairs_of(written, faults, list(_sides_around(statement)), statement.is_bound):
        if statement.is_bound and any(x.kind == "negative" != y.kind for x, y in zip(trees, written[:2], strict=False)):
            continue
        mended, changed = rewritten(trees)
        advice += "".join(f", in the definition of {x.name.written}" for x in changed.values())
        is_plus_mended = _has_sum_of_one_and_gamma(statement) and not _has_sum_of_one_and_gamma(mended)
        may_be_zero = is_a_mean_of_zero and not changed and fault in ("sign", "factor")
        may_be_a_baseline = outline.has_gradient and (fault == "factor" or advice == WITH_A_BASELINE)
        may_vanish = statement.is_bound or may_be_zero or may_be_a_baseline
        probe = None if may_vanish else partial(doubled, trees)
        yield _Mended(
            mended, Slip(advice, fault, changed), statement.is_bound and not is_plus_mended, may_be_zero, probe
        )


def _sides_around(statement: Statement) -> Iterator[Node]:
    sides = filter(None, statement.context.around)
    for side in nsmallest(_MOST_AROUND, sides, key=lambda side: abs(side[0].start - statement.right.at)):
        with suppress(MDPError), shallow():
            yield tree_of(side, 0)


def _has_sum_of_one_and_gamma(statement: Statement) -> bool:
    """Where a bound fails with it and holds without, it was 1 - γ that was meant."""
    return any(x.spelled() == "1+γ" for side in (statement.left, statement.right) for x in side.walk())


def _first_that_holds(statement: Statement, failed: Attempt, changes: Iterator[_Mended]) -> Slip | None:
    """Each change gets its likeliest reading before any gets its second."""
    search, trial, context = Search(), failed.trial, statement.context
    offered = [x for options in failed.reading.asked.values() for x in options if x.is_excuse]

    def readings_of(fault: Fault) -> Iterator[Reading]:
        # It failed in a later reading if the plainer ones made no sense, or explained less.
        if failed.reading.picks and not failed.reading.has_excuse:
            yield Reading(failed.reading.picks)
        readings = _without_excuses(context.usual_options)
        yield next(readings)
        # It fails even in the sense that most books have, or the steps before it. A change need mend it only in that.
        is_as_before = fault in IN_ARITHMETIC and not any(fault in x.explains for x in context.excuses)
        excuses = [x for x in offered if (x.is_usual and fault != "weight") or (is_as_before and x in context.excuses)]
        narrower = _without_excuses([*context.usual_options, *excuses]) if excuses else iter(())
        yield from filter(None, chain.from_iterable(zip_longest(narrower, readings)))

    waiting = deque(
        (x, readings_of(x.slip.fault), _MOST_READINGS * (4 if i < _LIKELIEST else 1)) for i, x in enumerate(changes)
    )
    while waiting and search.work < 2 * MOST_WORK:
        change, readings, left = waiting.popleft()
        if not (reading := next(readings, None)):
            continue
        with suppress(TooMuchWork):
            attempt = search.attempt(change.statement, reading, change.must_be_tight)
            if (
                attempt
                and _says_something(attempt, change)
                and _is_the_cause(search, statement, trial, change, attempt)
            ):
                sense = "".join(f", if {x.note}" for x in reading.excuses)
                return change.slip._replace(advice=change.slip.advice + sense)
            if left > 1:
                waiting.append((change, readings, left - 1))
    return None


def _without_excuses(preferred: Sequence[Option]) -> Iterator[Reading]:
    """Other than those that are preferred."""
    return takewhile(lambda reading: not reading.has_excuse, all_readings(preferred))


def _is_the_cause(search: Search, statement: Statement, trial: Trial, change: _Mended, mended: Attempt) -> bool:
    """Whether the mended statement holds by the change, and not by its reading or by saying less."""

    def in_the_same_reading(other: Statement) -> Attempt | None:
        return search.attempt(other, Reading(mended.reading.picks, preferred=mended.reading.preferred))

    if _brings_a_variable(mended.trial, trial):
        return False
    again = in_the_same_reading(statement)
    failing = again.trial if again and again.result.failure else trial
    if (again and again.holds) or (change.slip.definitions and mended.trial.doubts - failing.doubts):
        return False
    probe = change.doubled and change.doubled()
    is_scaled = probe and mended.trial.relation == "∝" and "2" in (x.factors[0].text for x in (probe.left, probe.right))
    if probe and not is_scaled and (doubled := in_the_same_reading(probe)) and doubled.holds:
        return False
    return mended.trial.has_values_where_it_fails(failing) and (
        failing is trial or not mended.trial.has_gaps or mended.trial.has_values_where_it_fails(trial)
    )


def _brings_a_variable(mended: Trial, trial: Trial) -> bool:
    """A step about one whole path may gain another of its entries."""
    new = [x for key, x in mended.free.items() if key not in trial.free.keys() | _GIVEN]
    return any(not x.is_timed or "outcome" not in trial.features or "mean" in trial.features for x in new)


def _says_something(attempt: Attempt, change: _Mended) -> bool:
    # A bound between any vectors may well be reversed for one that is taken to be a fixed point.
    values, iterates = attempt.reading.answer("the values"), attempt.reading.answer("the iterates")
    is_fixed_point = values in ("policy", "optimal") or iterates == "numbered"
    is_special = attempt.reading.is_special
    may_be_zero = change.statement.has_zero_side or (change.may_be_zero and not attempt.reading.excuses)
    is_idle = attempt.result.has_zero_side and not may_be_zero
    is_idle |= change.slip.fault == "direction" and is_fixed_point
    is_idle |= attempt.result.has_equal_sides and (is_special or change.slip.fault in ("meaning", "second policy"))
    return attempt.holds and not is_idle
