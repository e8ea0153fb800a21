"""How often audits name the bug that a table was trained with, and how often they name one that is not there.

python benchmarks/diagnoses.py [SEEDS]
"""

import sys
from collections import Counter
from itertools import product

from buggy_learners import ENVIRONMENTS, cases

import mdpsym as ms

CONVERGED, EARLY = 3_000_000, 100_000


def diagnosis(mdp, table):
    return next((f.kind for f in ms.audit(mdp, table).findings if not f.kind.startswith("never")), None)


def main(seeds="3"):
    counts = Counter()
    for (name, (env_id, options)), gamma in product(ENVIRONMENTS.items(), (0.9, 0.95, 0.99)):
        mdp = ms.from_gymnasium(env_id, gamma, **options)
        for seed, decaying, steps in product(range(int(seeds)), (True, False), (CONVERGED, EARLY)):
            for kind, table in cases(name, gamma, seed, decaying, steps):
                if steps == EARLY and kind:
                    break
                found = diagnosis(mdp, table)
                row = f"`{kind}`" if kind else f"No bug, {steps:,} steps"
                counts[row, "none" if found is None else "right" if found == kind else "other"] += 1
    print("| Trained with | Tables | Named rightly | No diagnosis | Another diagnosis |\n|---|---|---|---|---|")
    for row in sorted({row for row, _ in counts}):
        outcomes = [counts[row, outcome] for outcome in ("right", "none", "other")]
        print(f"| {row} | {sum(outcomes)} | " + " | ".join(f"{n / sum(outcomes):.1%}" for n in outcomes) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
