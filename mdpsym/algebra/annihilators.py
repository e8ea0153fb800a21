"""Polynomials f with f(M) b = 0, for a large integer matrix M.

Each is found modulo one prime after another, until its coefficients stop changing. So it is only a guess, for callers
to check. The least one takes sparse products alone (Wiedemann's method): the numbers u·Mᵏb follow its recurrence, and
for a random u almost surely no shorter one.
"""

import random
from collections.abc import Callable
from typing import Any

from flint import fmpz, fmpz_mod_poly_ctx, fmpz_poly

from mdpsym.algebra.residues import from_residues, matrix_modulo, primes
from mdpsym.algebra.segments import Array, objects
from mdpsym.algebra.sparse import SparseMatrix
from mdpsym.progress import report
from mdpsym.size_limits import DIGITS_PER_BIT, DIGITS_PER_TERM, PREDICTED, require_within

_SPARE_TERMS = 8  # that a recurrence must fit beyond those that determine it


def likely_annihilator(matrix: SparseMatrix, vectors: Array) -> fmpz_poly | None:
    """For every row of `vectors` at once. None after an unlucky prime. Raises TooLarge."""
    chance = random.Random(0)
    mix, view = (objects(fmpz(chance.getrandbits(40)) for _ in range(count)) for count in vectors.shape)
    sequence, degree = _until_recurrent(matrix, mix @ vectors, view, next(primes()))
    return _polynomial(lambda prime: fmpz_mod_poly_ctx(prime).minpoly(sequence), degree)


def likely_characteristic(matrix: SparseMatrix) -> fmpz_poly | None:
    """As FLINT finds it, but one prime at a time, so that it can be interrupted."""
    rows = matrix.rows()
    return _polynomial(lambda prime: matrix_modulo(rows, prime).charpoly(), len(rows))


def _polynomial(modulo: Callable[[int], Any], degree: int) -> fmpz_poly | None:
    coefficients = from_residues(lambda prime: modulo(prime).coeffs(), degree + 1)
    return None if coefficients is None else fmpz_poly(coefficients)


def _until_recurrent(matrix: SparseMatrix, vector: Array, view: Array, prime: int) -> tuple[list[fmpz], int]:
    """Enough of the sequence, and the order of its recurrence."""
    sequence, degree, size = list[fmpz](), _SPARE_TERMS, len(vector)
    while len(sequence) < 2 * degree + _SPARE_TERMS:
        for _ in range(len(sequence), min(3 * degree, 2 * size) + _SPARE_TERMS):
            report("finding the denominator", len(sequence), 2 * size + _SPARE_TERMS)
            sequence.append(view @ vector)
            vector = matrix @ vector
        degree = fmpz_mod_poly_ctx(prime).minpoly(sequence).degree()
        digits = sequence[degree].bit_length() * DIGITS_PER_BIT if degree < len(sequence) else 0
        require_within("answer_digits", size * degree * (digits + DIGITS_PER_TERM), PREDICTED)
    return sequence, degree
