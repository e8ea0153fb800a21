"""Settling ties that are too near for floats, since in a large model each would cost one more exact solve."""

from collections.abc import Iterator
from itertools import count

from flint import fmpq

from mdpsym.algebra.linear import SLOW_SIZE, approximate_fixed_point
from mdpsym.algebra.segments import Array, objects
from mdpsym.solvers.chain_algebra import ExactChain
from mdpsym.solvers.exact_policy_iteration import Criterion, improve_until_optimal
from mdpsym.solvers.exact_rows import ExactRows

_MOST_ROUNDS = 30


def sharpened(rows: ExactRows, policy: Array) -> Array:
    """A better guess, by policy iteration on values with some hundreds of digits. No answer depends on it."""
    rounds = count()

    def criteria(chain: ExactChain, _: list[Array]) -> Iterator[Criterion]:
        found = approximate_fixed_point(chain.matrix, chain.reward, rows.gamma)
        if found and next(rounds) < _MOST_ROUNDS:
            tops, scale, error = found
            v = objects(map(fmpq, tops))
            yield Criterion(rows.action_values(v, scale) - 2 * error * rows.core.sense, v, scale)

    if rows.field.variables or len(policy) < SLOW_SIZE or len(rows.matrix.entries) <= len(rows.reward):
        return policy
    return improve_until_optimal(rows, policy, criteria, discounted=rows.gamma != 1)[0].policy.pair_of_state()
