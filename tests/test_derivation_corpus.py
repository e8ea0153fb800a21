"""Derivations in the styles of several books, and copies of them with one exponent, sign or index changed."""

from collections import Counter

from written_cases import cases

import mdpsym as ms


def test_no_wrong_one_passes_and_no_right_one_fails():
    right, wrong = Counter(), Counter()
    for text, copies, mdp, policy in cases():
        right[holds := ms.check_derivation(text, mdp, policy).holds] += 1
        assert holds is not False, text
        for copy in copies:
            wrong[holds := ms.check_derivation(copy, mdp, policy).holds] += 1
            assert holds is not True, copy
    assert right.total() >= 100
    assert right[True] + wrong[False] >= 0.95 * (right.total() + wrong.total())
