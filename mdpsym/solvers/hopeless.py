"""Refusing exact values that are far past the limit from a model's graph alone, before any exact work is done."""

import numpy as np

from mdpsym.model.core import Core
from mdpsym.model.policies import Policy
from mdpsym.size_limits import DIGITS_PER_BIT, PREDICTED, limit, require_within
from mdpsym.solvers.structure import Moves

_DIGITS = 2 * DIGITS_PER_BIT  # at least, that each state with several successors adds to each value in its block


def require_hope(core: Core, policy: Policy) -> None:
    """Raises TooLarge. The solver's own prediction is finer, but in so large a model takes long to reach."""
    if core.gamma == 0 or len(core.states) ** 2 * _DIGITS <= limit("answer_digits"):
        return
    moves, pays = Moves.of(core).under(policy), np.zeros(len(core.states), bool)
    outcomes = np.flatnonzero(~core.reward.is_zero())
    paying = np.isin(policy.pairs, np.searchsorted(core.outcomes.start, outcomes, side="right") - 1, kind="table")
    pays[core.pair_state[policy.pairs[paying]]] = True
    block, graph = moves.components()[0], moves.graph().tocoo()
    inside = (block[graph.row] == block[graph.col]) & (graph.row != graph.col)
    branches = (np.bincount(graph.row[inside], minlength=moves.size) > 1) & moves.reaching(pays)
    require_within("answer_digits", (np.bincount(block) * np.bincount(block, branches)).max() * _DIGITS, PREDICTED)
