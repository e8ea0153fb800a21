"""One Bellman backup, and the greedy actions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from mdpsym.algebra.columns import FloatColumn
from mdpsym.algebra.segments import objects, reduce_rows
from mdpsym.model.choices import ActionSets
from mdpsym.model.core import Core
from mdpsym.model.mdp import MDP, core_of
from mdpsym.model.policies import Policy, read_policy
from mdpsym.model.substitution import core_at, read_point
from mdpsym.solvers.best_actions import best_pairs, unbeaten
from mdpsym.solvers.equations import best_of
from mdpsym.solvers.exact_rows import ExactRows
from mdpsym.solvers.given_values import GivenValues, read_state_values, read_values
from mdpsym.solvers.paths import is_exact
from mdpsym.solvers.results import StateValues
from mdpsym.solvers.steps import starting_values, stepper
from mdpsym.solvers.values import ExactValues, FloatValues, Values


def backup(mdp: MDP, v: Any, policy: Any = None, *, exact: bool | None = None) -> StateValues:
    """One backup of the state values `v`: under the policy, or without one by the best action.

    `v` is a mapping, an array, a function of the state or one number. Where symbols leave the best action open, the
    entry is a `Max`. It returns a table like `evaluate(...).v`. Raises InvalidInput for values or a policy that do
    not fit the model.
    """
    core = core_of(mdp)
    return StateValues(
        _backed_up(core, read_state_values(core, v), None if policy is None else read_policy(core, policy), exact)
    )


def greedy(mdp: MDP, v_or_q: Any) -> ActionSets:
    """Each non-terminal state's set of best actions, by q or by one step of lookahead on v.

    For a result in floats, these are the actions that its error bound cannot exclude.
    Raises PolicyDependsOnSymbols if symbols leave it open.
    """
    core = core_of(mdp)
    given = read_values(core, v_or_q)
    bound = given.computed.error_bound if given.computed else 0
    if given.per_pair and given.computed and given.computed.core is core:
        return ActionSets(core, given.computed.possibly_best())
    if given.per_pair and isinstance(given.column, FloatColumn):
        q = core.sense * given.column.floats
        return ActionSets(core, q + 2 * bound >= reduce_rows(np.maximum, q, core.pair_start)[core.pair_state])
    if not given.per_pair and not is_exact(core, None, given.column.symbols, given.computed is not None):
        values = FloatValues(core, given.column.floats, core.floats, error_bound=bound)
        return ActionSets(core, values.possibly_best())

    rows = ExactRows(core, given.column.exact.distinct)
    q = rows.field.elements(given.column)
    return ActionSets(core, best_pairs(rows, q if given.per_pair else rows.action_values(q)))


def _backed_up(core: Core, v: GivenValues, policy: Policy | None, exact: bool | None) -> Values:
    before = given_start(core, v, policy, exact)
    if isinstance(before, ExactValues) and not policy and before.rows.field.variables:
        values: Values = _with_maxima(before)
    else:
        with stepper(before, policy) as step:
            values = step(before)
    values.redo = partial(_values_at, core, v, policy, exact)
    return values


def given_start(core: Core, v: GivenValues, policy: Policy | None, exact: bool | None) -> Values:
    if is_exact(core, exact, _symbols(v, policy), v.rough or bool(policy and policy.rough)):
        return starting_values(core, v.column, True, list(policy.weights.exact.distinct) if policy else [])
    return starting_values(core, v.column, False, [], v.computed.error_bound if v.computed else 0)


def _symbols(v: GivenValues, policy: Policy | None) -> frozenset[sp.Symbol]:
    return v.column.symbols | (policy.weights.prob.symbols if policy else frozenset())


def _with_maxima(before: ExactValues) -> ExactValues:
    core, field, q = before.core, before.rows.field, before.rows.action_values(before.v)
    candidates = ([field.expression(q[tie[0]]) for tie in unbeaten(before.rows, q, s)] for s in range(len(before.v)))
    best = [best_of(choices or [sp.S.Zero], core.minimize) for choices in candidates]
    rows = ExactRows(core, best)
    return ExactValues(core, objects(map(rows.field.element, best)), rows)


def _values_at(
    core: Core, v: GivenValues, policy: Policy | None, exact: bool | None, mapping: Any, keywords: Any
) -> Values:
    return _backed_up(*given_at(core, v, policy, mapping, keywords), exact)


def given_at(
    core: Core, v: GivenValues, policy: Policy | None, mapping: Any, keywords: Any
) -> tuple[Core, GivenValues, Policy | None]:
    point = read_point(core, mapping, keywords, _symbols(v, policy))
    changed = core_at(core, point)
    return changed, replace(v, column=point.applied(v.column)), policy and policy.at(changed, point)
