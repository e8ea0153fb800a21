"""Learning and auditing, beside the loops over `env.step` that people write today."""

import gymnasium
import numpy as np
from job import Job

import mdpsym as ms

STEPS, EPISODES, GAMMA, ALPHA = 300_000, 10_000, 0.99, 0.1


def our_learning():
    mdp = ms.from_gymnasium("FrozenLake8x8-v1", GAMMA)
    epsilon = ms.Decay(1, 0.9, shape="linear", by="steps", over=STEPS)
    options = {"alpha": ALPHA, "epsilon": epsilon, "exploring_starts": False}
    return lambda: ms.q_learning(mdp, steps=STEPS, seed=0, **options).visits.to_numpy()


def usual_loop():
    env = gymnasium.make("FrozenLake8x8-v1")

    def work():
        chance, q, visits = np.random.default_rng(0), np.zeros((64, 4)), np.zeros((64, 4))
        state, _ = env.reset(seed=0)
        for step in range(STEPS):
            explores = chance.random() < 1 - 0.1 * step / STEPS
            action = int(chance.integers(4) if explores else np.argmax(q[state]))
            after, reward, terminated, truncated, _ = env.step(action)
            q[state, action] += ALPHA * (reward + GAMMA * np.max(q[after]) * (not terminated) - q[state, action])
            visits[state, action] += 1
            state = env.reset()[0] if terminated or truncated else after
        return visits

    return work


def same_visits(ours, theirs):
    """Two random runs differ entry by entry, but must spend their steps in the same places."""
    return np.abs(ours.sum(axis=1) - theirs.sum(axis=1)).sum() < 0.1 * STEPS


def taxi_table():
    """An optimal policy's table with the wrong γ and some noise, so that every diagnosis is tried."""
    q = ms.solve(ms.from_gymnasium("Taxi-v4", 0.9)).q.to_numpy()
    return (q + np.random.default_rng(0).normal(0, 0.01, q.shape),)


def our_audit(q):
    mdp = ms.from_gymnasium("Taxi-v4", GAMMA)

    def work():
        result = ms.audit(mdp, q)
        assert "other-discount" in str(result)
        return float(result.greedy_value)

    return work


def rollouts(q):
    env, policy = gymnasium.make("Taxi-v4"), q.argmax(axis=1).tolist()

    def work():
        total, _ = 0.0, env.reset(seed=0)
        for _ in range(EPISODES):
            state, weight, over = env.reset()[0], 1.0, False
            while not over:
                state, reward, terminated, truncated, _ = env.step(policy[state])
                total, weight, over = total + weight * reward, weight * GAMMA, terminated or truncated
        return total / EPISODES

    return work


def within_sampling_error(ours, theirs):
    return abs(ours - theirs) < 0.12  # four standard errors


JOBS = [
    Job(
        "Q-learning, 300,000 steps of FrozenLake 8x8",
        50,
        tuple,
        our_learning,
        {"a loop over env.step": usual_loop},
        same_visits,
    ),
    Job(
        "Taxi audit, with diagnoses",
        1,
        taxi_table,
        our_audit,
        {"10,000 rollouts": rollouts},
        within_sampling_error,
        float,
    ),
]
