"""`check_file`: every displayed equation of a LaTeX or Markdown file."""

import os
from typing import Any

from mdpsym.checks.texts import checked_text, scope_for
from mdpsym.checks.verdict import DerivationVerdict
from mdpsym.errors import InvalidInput
from mdpsym.io.disk import at_file, read_text
from mdpsym.model.mdp import MDP

_MARKDOWN = (".md", ".markdown", ".mdx", ".rmd", ".qmd")
_NOT_SOURCE = (".pdf", ".docx", ".ipynb", ".json", ".html", ".dvi")


def check_file(
    path: str | os.PathLike[str], mdp: MDP | None = None, policy: Any = None, *, domain: Any = None, values: Any = None
) -> DerivationVerdict:
    r"""As `check_derivation`, for the displays of a file. It is read as text, and no \input is followed.

    A step that is too large is undecided. Raises InvalidInput if the file cannot be read.
    """
    scope = scope_for(mdp, policy, domain, values)
    with at_file(path) as file:
        if file.suffix.casefold() in _NOT_SOURCE:
            raise InvalidInput(f"a {file.suffix} file is not checked; give its LaTeX or Markdown source")
        text = read_text(file)
    return checked_text(text, scope, os.fspath(path), file.suffix.casefold() in _MARKDOWN)
