"""Time mdpsym beside its peers, compare the answers, and print the table of docs/speed.md.

    python benchmarks/run.py [WORD]     only the jobs whose name has WORD

The jobs are the `JOBS` of every module here whose name ends in `_jobs`.
"""

import sys
from importlib import import_module
from pathlib import Path

from job import PATIENCE, measured


def all_jobs():
    modules = sorted(path.stem for path in Path(__file__).parent.glob("*_jobs.py"))
    return [job for module in modules for job in import_module(module).JOBS]


def row(job):
    """Exits if an answer differs, or if there is none to compare with."""
    ours = measured(job, job.ours) or sys.exit(f"{job.name}: mdpsym takes over {PATIENCE} s")
    rivals = {name: measured(job, rival) for name, rival in job.rivals.items()}
    others = {**rivals, "the witness": job.witness and measured(job, job.witness)}
    if not any(others.values()):
        sys.exit(f"{job.name}: no peer finished, so there is nothing to compare with")
    for name, theirs in others.items():
        if theirs and not job.agree(ours.summary, theirs.summary):
            sys.exit(f"{job.name}: {name} gives another answer")
    peers = (f"{name} {duration(r.seconds) if r else f'over {PATIENCE} s'}" for name, r in rivals.items())
    ratio = min((r.seconds if r else PATIENCE for r in rivals.values()), default=0) / ours.seconds
    return [
        job.name,
        duration(ours.seconds),
        f"{ours.peak_bytes / 1e9:.2f} GB",
        ", ".join(peers),
        f"{ratio:.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}×" if rivals else "",
        f"{job.goal:g}×{', missed' * (ratio < job.goal)}" if job.goal else "",
    ]


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def main(word=""):
    print("| Job | mdpsym | Peak memory | Peers | Ratio | Goal |\n|---|---|---|---|---|---|")
    for job in all_jobs():
        if word in job.name:
            print("|", " | ".join(row(job)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
