"""The table that a learner begins with."""

from typing import Any

import numpy as np

from mdpsym.algebra.columns import Column
from mdpsym.errors import InvalidInput
from mdpsym.model.core import Core
from mdpsym.solvers.given_values import read_values
from mdpsym.solvers.values import no_floats


def initial_entries(core: Core, initial: Any, per_pair: bool, numbers: bool = False) -> Column:
    """One for each pair, or each state. What a mapping leaves out is 0, and a state's value goes to all its actions."""
    if isinstance(initial, dict) and initial and all(isinstance(row, dict) for row in initial.values()):
        initial = {(state, action): value for state, row in initial.items() for action, value in row.items()}
    if isinstance(initial, dict) and not any(hasattr(row, "items") or np.ndim(row) for row in initial.values()):
        by_state = all(key in core.states for key in initial)
        keys = core.states if by_state else core.pair_labels(np.arange(len(core.pair_action)))
        initial = {key: 0 for key in keys if key not in initial} | initial
    given = read_values(core, initial)
    if given.per_pair and not per_pair:
        raise InvalidInput("these are action values, but the method updates state values")
    if numbers and given.column.symbols:
        raise no_floats(given.column.symbols)
    return given.column.take(core.pair_state) if per_pair and not given.per_pair else given.column
