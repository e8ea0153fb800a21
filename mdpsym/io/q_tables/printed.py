"""Tables as `print` writes an array, a list or a dict. The text is only matched, never evaluated."""

import re

from mdpsym.errors import InvalidInput
from mdpsym.io.sheets import Line

_KEY = r"""(?P<key>\((?:[^()\n]|\([^()\n]{0,99}\)){0,200}\)|'[^'\n]{0,200}'|"[^"\n]{0,200}"|[\w.-]{1,99}(?:\(\d+\))?)"""
_ROW = r"(?:array\()?\[(?P<row>[^\[\]]*)\](?:,\s*dtype=\w+)?"
_SINGLE = r"(?:np\.\w+\()?(?P<single>[-+\w.]+)\)?(?=\s*[,}])"
_KEYED_ROW = re.compile(rf"(?:(?:[Ss]tate )?(?<![\w.-]){_KEY} *: +)?{_ROW}")
_KEYED_NUMBER = re.compile(rf"(?<![\w.-]){_KEY}: {_SINGLE}")
_PUNCTUATION = re.compile(r"(?:[\s,\[\]{})]|array\(|dtype=\w+|shape=\([\d, ]*\))*")


def printed_lines(text: str) -> list[Line] | None:
    """The titles, then each key and its numbers; None unless nothing but brackets and commas is left over."""
    pattern = _KEYED_ROW if "[" in text else _KEYED_NUMBER
    first = pattern.search(text) if "[" in text or "{" in text else None
    if first is None:
        return None
    *titles, opening = text[: first.start()].split("\n")
    lines: list[Line] = [(number, [title]) for number, title in enumerate(titles, 1)]
    number, end = len(titles) + 1, first.start() - len(opening)
    if re.search(r"\[\s*\[.*\.\.\.", text[end : end + 2000], re.DOTALL):
        raise InvalidInput("print has left out rows (...); save the table with numpy.savetxt")
    for found in pattern.finditer(text, end):
        if not _PUNCTUATION.fullmatch(text, end, found.start()):
            return None
        number += text.count("\n", end, found.start())
        values = found["row"].replace(",", " ").split() if pattern is _KEYED_ROW else [found["single"]]
        lines.append((number, [found["key"].strip("'\""), *values] if found["key"] else values))
        number, end = number + found[0].count("\n"), found.end()
    shares_lines = len(dict(lines)) < len(lines)
    if shares_lines and not re.search(r"[\[{]", text[: first.start()]):
        return None  # a state in brackets, beside its row
    return lines if _PUNCTUATION.fullmatch(text, end) else None
