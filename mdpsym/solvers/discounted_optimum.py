"""The exact optimum of a discounted model with numbers: guess the policy cheaply, then prove it or improve it."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq

from mdpsym.algebra.lazy_vector import LazyVector
from mdpsym.algebra.rational_function import Element
from mdpsym.algebra.segments import Array, objects
from mdpsym.model.core import Core
from mdpsym.solvers.chain_algebra import ExactChain
from mdpsym.solvers.exact_policy_iteration import Criterion, improve_until_optimal, without_denominators
from mdpsym.solvers.exact_rows import ExactRows
from mdpsym.solvers.hopeless import hopeful_guess
from mdpsym.solvers.near_ties import sharpened
from mdpsym.solvers.results import Solution
from mdpsym.solvers.span_bounds import Discount
from mdpsym.solvers.values import ExactValues

_LONG_BITS, _LEADING_BITS = 4000, 200


def exact_discounted(core: Core) -> Solution:
    guess = hopeful_guess(core, Discount.of(core.gamma))
    rows, values = ExactRows(core), list[LazyVector]()

    def criteria(chain: ExactChain, ties: list[Array]) -> Iterator[Criterion]:
        values[:] = [chain.discounted_values()]
        v, scale = without_denominators(values[0], rows.field)
        if scale.bit_length() < _LONG_BITS:
            yield Criterion(rows.action_values(v, scale), v, scale)
            return
        ties[-1] &= _contenders(rows, v, scale)
        q = v[core.pair_state]
        for pair in np.setdiff1d(np.flatnonzero(ties[-1]), chain.policy.pairs).tolist():
            q[pair] = rows.action_value(pair, v, scale)
        yield Criterion(q, v, scale)

    _, (ties,) = improve_until_optimal(rows, sharpened(rows, guess), criteria, discounted=True)
    return Solution(ExactValues(core, values[0], rows), ties)


def _contenders(rows: ExactRows, v: Array, scale: Element) -> Array:
    """The pairs that the values' leading bits do not prove worse. Each number cut short loses less than 1."""
    shift = scale.bit_length() - _LEADING_BITS
    advantages = rows.advantages(objects(fmpq(value.numerator >> shift) for value in v), scale >> shift)
    return np.asarray(advantages * rows.core.sense + np.abs(rows.reward) >= -1, bool)
