"""The optimal total reward in floats, with a proved bound.

Graph analysis finds the infinite values, and merges each set of states that can circle for nothing into one
state with a stop action worth 0. What is left is a stochastic shortest path problem. There, any U with TU < U is
above v*, and any L with T_π L > L is below it. Both come from solving for what the computed v lacks.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from mdpsym.algebra.balls import BallMatrix, Balls
from mdpsym.algebra.segments import Array, argmax_rows, reduce_rows, select_rows, starts_from
from mdpsym.errors import ToleranceNotMet
from mdpsym.model.core import Core
from mdpsym.model.float_rows import FloatRows
from mdpsym.progress import report
from mdpsym.solvers.chain_algebra import pair_rewards
from mdpsym.solvers.float_solver import is_small
from mdpsym.solvers.marks import FINITE, OF_SIGN, Marks
from mdpsym.solvers.paths import bounded
from mdpsym.solvers.span_bounds import Discount
from mdpsym.solvers.structure import Moves
from mdpsym.solvers.values import FloatValues

_LOOKAHEAD = 30
_ATTEMPTS = 3
_ADVICE = "; pass exact=True"


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows on which every policy that may never end is meant to lose without bound. `bounds` proves it."""

    moves: Moves
    rows: FloatRows
    reward: Balls
    leak: Balls  # what each row's probabilities lack

    @staticmethod
    def within(core: Core, reward: Balls, pairs: Array, merged_into: Array, stopping: Array) -> tuple["Problem", Array]:
        """Of these pairs, with states merged and stop actions added; and each new pair's old position or -1."""
        moves, size = Moves.of(core), len(core.states)
        old = np.concatenate([np.flatnonzero(pairs), np.full(len(stopping), -1)])
        owner = np.concatenate([merged_into[core.pair_state[pairs]], stopping])
        old, pair_start = old[np.argsort(owner, kind="stable")], starts_from(np.bincount(owner, minlength=size))
        start, entries = select_rows(moves.start, old[old >= 0])
        start, target = start[starts_from(old >= 0)], merged_into[moves.target[entries]].astype(np.int32)
        prob = core.outcomes.prob.floats[core.continues][entries]
        matrix = csr_array((prob, target.copy(), start.copy()), shape=(len(old), size))
        ends = np.where(old >= 0, moves.ends[old], True) | (
            reduce_rows(np.logical_or, np.diff(pair_start)[target] == 0, start, False)
        )
        paid = reward[old] * (old >= 0)
        rows = FloatRows(pair_start, matrix, paid.middle, core.floats.error, 0, True)
        ending = reduce_rows(np.add, core.outcomes.prob.floats * ~core.continues, core.outcomes.start)
        leak = Balls.of(np.where(old >= 0, ending[old], 1), 1.01 * core.floats.error)
        return Problem(Moves(pair_start, start, target, ends), rows, paid, leak), old

    def advantages(self, reward: Balls, v: Array) -> Balls:
        """Where values are nearly level, as in the long stretches of an episode, so is the rounding nearly nothing."""
        return reward + BallMatrix(self.rows.matrix, self.rows.error).change(v, v[self.moves.state], self.leak)

    def solved(self, reward: Array, policy: Array | None = None, settled: float = 0) -> tuple[Array, Array]:
        """Values and pairs by policy iteration, which goes on while some action gains more than `settled`."""
        moves, rows, v = self.moves, replace(self.rows, reward=reward), np.zeros(self.moves.size)
        if policy is None:
            policy = moves.toward(np.zeros(moves.size, bool), moves.every_pair, rows.matrix.data)
        for turn in range(100 + moves.size):
            report("improving the policy", turn)
            chosen = np.bincount(policy[policy >= 0], minlength=len(reward)) > 0
            if not moves.reaching(moves.states_with(chosen & moves.ends), chosen)[policy >= 0].all():
                break
            v = rows.policy_values(policy, 1, v)
            enough = settled + 2.0**-49 * np.abs(v).max()
            better = _improved(rows, v, policy, enough)
            if (better == policy).all():
                return v, policy
            # Aim well below `settled`, or each round would uncover only a few more gains of that size.
            policy = _improved(rows, _ahead(rows, v, enough - 0.99 * settled), better, enough - 0.99 * settled)
        raise ToleranceNotMet("floats cannot tell whether the rewards on some cycle add up to less than 0" + _ADVICE)

    def bounds(self, advantage: Balls, policy: Array | None) -> tuple[Array, Array, Array]:
        """Below and above the optimal values of these small rewards; and a policy within those bounds."""
        scale = float(np.abs(advantage.middle[policy[policy >= 0]]).max(initial=0)) if policy is not None else 0
        for _ in range(_ATTEMPTS):
            # Each step must have room for the rounding of the bound itself, whose size is known only afterwards.
            least = 2.0**-43 * scale + 1e-290
            upper, policy = self.solved(advantage.middle + 1.25 * advantage.radius + least, policy, least / 4)
            rise, scale = self.advantages(advantage, upper), 2 * float(np.abs(upper).max())
            if (rise.middle + rise.radius < 0).all():
                break
        else:
            raise ToleranceNotMet("episodes can last too long for floats to prove a bound" + _ADVICE)
        own = BallMatrix(self.rows.chain(policy), self.rows.error).fixed_point(advantage[policy] * (policy >= 0))
        return own.middle - own.radius, upper, policy


