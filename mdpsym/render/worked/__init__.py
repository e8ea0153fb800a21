"""Worked solutions: each step from the model to the answer, as a book would set it."""

from mdpsym.render.worked.solutions import WorkedSolution, worked_solution

__all__ = ["WorkedSolution", "worked_solution"]
