"""Derivations in the styles of several books, and copies of them with one exponent, sign or index changed."""

import random
import re
from collections import Counter
from pathlib import Path

from written_cases import cases

import mdpsym as ms

CASES = [*cases("derivations"), *cases("later")]


def test_no_wrong_one_passes_and_the_docs_have_the_figures():
    right, wrong = Counter(), Counter()
    for text, copies, mdp, policy in CASES:
        right[holds := ms.check_derivation(text, mdp, policy).holds] += 1
        assert holds is not False, text
        for copy in copies:
            wrong[holds := ms.check_derivation(copy, mdp, policy).holds] += 1
            assert holds is not True, copy
    assert right[True] + wrong[False] >= 0.95 * (right.total() + wrong.total())
    page = (Path(__file__).parent.parent / "docs" / "derivations.md").read_text("utf-8")
    for name, counts in ("Right", right), ("Wrong", wrong):
        assert f"| {name} | {counts.total()} | {counts[True]} | {counts[False]} | {counts[None]} |" in page


def test_damaged_text_gets_a_verdict_or_a_refusal():
    choose, outcomes = random.Random(0), Counter()
    for text, _, mdp, policy in CASES:
        pieces = re.findall(r"(?s)\\[A-Za-z]+|\\.|.", text)
        pieces[choose.randrange(len(pieces))] = choose.choice([*pieces, "", "{", "}", "&", "|", "^", r"\sum", "0"])
        try:
            verdict = ms.check_derivation("".join(pieces), mdp, policy)
        except ms.MDPError:
            continue
        outcomes[verdict.holds] += 1
        assert all(step.reason for step in verdict.steps if step.holds is None)
        assert all(step.counterexample for step in verdict.steps if step.holds is False)
    assert min(outcomes[holds] for holds in (True, False, None)) > 5
