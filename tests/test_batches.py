"""Batches give what one call at a time gives, on any executor."""

import contextlib
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import mdpsym as ms

RETRY = ms.from_transitions([("s", "try", "end", "p", 1), ("s", "try", "s", "1-p", 0)], 0.9, terminal=["end"])
LAKE = ms.from_gymnasium("FrozenLake-v1", 0.9)
POOLS = {
    "none": contextlib.nullcontext,
    "threads": lambda: ThreadPoolExecutor(3),
    "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
}


@pytest.fixture(scope="module", params=POOLS)
def executor(request):
    with POOLS[request.param]() as pool:
        yield pool


def test_a_sweep_keeps_its_order(executor):
    values = [sp.Rational(k, 100) for k in range(1, 100)]
    results = ms.sweep_over(RETRY, "p", values, executor=executor)
    assert [result.v["s"] for result in results] == [10 * p / (9 * p + 1) for p in values]


def test_runs_and_audits(executor):
    runs = ms.learn_many(LAKE, [3, 1], learner=ms.sarsa, steps=5000, points=2, executor=executor)
    assert [run.q for run in runs] == [ms.sarsa(LAKE, steps=5000, seed=seed).q for seed in (3, 1)]
    best = ms.solve(LAKE).start_value
    regrets = [best - ms.evaluate(LAKE, run.q.to_numpy().argmax(axis=1)).start_value for run in runs]
    assert [result.regret for result in ms.audit_many(LAKE, runs, executor=executor)] == regrets


def test_a_refusal_names_the_item_and_limits_reach_the_workers(executor):
    with pytest.raises(ms.InvalidInput, match=r"tables\[1\].*shape"):
        ms.audit_many(LAKE, [np.zeros((16, 4)), np.zeros((15, 4))], executor=executor)
    with ms.limits(digits=5), pytest.raises(ms.TooLarge, match=r"values\[0\]"):
        ms.sweep_over(RETRY, "p", ["2^-100"], executor=executor)


def test_on_a_dask_cluster():
    script = Path(__file__).parent.parent / "examples" / "dask_cluster.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, encoding="utf-8", check=True).stdout
    assert re.match(r"[5-8] of 8 seeds", printed)
    assert "γ = 9/10: 4348890/63127201" in printed
