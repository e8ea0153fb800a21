"""The steps that can follow a state, and those that a path written by a user takes."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from mdpsym.algebra.expressions import brief, to_expression
from mdpsym.algebra.field import tidied
from mdpsym.errors import InvalidInput, listed, located, quoted
from mdpsym.model.containers import is_collection
from mdpsym.model.core import Core
from mdpsym.model.policies import Policy


class PathStep(NamedTuple):
    pair: int
    outcome: int
    prob: sp.Expr


def next_steps(core: Core, policy: Policy | None, state: int) -> list[PathStep]:
    """What can happen next, with outcomes that look the same taken together."""
    weights: Any = [(pair, 1) for pair in core.pairs_of(state)]
    if policy:
        pairs = policy.pairs[policy.weights.start[state] : policy.weights.start[state + 1]]
        weights = zip(pairs.tolist(), policy.weights.exact_row(state), strict=True)
    found: dict[Any, PathStep] = {}
    for pair, weight in weights:
        for i, prob in zip(core.outcomes_of(pair), core.outcomes.exact_row(pair), strict=True):
            key = pair, core.next_state[i], core.reward[i], core.continues[i]
            found[key] = PathStep(pair, i, weight * prob + (found[key].prob if key in found else 0))
    return list(found.values())


def read_path(core: Core, policy: Policy | None, path: Any, start: Any) -> tuple[int, tuple[PathStep, ...]]:
    """Its first state and its steps. Raises InvalidInput."""
    if not is_collection(path) or not (items := list(path)):
        raise InvalidInput(f"path must be a list of states, not {quoted(path)}")
    wanted, first = _wanted_steps(core, items)
    if start is not None and core.states.position(start) != first:
        raise InvalidInput(f"the path does not begin at the start {quoted(start)}; leave start out")
    steps: list[PathStep] = []
    for t, (state, action, target, *reward) in enumerate(wanted):
        with located(f"step {t + 1} of the path"):
            position = core.states.position(state)
            if steps and (not core.continues[steps[-1].outcome] or core.next_state[steps[-1].outcome] != position):
                raise InvalidInput(f"the step before ends the episode, or does not lead to {quoted(state)}")
            steps.append(_matching(core, policy, position, action, target, reward, goes_on=t + 1 < len(wanted)))
    return first, tuple(steps)


def _wanted_steps(core: Core, items: list[Any]) -> tuple[list[Any], int]:
    """Steps (state, action, next_state), where `...` is an action left unsaid."""
    if all(item in core.states for item in items):
        steps: list[Any] = [(a, ..., b) for a, b in pairwise(items)]
    elif items[0] not in core.states and all(isinstance(item, tuple | list) and len(item) in (3, 4) for item in items):
        return items, core.states.position(items[0][0])
    elif len(items) % 2 and all(item in core.actions for item in items[1::2]):
        steps = list(zip(items[::2], items[1::2], items[2::2], strict=False))
    else:
        with located("path"):
            core.states.positions(items)
    return steps, core.states.position(items[0])


def _matching(
    core: Core, policy: Policy | None, state: int, action: Any, target: Any, reward: list[Any], goes_on: bool
) -> PathStep:
    pair = None if action is ... else core.pair(core.states[state], action)
    options = [
        option
        for option in next_steps(core, policy, state)
        if core.next_state[option.outcome] == core.states.position(target)
        and pair in (None, option.pair)
        and all(tidied(core.reward[option.outcome] - _as_reward(core, r)) == 0 for r in reward)
    ]
    if not options:
        under = " under the policy" if policy else ""
        raise InvalidInput(f"no such outcome leads from {core.states.mention(state)} to {quoted(target)}{under}")
    # Of outcomes that differ only in ending the episode, the last step of a path takes the one that ends it.
    options = [o for o in options if core.continues[o.outcome] == goes_on] or options
    kinds = {(core.reward[o.outcome], policy is None and o.pair) for o in options}
    if len(kinds) > 1:
        ways = listed(
            f"{core.actions.name(core.pair_action[o.pair])} for {brief(core.reward[o.outcome])}" for o in options
        )
        raise InvalidInput(f"it may be {ways}; write the steps as (state, action, next_state, reward)")
    return options[0]._replace(prob=sp.Add(*(option.prob for option in options)))


def _as_reward(core: Core, given: Any) -> sp.Expr:
    reward = to_expression(given)
    return reward.xreplace(core.own(reward.free_symbols))
