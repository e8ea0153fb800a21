"""Bellman backups from one table of values to the next, exactly or in floats."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from mdpsym.algebra.columns import Column
from mdpsym.algebra.expressions import to_float
from mdpsym.algebra.segments import Array, reduce_rows
from mdpsym.errors import ToleranceNotMet
from mdpsym.model.core import Core
from mdpsym.model.float_rows import FloatRows
from mdpsym.model.policies import Policy
from mdpsym.solvers.best_actions import best_values
from mdpsym.solvers.exact_rows import ZERO, ExactRows
from mdpsym.solvers.float_solver import is_small
from mdpsym.solvers.marks import FINITE, Marks
from mdpsym.solvers.span_bounds import Backup, Discount
from mdpsym.solvers.values import ExactValues, FloatValues, Values

Step = Callable[[Values], Values]


def starting_values(core: Core, v: Column | None, exact: bool, others: list[sp.Expr], error: float = 0) -> Values:
    """`v` or zeros, in a field with room for the `others`."""
    if not exact:
        floats = np.zeros(len(core.states)) if v is None else v.floats
        return FloatValues(core, floats, core.floats, error_bound=error + 2.0**-53 * float(np.abs(floats).max()))
    rows = ExactRows(core, [*(v.exact.distinct if v else ()), *others])
    return ExactValues(core, rows.field.elements(v) if v else np.full(len(core.states), ZERO, object), rows)


@contextmanager
def stepper(like: Values, policy: Policy | None) -> Iterator[Step]:
    """The backup under a policy, or by the best action, for values of the same kind as `like`."""
    core = like.core
    if isinstance(like, ExactValues):
        yield partial(_marked, partial(_exact_step, like.rows, policy and like.rows.chain(policy)), policy)
        return
    rows, discount = float_rows_under(core, policy), Discount(to_float(core.gamma), 1)
    if is_small(rows) or not len(rows.reward):
        yield partial(_marked, partial(_float_step, lambda w: Backup.of(w, rows, discount)), policy)
        return
    from mdpsym.solvers.threaded_rows import ThreadedRows

    with ThreadedRows(rows, discount) as threaded:
        yield partial(_marked, partial(_float_step, threaded.backup), policy)


def float_rows_under(core: Core, policy: Policy | None) -> FloatRows:
    """With costs negated, so that more is better."""
    rows = core.floats.mixed(policy.pairs, policy.weights) if policy else core.floats
    return rows.negated() if core.minimize else rows


def _exact_step(rows: ExactRows, chain: Any, before: Values) -> Values:
    core = rows.core
    if chain:
        return ExactValues(core, chain[1] + (chain[0] @ before.v) * rows.gamma, rows)
    return ExactValues(core, best_values(rows, rows.action_values(before.v)), rows)


def require_in_range(rows: FloatRows, bound: float) -> None:
    """The bound is about 1e-16 of the values, so it shows their overflow too."""
    if not bound + rows.largest_reward < 1e280:
        raise ToleranceNotMet("a reward or value is beyond the range of floats; pass exact=True")


def _float_step(backup: Callable[[Array], Backup], before: Values) -> Values:
    core = before.core
    step = backup(0 - before.v if core.minimize else before.v)
    bound = (before.error_bound * step.discount.gamma + step.noise) * (1 + 2.0**-50)
    require_in_range(step.rows, bound)
    return FloatValues(core, 0 - step.after if core.minimize else step.after, core.floats, error_bound=bound)


def _marked(step: Step, policy: Policy | None, before: Values) -> Values:
    """A state has no value if the policy leaves it out, or may lead to a state that had none."""
    after, core = step(before), before.core
    if policy and (before.marks or policy.left_out(core).any()):
        onward = np.full(len(policy.pairs), FINITE) if before.pair_marks is None else before.pair_marks[policy.pairs]
        marks = reduce_rows(np.maximum, onward, policy.weights.start, FINITE)
        after.marks = Marks(np.where(policy.left_out(core), np.arange(len(marks)), marks))
    return after
