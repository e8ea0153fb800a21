"""Tables trained with and without the usual bugs, by a learner that shares no code with mdpsym's."""

import gymnasium
import numpy as np
from numba import njit

ENVIRONMENTS = {
    "FrozenLake": ("FrozenLake-v1", {}),
    "FrozenLake, not slippery": ("FrozenLake-v1", {"is_slippery": False}),
    "FrozenLake 8x8": ("FrozenLake8x8-v1", {}),
    "CliffWalking": ("CliffWalking-v1", {}),
    "Taxi": ("Taxi-v4", {}),
}
STOP, OWN_ROW, NEXT_EPISODE = range(3)  # what a target adds when the step terminates


def tables_of(name, **changes):
    """Gymnasium's P as arrays: [state, action, outcome, (prob, next state, reward, terminated)], and the start."""
    env_id, options = ENVIRONMENTS[name]
    env = gymnasium.make(env_id, **options | changes).unwrapped
    outcomes = np.zeros((len(env.P), len(env.P[0]), 3, 4))
    for state, actions in env.P.items():
        for action, listed in actions.items():
            outcomes[state, action, : len(listed)] = listed
    return outcomes, np.flatnonzero(env.initial_state_distrib)


@njit(cache=True)
def trained(outcomes, starts, gamma, steps, seed, decaying, sarsa_epsilon=0.0, at_end=STOP, initial=0.0):
    """From the start, for at most 200 steps an episode. α decays with the visits, or stays at 0.05."""
    np.random.seed(seed)
    q, visits = np.full(outcomes.shape[:2], initial), np.zeros(outcomes.shape[:2])
    state, age = starts[np.random.randint(len(starts))], 0
    action = 0
    for step in range(steps):
        epsilon = max(1 - 2 * step / steps, 0.3)
        if sarsa_epsilon:
            epsilon = max(1 - 10 * step / steps, sarsa_epsilon)
        draw, k = np.random.random(), 0
        while k < 2 and draw >= outcomes[state, action, k, 0] and outcomes[state, action, k + 1, 0] > 0:
            draw, k = draw - outcomes[state, action, k, 0], k + 1
        _, after, reward, done = outcomes[state, action, k]
        landed, age = int(after), age + 1
        follows = starts[np.random.randint(len(starts))] if done or age == 200 else landed
        next_action = _acting(q[follows], epsilon)
        onward = q[landed].max()
        if sarsa_epsilon:
            onward = q[landed, next_action if follows == landed else _acting(q[landed], epsilon)]
        if done:
            onward = 0.0 if at_end == STOP else q[landed].max() if at_end == OWN_ROW else q[follows].max()
        alpha = max(0.5 / (1 + visits[state, action] / 100), 0.002) if decaying else 0.05
        q[state, action] += alpha * (reward + gamma * onward - q[state, action])
        visits[state, action] += 1
        state, action, age = follows, next_action, 0 if done or age == 200 else age
    return q


@njit(cache=True)
def _acting(row, epsilon):
    first = np.random.randint(len(row))
    best = first
    if np.random.random() >= epsilon:
        for k in range(len(row)):
            best = (first + k) % len(row) if row[(first + k) % len(row)] > row[best] else best
    return best


def cases(name, gamma, seed, decaying, steps):
    """(the kind of the bug or None, a table). The size of each bug is drawn at random."""
    chance = np.random.default_rng([seed, int(1000 * gamma), decaying])
    outcomes, starts = tables_of(name)

    def train(outcomes=outcomes, gamma=gamma, **bug):
        return trained(outcomes, starts, gamma, steps, int(chance.integers(2**31)), decaying, **bug)

    def paying(scale, shift):
        return np.concatenate([outcomes[..., :2], scale * outcomes[..., 2:3] + shift, outcomes[..., 3:]], axis=-1)

    yield None, train()
    yield None, train(initial=1.0)
    yield "other-discount", train(gamma=float(chance.choice([g for g in (0.8, 0.9, 0.95, 0.99) if g != gamma])))
    yield "bootstraps-past-terminal", train(at_end=OWN_ROW, initial=float(chance.choice([1, 5])))
    yield "bootstraps-past-terminal", train(at_end=NEXT_EPISODE)
    yield "on-policy", train(sarsa_epsilon=float(chance.choice([0.1, 0.2, 0.3])))
    order = np.arange(outcomes.shape[1])
    while (order == np.arange(len(order))).all():
        order = chance.permutation(order)
    yield "actions-permuted", train(outcomes[:, order].copy())
    yield "rewards-rescaled", train(paying(float(chance.choice([0.1, 0.5, 2, 10, 100])), 0))
    yield "rewards-rescaled", train(paying(1, float(chance.choice([-1, -0.5, -0.1]))))
    if name.startswith("FrozenLake"):
        yield "other-slipperiness", train(tables_of(name, is_slippery="not slippery" in name)[0])
