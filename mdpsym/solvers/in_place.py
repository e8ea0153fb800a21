"""A sweep in which each state's backup already sees the new values of the states before it."""

import numpy as np

from mdpsym.algebra.expressions import to_float
from mdpsym.model.policies import Policy
from mdpsym.solvers.best_actions import sole_best
from mdpsym.solvers.exact_rows import ZERO
from mdpsym.solvers.span_bounds import Backup, Discount
from mdpsym.solvers.steps import float_rows_under, require_in_range
from mdpsym.solvers.values import ExactValues, FloatValues, Values


def swept_in_place(before: Values, policy: Policy | None) -> Values:
    return _exactly(before, policy) if isinstance(before, ExactValues) else _in_floats(before, policy)


def _exactly(before: ExactValues, policy: Policy | None) -> ExactValues:
    core, rows, v = before.core, before.rows, before.v.copy()
    weight = dict(zip(policy.pairs.tolist(), rows.field.elements(policy.weights.exact), strict=True)) if policy else {}
    for state in np.flatnonzero(~core.is_terminal).tolist():
        q = {pair: rows.action_value(pair, v) for pair in core.pairs_of(state) if not policy or pair in weight}
        if policy:
            v[state] = sum((weight[i] * q[i] for i in q), ZERO)
        elif rows.field.variables:
            v[state] = q[sole_best(rows, q, state)[0]]
        else:
            v[state] = (min if core.minimize else max)(q.values())
    return ExactValues(core, v, rows)


def _in_floats(before: Values, policy: Policy | None) -> FloatValues:
    from mdpsym.solvers.threaded_rows import ThreadedRows

    core = before.core
    rows, gamma, v = float_rows_under(core, policy), to_float(core.gamma), core.sense * before.v
    with ThreadedRows(rows, Discount(gamma, 1)) as laid_out:
        changes = laid_out.improve_in_place(v)
    # Within one sweep, each state's rounding can be passed on to all later ones.
    passed_on = len(v) if gamma == 1 else min(len(v), 1.01 / (1 - gamma))
    noise = Backup(rows, Discount(gamma, 1), v, laid_out.best, *changes).noise
    bound = (gamma * before.error_bound + passed_on * noise) * (1 + 2.0**-50)
    require_in_range(rows, bound)
    return FloatValues(core, core.sense * v + 0, core.floats, error_bound=bound)
