"""The pictures of the README.

python examples/pictures.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import mdpsym as ms

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs" / "pictures"
folder.mkdir(parents=True, exist_ok=True)
load = ms.textbook.load

pictures = {
    "graph": ms.plot(load("silver-student")),
    "grid": ms.plot(ms.solve(load("zhao-5x5", gamma=0.9))),
    "regions": ms.plot(ms.regions(load("russell-norvig-4x3", r="r"), domain=(-2, 0)), states=[(1, 1), (3, 2), (4, 1)]),
}
for name, ax in pictures.items():
    ax.figure.savefig(folder / f"{name}.png", dpi=460 / ax.figure.get_figheight())
    plt.close(ax.figure)
