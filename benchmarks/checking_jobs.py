"""A chapter of 200 steps: checked from its LaTeX, beside sympy's `simplify` on the differences of the same sides."""

import operator
import random
from functools import partial
from itertools import pairwise

import sympy as sp
from job import Job

import mdpsym as ms

g, r, c = sp.symbols("gamma r c")
n = sp.Symbol("n", integer=True, positive=True)


def chains(a, b):
    """Each side as a book writes it, and as sympy has it. An infinite series is handed to sympy already summed."""
    geometric = rf"(1 + \gamma^{{{b}}} + \gamma^{{{2 * b}}} + \cdots)"
    rewards = [sp.Symbol(f"R_{i}") for i in range(3)]
    return [
        [
            (
                rf"\gamma^{{{a}}} r + \gamma^{{{a + b}}} r + \gamma^{{{a + 2 * b}}} r + \cdots",
                g**a * r + g ** (a + b) * r / (1 - g**b),
            ),
            (rf"\gamma^{{{a}}} r {geometric}", g**a * r * (1 + g**b / (1 - g**b))),
            (rf"\frac{{\gamma^{{{a}}} r}}{{1 - \gamma^{{{b}}}}}", g**a * r / (1 - g**b)),
        ],
        [
            (rf"\sum_{{k={a}}}^{{\infty}} \gamma^k ({b} r + c)", (b * r + c) * g**a / (1 - g)),
            (
                rf"\frac{{{b} r \gamma^{{{a}}}}}{{1-\gamma}} + \frac{{c \gamma^{{{a}}}}}{{1-\gamma}}",
                b * r * g**a / (1 - g) + c * g**a / (1 - g),
            ),
            (
                rf"\gamma^{{{a}}} \frac{{({b} r + c)(1+\gamma)}}{{1-\gamma^2}}",
                g**a * (b * r + c) * (1 + g) / (1 - g**2),
            ),
        ],
        [
            (rf"\sum_{{k=0}}^{{n+{a}}} {b} \gamma^k", b * (g ** (n + a + 1) - 1) / (g - 1)),
            (
                rf"\frac{{{b}}}{{1-\gamma}} - \frac{{{b} \gamma^{{n+{a + 1}}}}}{{1-\gamma}}",
                b / (1 - g) - b * g ** (n + a + 1) / (1 - g),
            ),
            (rf"{b} \frac{{1 - \gamma^{{{a + 1}}} \gamma^n}}{{1-\gamma}}", b * (1 - g ** (a + 1) * g**n) / (1 - g)),
        ],
        [
            (
                rf"0.5\left(-{a} + \frac{{{b}\gamma}}{{1-\gamma}}\right) + 0.5 \frac{{{b}\gamma}}{{1-\gamma}}",
                (-a + b * g / (1 - g)) / 2 + b * g / (1 - g) / 2,
            ),
            (rf"-\frac{{{a}}}{{2}} + \frac{{{b}\gamma}}{{1-\gamma}}", -sp.S(a) / 2 + b * g / (1 - g)),
            (rf"\frac{{{a + 2 * b}\gamma - {a}}}{{2(1-\gamma)}}", ((a + 2 * b) * g - a) / (2 * (1 - g))),
        ],
        [
            (
                rf"R_{{t+{a}}} + \gamma R_{{t+{a + 1}}} + \gamma^2 R_{{t+{a + 2}}} + {b}",
                rewards[0] + g * rewards[1] + g**2 * rewards[2] + b,
            ),
            (
                rf"{b} + R_{{t+{a}}} + \gamma (R_{{t+{a + 1}}} + \gamma R_{{t+{a + 2}}})",
                b + rewards[0] + g * (rewards[1] + g * rewards[2]),
            ),
            (rf"{b} + \sum_{{k=0}}^{{2}} \gamma^k R_{{t+k+{a}}}", b + sum(g**i * x for i, x in enumerate(rewards))),
        ],
    ]


def chapter(steps):
    """One chain in ten ends in a side with a factor of γ too many."""
    choose, displays, differences = random.Random(0), [], []
    while len(differences) < steps:
        for sides in chains(choose.randint(1, 9), choose.randint(2, 7)):
            if choose.random() < 0.1:
                sides[-1] = rf"\gamma \left({sides[-1][0]}\right)", g * sides[-1][1]
            displays.append("\\begin{align*}\n" + " \\\\\n&= ".join(text for text, _ in sides) + "\n\\end{align*}")
            differences += [left - right for (_, left), (_, right) in pairwise(sides)]
    return "\n\nNext,\n".join(displays), differences


def checked(text, _):
    return lambda: [step.holds for step in ms.check_derivation(text).steps]


def simplified(_, differences):
    return lambda: [sp.simplify(difference) == 0 for difference in differences]


JOBS = [
    Job("A chapter of 200 steps", 1, partial(chapter, 200), checked, {"simplify": simplified}, operator.eq, list),
]
