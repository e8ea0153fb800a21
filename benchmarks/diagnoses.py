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


def main(seeds="2"):
    counts = Counter()
    for (name, (env_id, options)), gamma in product(ENVIRONMENTS.items(), (0.9, 0.95, 0.99)):
        mdp = ms.from_gymnasium(env_id, gamma, **options)
        for seed, decaying, steps in product(range(int(seeds)), (True, False), (CONVERGED, EARLY)):
            for kind, table in cases(name, gamma, seed, decaying, steps):
                if steps == EARLY and kind:
                    break
                found = diagnosis(mdp, table)
                rows = [f"`{kind}`", "Any bug"] if kind else [f"No bug, {steps:,} steps"]
                outcome = "none" if found is None else "right" if found == kind else "other"
                counts.update((row, decaying, outcome) for row in rows)
    print("| Trained with | Tables for each α | Decaying α: named | misnamed | α = 0.05: named | misnamed |")
    print("|---|---|---|---|---|---|")
    for row in sorted({row for row, _, _ in counts}):
        size = sum(counts[row, True, outcome] for outcome in ("right", "none", "other"))
        shares = [counts[row, decaying, outcome] / size for decaying in (True, False) for outcome in ("right", "other")]
        cells = [f"{share:.0%}" for share in shares]
        if row.startswith("No bug"):
            cells[0] = cells[2] = ""
        print(f"| {row} | {size} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
