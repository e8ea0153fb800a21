"""A LaTeX, Markdown or plain table, cut into the text of its cells."""

import re

_FRAME = re.compile(
    r"\\begin\{(array|tabular|longtable)\}\{[^{}]*\}|\\(begin|end)\{[a-z]+\*?\}|\\hline"
    r"|\\(top|mid|bottom)rule|\\rule(\[.*?\])?\{.*?\}\{.*?\}"
)
_ROW_END = re.compile(r"\\\\(?:\[[-\d.]+[a-z]{2}\])?")
# In a plain row, the first of these that it has parts its cells.
_PARTINGS = [re.compile(x) for x in (r"\|", r"\t", "&", " {2,}", ";", ": ", r",(?![^(]*\))", r" (?=\S+$)")]


def rows_of(text: str) -> list[list[str]]:
    """A row with no label carries on the one before."""
    if "\\\\" in text or r"\begin" in text:
        lines = [re.split(r"(?<!\\)&", line) for line in _ROW_END.split(_FRAME.sub("", text.strip().strip("$")))]
    else:
        lines = [_cells(line.rstrip().strip("|")) for line in text.splitlines() if line.strip(" \t|:-")]
    rows: list[list[str]] = []
    for cells in (["" if cell.strip() == "{}" else cell.strip() for cell in line] for line in lines):
        if rows and not cells[0] and len(cells) <= len(rows[-1]) and any(cells):
            rows[-1][: len(cells)] = (f"{old} {new}".strip() for old, new in zip(rows[-1], cells, strict=False))
        elif any(cells):
            rows.append(cells)
    return rows


def _cells(line: str) -> list[str]:
    if re.search("[=≈]", line):
        return [line]
    line = line if "|" in line or "\t" in line else line.strip()
    return next((cells for parting in _PARTINGS if len(cells := parting.split(line)) > 1), [line])
