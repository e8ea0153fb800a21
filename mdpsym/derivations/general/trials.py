"""One reading of a step, tried on many small MDPs; and the smallest on which it fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpq

from mdpsym.derivations.general.mdps.arithmetic import ZERO, Value, is_zero, settled, sign_of, vanishes
from mdpsym.derivations.general.mdps.paths import Draw, Formula, Point, TooMuchWork, sampled_path
from mdpsym.derivations.general.mdps.random_mdps import NEGLIGIBLE, Family, SmallMDP, Transition, random_mdp
from mdpsym.derivations.general.names.notation import Variable
from mdpsym.derivations.general.names.translation import Feature, Usage
from mdpsym.derivations.letters import ON_A_PATH
from mdpsym.derivations.proof.by_signs import RELATIONS

# A false equation fails on nearly every MDP, but a false bound or choice of action may fail on one in ten or fewer.
_MDPS_FOR_AN_EQUATION, _MDPS_FOR_A_BOUND = 20, 100
FEWEST_MDPS = 5
_WORK_FOR_AN_MDP = 500  # terms; a formula that takes more is tried on fewer
_PATIENCE = 4  # MDPs that are drawn for each on which the sides have values
_SHORT_EPISODE = 2
_COST_OF_A_DRAW = 10
_ODD_DISCOUNTS = fmpq(3, 7), fmpq(9, 11)  # at which sides are not equal by chance
_DRAWS = 2  # on each MDP
_SMALL_MDPS = 12  # of each size, among which a counterexample is sought


class Failure(NamedTuple):
    point: Point
    left: Value
    right: Value
    entry: tuple[int, ...]  # where two arrays differ


class Result(NamedTuple):
    mdps: int  # on which both sides had values
    failure: Failure | None = None
    has_zero_side: bool = False  # one was always 0
    has_equal_sides: bool = False


@dataclass
class Trial:
    left: Formula
    relation: str
    right: Formula
    sides: tuple[Usage, Usage]
    family: Family
    origin: int
    variables: list[Variable]
    counters: list[str]
    follows: Formula | None  # the policy that the free variables follow. Without one they are arbitrary
    margin: Formula | None = None  # a point counts only where this is nowhere below 0
    shared: Formula | None = None  # a term that opens both sides, as w_t does in an update
    compares_actions: bool = False
    work: int = 0  # the terms that it has taken so far
    has_gaps: bool = False  # whether a side has had no value at some point

    @property
    def features(self) -> set[Feature]:
        return self.sides[0].features | self.sides[1].features

    @property
    def free(self) -> dict[str, Variable]:
        return self.sides[0].free | self.sides[1].free

    @property
    def doubts(self) -> set[str]:
        return {*self.sides[0].doubts, *self.sides[1].doubts}

    @cached_property
    def _clock(self) -> str | None:
        """The counter that gives the time now. It must be early in the episode, or the later terms would all be 0."""
        times = {x.base.spelled() for x in self.free.values() if x.base}
        return "t" if "t" in self.counters else min(times.intersection(self.counters), default=None)

    def run_or_shorten(self) -> Result:
        """With shorter episodes, if the usual ones have too many paths."""
        while self.family.steps > _SHORT_EPISODE:
            with suppress(TooMuchWork):
                return self.run()
            self.family = self.family._replace(steps=self.family.steps // 2 + 1)
        return self.run()

    def run(self) -> Result:
        """Raises TooMuchWork if not even a few MDPs can be tried."""
        most = _MDPS_FOR_AN_EQUATION if self.relation in "=∝" and not self.compares_actions else _MDPS_FOR_A_BOUND
        mdps, zeros, are_equal, enough = 0, [True, True], self.relation in "≤≥", self.work + most * _WORK_FOR_AN_MDP
        patience = _PATIENCE * (3 if self.margin else 1)
        for seed in range(patience * most):
            if mdps == most or (mdps >= FEWEST_MDPS and self.work > enough) or seed > patience * (mdps + 2):
                break
            pairs = list(self._sides(random_mdp(self.family, seed)))
            if failure := self._failure(pairs):
                return Result(mdps, failure)
            mdps += len(pairs) > (self.relation == "∝")
            rests = [[x - self.shared(point) if self.shared else x for x in pair] for point, *pair in pairs]
            zeros = [was and all(vanishes(pair[i]) for pair in rests) for i, was in enumerate(zeros)]
            are_equal = are_equal and all(vanishes(left - right) for _, left, right in pairs)
        return Result(mdps, None, any(zeros), are_equal)

    def is_tight(self) -> bool:
        """Whether the sides of a bound can be equal, and not 0, whatever γ is. One that is seen to fail is not."""

        def is_attained(gamma: fmpq) -> bool:
            for size, seed in product((1, 2), range(_SMALL_MDPS)):
                pairs = list(self._sides(random_mdp(self.family._replace(size=size, gamma=gamma), seed)))
                if self._failure(pairs):
                    return False
                if any(np.any((left == right) & (left != 0)) for _, left, right in pairs):
                    return True
            return False

        return all(map(is_attained, [self.family.gamma] if self.family.gamma else _ODD_DISCOUNTS))

    def has_zero_side(self) -> bool:
        """Not by a name that only it has, whose gradient is 0 since the text was not understood."""
        pairs = [pair for seed in range(FEWEST_MDPS) for _, *pair in self._sides(random_mdp(self.family, seed))]
        known = (i for i in (0, 1) if "mean" in self.sides[i].features or not self.sides[i].unknown)
        return any(all(vanishes(pair[i]) for pair in pairs) for i in known)

    def has_values_where_it_fails(self, other: Trial) -> bool:
        """Whether its sides have values at half the points where the other fails. If not, it holds by saying less."""
        found: list[bool] = []
        for seed in range(_MDPS_FOR_A_BOUND):
            if failure := other.failure_on(random_mdp(other.family, seed)):
                own = self._sides(random_mdp(self.family, seed))
                found.append(any(point.draw.number == failure.point.draw.number for point, _, _ in own))
            if found and seed >= _SMALL_MDPS:
                break
        return 2 * sum(found) >= len(found) > 0

    def needs_no_loops(self) -> bool:
        """Whether it fails once a state can come twice in an episode. Paths with two loops are too rare to count."""

        def gap(point: Point) -> Value:
            value = self.left(point) - self.right(point)
            return ZERO if np.all(abs(value) < NEGLIGIBLE) else value

        with suppress(TooMuchWork):
            looping = self.family._replace(has_rare_loops=True, steps=_SHORT_EPISODE)
            return replace(self, left=gap, right=lambda _: ZERO).fails_on(looping)
        return False

    def fails_on(self, family: Family) -> bool:
        return any(self.failure_on(random_mdp(family, seed)) for seed in range(FEWEST_MDPS))

    def failure_on(self, mdp: SmallMDP) -> Failure | None:
        return self._failure(list(self._sides(mdp)))

    def shrunk(self, failure: Failure) -> Failure:
        """On as few states as will do, with short numbers, and with every reward 0 that can be."""
        small = (random_mdp(self.family._replace(size=n), seed) for n in (1, 2, 3) for seed in range(_SMALL_MDPS))
        with suppress(TooMuchWork):
            failure = next(filter(None, map(self.failure_on, small)), failure)
            if failure.point.draw.mdp.family.size:
                for place in np.ndindex(failure.point.draw.mdp.shape):
                    failure = self.failure_on(_without_rewards(failure.point.draw.mdp, *place)) or failure
        return failure

    def _sides(self, mdp: SmallMDP) -> Iterator[tuple[Point, Value, Value]]:
        for number in range(_DRAWS):
            draw = Draw(mdp, number, self.origin)
            try:
                with suppress(*[TooMuchWork] * (mdp.seed > 1)):  # once some MDPs have served, a large one need not
                    point = self._point(draw)
                    if not self.margin or np.all(self.margin(point) >= 0):
                        yield point, settled(self.left(point)), settled(self.right(point))
            except ArithmeticError:
                self.has_gaps = True
            self.work += draw.work + _COST_OF_A_DRAW

    def _failure(self, pairs: list[tuple[Point, Value, Value]]) -> Failure | None:
        if self.relation == "∝" and len(pairs) > 1:  # the factor may depend on the MDP, but not on the direction
            (_, a, b), (point, c, d) = pairs
            return Failure(point, c, d, ()) if np.any(a * d - b * c != 0) or is_zero(a) != is_zero(b) else None
        for point, left, right in pairs if self.relation != "∝" else ():
            for entry, gap in np.ndenumerate(gaps) if isinstance(gaps := left - right, np.ndarray) else [((), gaps)]:
                if not RELATIONS[self.relation](sign_of(gap), 0):
                    return Failure(point, left, right, entry)
        return None

    def _point(self, draw: Draw) -> Point:
        alike = replace(draw, number=0) if self.relation == "∝" else draw  # the factor may depend on the state
        mdp, rng = draw.mdp, alike.generator("free names")
        point = Point(draw, sampled_path(alike, None), draw.origin, {}, {})
        if clock := self._clock:
            latest = min(len(point.path.actions) - 1, 2)
            point.now += alike.number if mdp.family.size and latest else rng.randint(0, latest)
        for name in self.counters:
            low = point.now if name in ("h", "t'", "τ") else 0
            draw.free[name] = fmpq(point.now if name == clock else low + rng.randint(1, 2 + (not mdp.family.size)))
        if self.follows:  # which may be numbered by a counter
            point.path = sampled_path(alike, self.follows(point))
        for variable in self.variables:
            is_on_path = variable.letter in ON_A_PATH and (self.follows or not variable.level or rng.random() < 0.5)
            if variable.key == "s" and "visit" in self.features and not self.follows:  # which may come at any time
                draw.free["s"] = rng.randrange(mdp.shape[0] - (mdp.terminal is not None))
            elif is_on_path or variable.role == "reward":
                draw.free[variable.key] = point.at(variable.role, point.now + variable.level)
            else:
                draw.free[variable.key] = rng.randrange(mdp.shape[variable.role == "action"])
        return point


def _without_rewards(mdp: SmallMDP, state: int, action: int) -> SmallMDP:
    if mdp.family.rewards_depend_on < 2 or mdp.family.pays_on_arrival:
        return mdp
    outcomes = [list(actions) for actions in mdp.outcomes]
    chances: dict[int, fmpq] = {}
    for target, _, prob in outcomes[state][action]:
        chances[target] = chances.get(target, ZERO) + prob
    outcomes[state][action] = [Transition(target, ZERO, prob) for target, prob in chances.items()]
    return replace(mdp, outcomes=outcomes)