def float_total_optimum(core: Core, tol: float | None) -> tuple[FloatValues, Array]:
    """The values, and each state's pair under a policy that attains them. Raises ToleranceNotMet."""
    if not core.floats.largest_reward < 1e100:
        raise ToleranceNotMet("a reward is beyond the range of floats" + _ADVICE)
    moves, reward, size = Moves.of(core), pair_rewards(core) * core.sense, len(core.states)
    free, gains = reward.size == 0, reward.middle > reward.radius
    earning = moves.end_components(free | gains)[1] if gains.any() else ~moves.every_pair
    rich = moves.reaching(moves.states_with(earning & gains))
    label, idle = moves.end_components(free & ~rich[moves.state])
    safe, allowed = moves.sure_to_arrive(rich | (label >= 0), moves.every_pair)
    lost = ~safe & ~core.is_terminal
    may_gain = reward.middle + reward.radius > 0
    if lost.any() and (rich.any() or (moves.end_components(moves.every_pair)[1] & may_gain).any()):
        raise ToleranceNotMet("floats cannot weigh the cycles that gain against those that lose" + _ADVICE)

    groups, first = np.unique(label, return_index=True)
    merged_into = np.where(label >= 0, first[np.searchsorted(groups, label)], np.arange(size))
    pairs = allowed & ~idle & ~rich[moves.state]
    problem, old = Problem.within(core, reward, pairs, merged_into, first[groups >= 0])
    v, error, best = _certified(problem) if len(old) else (np.zeros(size), 0, np.full(size, -1))
    values = bounded(core, core.sense * v[merged_into], error, tol)
    if rich.any() or lost.any():
        values.marks = Marks(np.select([rich, lost], [OF_SIGN[core.sense], OF_SIGN[-core.sense]], FINITE))

    # In a merged set, the other states walk for free to the one whose action was chosen, or just stay.
    policy = np.where(label >= 0, argmax_rows(idle, core.pair_start)[1], core.pair_start[:-1])
    chosen = np.concatenate([old[best[best >= 0]], np.flatnonzero(earning & gains)])
    chosen = chosen[chosen >= 0]
    policy[core.pair_state[chosen]] = chosen
    settled = moves.states_with(chosen)
    for ways, goal in (idle | earning, ~lost), (rich[moves.state], rich):
        walk = moves.toward(settled & goal, ways, or_end=False)
        policy, settled = np.where(walk >= 0, walk, policy), settled | (walk >= 0)
    return values, np.where(core.is_terminal, -1, policy)


def _certified(problem: Problem) -> tuple[Array, float, Array]:
    v, policy = problem.solved(problem.reward.middle)
    reward = problem.reward
    if (reward.middle + reward.radius <= 0).all() and not reward.size[policy[policy >= 0]].any():
        return 0 * v, 0, policy
    for _ in range(_ATTEMPTS):
        # Gains too small for the first solve can add up over a long episode. The bound is relative to what they add.
        lower, upper, policy = problem.bounds(problem.advantages(reward, v), policy)
        v, error = v + (lower + upper) / 2, float((upper - lower).max()) * 0.501
        if error <= 2.0**-40 * np.abs(v).max():
            break
    return v, error, policy


def _ahead(rows: FloatRows, v: Array, enough: float) -> Array:
    """Backups are far cheaper than a solve, and carry an improvement many steps further."""
    if is_small(rows):
        return rows.backed_up(v, 1, _LOOKAHEAD)
    from mdpsym.solvers.threaded_rows import ThreadedRows

    v = v.copy()
    with ThreadedRows(rows, Discount(1, 1)) as threaded:
        for turn in range(10 * _LOOKAHEAD):
            if threaded.improve_in_place(v, backwards=turn % 2 == 1)[1] <= enough / 4:
                break
    return v


def _improved(rows: FloatRows, v: Array, policy: Array, enough: float) -> Array:
    q = rows.action_values(v, 1)
    top, best = argmax_rows(q, rows.pair_start)
    return np.where(top > q[policy] + enough, best, policy)
