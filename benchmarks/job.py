"""One row of the benchmark's table, and how it is measured."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

PATIENCE = 60  # seconds for one contender
TOL = 1e-6
POINTS = [
    {sp.Symbol("gamma"): sp.Rational(7, 11), sp.Symbol("p"): sp.Rational(3, 13)},
    {sp.Symbol("gamma"): sp.Rational(97, 101), sp.Symbol("p"): sp.Rational(5, 7)},
]

Contender = Callable[..., Callable[[], Any]]  # builds from the job's data, untimed, and returns the work to time


def at_two_points(values):
    """Floats stay as they are, and closed forms become their exact values at two points."""
    return values if isinstance(values, np.ndarray) else [v.xreplace(point) for point in POINTS for v in values]


def same_values(ours, theirs):
    return np.abs(ours - theirs).max() <= 2 * TOL if isinstance(ours, np.ndarray) else ours == theirs


@dataclass(frozen=True)
class Job:
    """Contenders run in processes of their own, so every field must pickle: use `partial`, not `lambda`."""

    name: str
    goal: float | None  # the fastest rival's time over ours
    data: Callable[[], tuple]  # the arguments of every contender
    ours: Contender
    rivals: dict[str, Contender] = field(default_factory=dict)
    agree: Callable[[Any, Any], bool] = same_values  # on two summaries, ours first
    summary: Callable[[Any], Any] = at_two_points  # of an answer, untimed
    witness: Contender | None = None  # untimed; it checks the answer where no rival can


class Result(NamedTuple):
    seconds: float
    peak_bytes: int
    summary: Any


def measured(job, contender):
    """The contender's result, or None if it runs out of patience."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_measure, (job, contender)).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return None


def _measure(job, contender):
    arguments, times, started = job.data(), [], time.perf_counter()
    while _wants_another(times, time.perf_counter() - started):
        answer, work = None, contender(*arguments)
        sp.core.cache.clear_cache()
        began = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Result(statistics.median(times[1:] or times), peak, job.summary(answer))


def _wants_another(times, spent):
    """The first run pays for imports and compiling, so it counts only if it is too slow to repeat."""
    if len(times) < 2:
        return sum(times) < 6 and spent < PATIENCE / 3
    return len(times) < (6 if times[-1] > 0.01 else 22) and sum(times[1:]) < 2 and spent < 8
