"""`check_derivation`: each step of a chain of equations, proved or refuted."""

from typing import Any

from mdpsym.checks.texts import checked_text, scope_for
from mdpsym.checks.verdict import DerivationVerdict
from mdpsym.errors import InvalidInput, quoted
from mdpsym.model.mdp import MDP


def check_derivation(
    latex: str, mdp: MDP | None = None, policy: Any = None, *, domain: Any = None, values: Any = None
) -> DerivationVerdict:
    r"""Check each relation in LaTeX or plain text. `.steps` has their verdicts, and `.first_error` the first false one.

    With a model, v_π, v_*, q and its probabilities and rewards are the model's. `domain` gives ranges to symbols, and
    `values` gives them numbers. What cannot be read is undecided. Raises InvalidInput for an empty text, or TooLarge.

    >>> check_derivation(r"\gamma + \gamma^2 + \gamma^3 + \cdots = \frac{1}{1 - \gamma}").first_error
    0
    """
    if not isinstance(latex, str) or not latex.strip():
        raise InvalidInput(f"write the derivation as text, such as '1 + 1 = 2', not {quoted(latex)}")
    return checked_text(latex, scope_for(mdp, policy, domain, values))
