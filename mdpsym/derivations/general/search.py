"""The readings of a statement, each tried in turn until one holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mdpsym.derivations.general.mdps.paths import TooMuchWork
from mdpsym.derivations.general.names.readings import Reading, all_readings
from mdpsym.derivations.general.preparation import Statement, trial_of
from mdpsym.derivations.general.trials import FEWEST_MDPS, Result, Trial
from mdpsym.derivations.judging.outcome import StepOutcome, undecided
from mdpsym.derivations.syntax.parser import Unreadable

MOST_WORK = 80_000  # terms, over all readings of a step; about a second
_MOST_UNREADABLE = 16  # readings, if none makes sense. Where one does, it is seldom past the tenth
_COST_OF_A_READING, _COST_OF_A_NODE = 200, 6


class Attempt(NamedTuple):
    reading: Reading
    trial: Trial
    result: Result

    @property
    def holds(self) -> bool:
        return not self.result.failure and self.result.mdps >= FEWEST_MDPS

    def explains_more(self, other: Attempt) -> bool:
        """Whether it leaves fewer unknown names on one side only, and takes no doubt or excuse to do so."""
        (a, b), (c, d) = self.trial.sides, other.trial.sides
        is_as_sure = len(a.doubts + b.doubts) <= len(c.doubts + d.doubts) and not self.reading.has_excuse
        is_as_sure &= "other discount" not in self.trial.features or "rewards" in self.trial.features  # to discount
        return is_as_sure and len(a.unknown ^ b.unknown) < len(c.unknown ^ d.unknown)


@dataclass
class Search:
    """What the readings of a statement came to."""

    held: Attempt | None = None
    failed: Attempt | None = None  # the plainest of those that explain the most names
    obstacle: StepOutcome | None = None  # why the first that could not be tried was not
    doubt: str | None = None  # why the failures are not the whole story
    work: int = 0

    def attempt(self, statement: Statement, reading: Reading, must_be_tight: bool = False) -> Attempt | None:
        """Return None if it cannot be read so, is not about MDPs, or is a loose bound. Raises TooMuchWork."""
        trial = None
        try:
            trial = trial_of(statement, reading)
            is_about_mdps = "mdp" in trial.features and (trial.relation != "∝" or "gradient" in trial.features)
            is_wanted = is_about_mdps and (not must_be_tight or trial.is_tight())
            return Attempt(reading, trial, trial.run_or_shorten()) if is_wanted else None
        except Unreadable as error:
            self.obstacle = self.obstacle or undecided(error)
            return None
        finally:
            self.work += _COST_OF_A_NODE * reading.nodes + (trial.work if trial else _COST_OF_A_READING)


def searched(statement: Statement) -> Search:
    search, most_work = Search(), MOST_WORK * (1 + statement.is_bound)
    is_readable, outline = False, statement.outline
    for count, reading in enumerate(all_readings()):
        if count == _MOST_UNREADABLE and not is_readable:
            break
        if search.work > most_work * (1 + reading.has_excuse):
            search.doubt = "it has too many readings to try"
            break
        try:
            attempt = search.attempt(statement, reading)
        except TooMuchWork:
            attempt, search.work = None, search.work + MOST_WORK // 3
            search.doubt = search.doubt or "in another reading it has too many terms to test"
            search.obstacle = search.obstacle or StepOutcome("undecided", reason="it has too many terms to test")
        if not attempt:
            if search.obstacle or search.failed:
                continue
            break
        is_readable = True
        is_idle = attempt.result.has_zero_side and not statement.has_zero_side
        # A mean may well be 0, but with gaps it may have a value only after the episode's end.
        may_be_zero = "mean" in attempt.trial.features and not (reading.is_special or attempt.trial.has_gaps)
        may_be_zero &= not attempt.trial.shared
        may_be_zero &= not (outline.has_gradient and outline.picking)  # a policy that picks one action has no slope
        if reading.is_stronger and (is_idle or not attempt.holds):
            continue
        if attempt.result.failure:
            if search.obstacle and not search.failed:
                search.doubt = search.doubt or "it could be read only in an unusual way"
            if not search.failed or attempt.explains_more(search.failed):
                search.failed = attempt
        elif not attempt.holds:
            reason = "its sides have no value on the MDPs that were tried"
            search.obstacle = search.obstacle or StepOutcome("undecided", reason=reason)
            search.doubt = search.doubt or (None if reading.notes else f"in another reading {reason}")
        elif search.failed and is_idle:
            search.doubt = search.doubt or "it holds in a reading that makes both sides 0"
        elif is_idle and (attempt.result.has_equal_sides if statement.is_bound else not may_be_zero):
            reason = "its sides are 0 as they were read, which shows nothing"
            search.obstacle = search.obstacle or StepOutcome("undecided", reason=reason)
        elif (search.failed or reading.is_special) and attempt.result.has_equal_sides and not reading.has_excuse:
            search.doubt = search.doubt or "it holds in a reading that makes its sides equal"
        else:
            search.held = attempt
            break
    return search
