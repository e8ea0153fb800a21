"""Whole processes, start-up included."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from job import Job

MDPSYM = str(Path(sys.executable).with_name("mdpsym"))


def process(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout


def prints(text, ours, _):
    return text in ours


JOBS = [
    Job(
        "`mdpsym solve textbook:zhao-3x3 --gamma 0.9`, whole process",
        1 / 1.25,
        tuple,
        partial(process, MDPSYM, "solve", "textbook:zhao-3x3", "--gamma", "0.9"),
        {
            "importing sympy, networkx and scipy": partial(
                process, sys.executable, "-c", "import sympy, networkx, scipy.sparse.linalg"
            )
        },
        agree=partial(prints, "729/100"),
        summary=str,
    )
]
