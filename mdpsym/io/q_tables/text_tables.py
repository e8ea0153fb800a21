"""Tables of q or v in CSV, text or xlsx: wide or long, with or without a header and an index."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdpsym.algebra.segments import Array
from mdpsym.errors import InvalidInput, MDPError, listed, located, quoted
from mdpsym.io.q_tables import matching
from mdpsym.io.q_tables.layouts import floats_of, from_array, from_labelled, from_rows
from mdpsym.io.q_tables.settings import stated_in_text
from mdpsym.io.sheets import Line, Sheet, heading, is_missing, split_lines, tabulated
from mdpsym.io.table_models import role_of
from mdpsym.model.core import Core
from mdpsym.model.learned_tables import LearnedTable

_NUMBER = re.compile(
    r"(?i)[-+−]?((\d[\d.,'\xa0\u202f]*|[.,]\d+)(e[-+]?\d+|/\d+|\s*%)?|nan|inf(inity)?|oo)|\(\d+\.\d+\)"
)
_INTEGER = re.compile(r"-?[0-9]{1,9}")
_VALUE_HEADINGS = {"q", "qvalue", "qvalues", "qval", "value", "values", "val", "v", "actionvalue", "statevalue"}
_INDEX_HEADINGS = {"", "index", "unnamed0"}
_RULE = re.compile(r"[-=:+ |]*")


class Worksheet(list[Line]):
    """The lines of one sheet of a workbook."""


def from_text(core: Core, text: str) -> LearnedTable:
    if re.match(r"\s*(array\()?\[\s*\[", text):  # as print or repr writes an array
        if "..." in text:
            raise InvalidInput("print has left out rows (...); save the table with numpy.savetxt")
        text = re.sub(r"array\(|dtype=\w+|[\[),]", " ", re.sub(r"\s+", " ", text)).replace("]", "\n")
    return from_lines(core, split_lines(text, fit))


def fit(rows: list[list[str]]) -> float:
    """How much like a table of numbers the rows look. A wrong separator leaves few, or cuts some in two."""
    numeric = [row for row in map(_unpacked, rows) if _is_data(row)]
    widths = [len(row) for row in numeric]
    clean = sum(not re.search(r"[;\t|]", "".join(row)) for row in numeric)
    return max(map(widths.count, set(widths)), default=0) + clean + (max(widths, default=0) > 1) * len(numeric)


def from_lines(core: Core, lines: list[Line]) -> LearnedTable:
    lines = [(number, _unpacked(cells)) for number, cells in lines if not _RULE.fullmatch("".join(cells))]
    widths = [len(cells) for _, cells in lines if _is_data(cells)]
    if not widths:
        raise InvalidInput("it has no rows of numbers; write one row for each state, with a value for each action")
    width = max(set(widths), key=widths.count)
    first = next(i for i, (_, cells) in enumerate(lines) if _is_data(cells) and len(cells) >= min(width - 1, 2))
    at = _header_at(core, lines, first, width)
    above, header = lines[: first if at is None else at], None if at is None else _header(lines[at][1], width)
    body = lines[first + (at == first) :]
    sheet = tabulated([(0, header), *body] if header else body, lambda cells: cells is header, 0)
    return replace(from_sheet(core, sheet), stated=stated_in_text(" ".join(cells) for _, cells in above))


def from_sheet(core: Core, sheet: Sheet) -> LearnedTable:
    header = sheet.header or [""] * len(sheet.columns)
    columns = list(range(len(header)))
    roles = [role_of(cell) if matching.found_in(core.actions, cell) is None else None for cell in header]
    if "state" in roles or "action" in roles:  # then a column that only counts the rows says nothing
        counting = [str(i) for i in range(len(sheet.lines))]
        columns = [
            i
            for i in columns
            if not (heading(header[i]) in _INDEX_HEADINGS and ("state" in roles or list(sheet.columns[i]) == counting))
        ]
    named = dict(zip(columns, matching.named_actions(core, [header[i] for i in columns]), strict=True))
    by_name = [i for i in columns if named[i] is not None]
    if len(by_name) == len(core.actions) and len({named[i] for i in by_name}) == len(by_name):
        return _wide(core, sheet, [i for i in columns if i < by_name[0]], by_name, roles)
    values = [i for i in columns if heading(header[i]) in _VALUE_HEADINGS]
    if "action" in roles and len(columns) > 2:
        action = roles.index("action")
        return _long(core, sheet, columns, roles, action, values[0] if len(values) == 1 else columns[-1])
    if len(values) == 1 and len(columns) > 1:
        return _long(core, sheet, columns, roles, None, values[0])
    if _repeats_states(core, sheet, columns):
        return _long(core, sheet, columns, roles, columns[-2], columns[-1])
    labels = max(len(columns) - len(core.actions), 0) if sheet.header else 0
    labels = max(labels, int(len(columns) > 1 and _is_index(core, sheet, columns[0])))
    return _wide(core, sheet, columns[:labels], columns[labels:], roles)


def _wide(core: Core, sheet: Sheet, labels: list[int], values: list[int], roles: list[Any]) -> LearnedTable:
    rows, notes, width = _numbers(sheet, values), list[str](), len(core.actions)
    cells = matching.coordinates(core)
    on_map = cells is not None and rows.shape == cells.shape
    if (len(values) not in (1, width) or on_map) and labels:
        labels = []
    named = sheet.header is not None and len(values) == width and not on_map
    actions = matching.action_positions(core, [(sheet.header or [])[i] for i in values], notes) if named else None
    if not labels:
        return from_array(core, rows, actions, notes)
    states = matching.state_positions(core, _states(sheet, labels, roles), notes)
    if len(values) < width:
        return from_rows(core, states, np.arange(0), rows[:, 0], notes)
    if len(states) < len(core.states) and not heading((sheet.header or [""])[labels[0]]):
        notes.append(f"The table has rows for {len(states):,} of the {len(core.states):,} states.")
    return from_rows(core, states, np.arange(width) if actions is None else actions, rows, notes)


def _long(
    core: Core, sheet: Sheet, columns: list[int], roles: list[Any], action: int | None, value: int
) -> LearnedTable:
    labels = [i for i in columns if i not in (action, value) and (i < value or roles[i] == "state")]
    if not labels:
        raise InvalidInput(f"it has no column of states among {listed(map(quoted, sheet.header or ()))}; add one")
    actions = None if action is None else sheet.columns[action]
    return from_labelled(core, _states(sheet, labels, roles), actions, _numbers(sheet, [value])[:, 0])


def _states(sheet: Sheet, labels: list[int], roles: list[Any]) -> Sequence[Any]:
    """One column, or several that make a tuple."""
    labels = [i for i in labels if roles[i] == "state"] or labels
    if sheet.header and heading(sheet.header[labels[-1]]) in _INDEX_HEADINGS - {""}:
        labels = labels[-1:]  # a table that was read and saved again has gained one more index
    if len(labels) == 1:
        return sheet.columns[labels[0]]
    return list(zip(*(map(matching.read_label, sheet.columns[i]) for i in labels), strict=True))


def _numbers(sheet: Sheet, positions: list[int]) -> Array:
    try:
        return np.array([list(map(float, sheet.columns[i])) for i in positions]).T
    except ValueError:
        filled: Any = [["nan" if is_missing(cell) else cell for cell in column] for column in sheet.columns]
        rows = list(zip(*replace(sheet, columns=filled).numbers(positions), strict=True))
    try:
        return floats_of(np.array(rows, object))
    except MDPError:
        for i, row in enumerate(rows):
            with located(sheet.place(i)):
                floats_of(np.array(row, object))
        raise


def _is_index(core: Core, sheet: Sheet, column: int) -> bool:
    """Whether the first column holds labels, though it may be of numbers."""
    cells, width = sheet.columns[column], len(sheet.columns)
    if sheet.header and (heading(sheet.header[column]) in _INDEX_HEADINGS or role_of(sheet.header[column]) == "state"):
        return True
    if not any(map(_NUMBER.fullmatch, cells)):
        return True
    labels = [matching.read_label(cell) for cell in cells]
    if width == len(core.actions) + 1:
        return all(isinstance(label, int) for label in labels) and len(set(labels)) == len(labels)
    return len(cells) > 2 and _counts(labels) and (width != len(core.actions) or not _whole_numbers(sheet.columns[-1]))


def _repeats_states(core: Core, sheet: Sheet, columns: list[int]) -> bool:
    """Whether the rows are (state, action, value), though no header says so."""
    if len(columns) < 3 or (len(sheet.lines) == len(core.states) and len(columns) == len(core.actions)):
        return False
    keys = list(zip(*(sheet.columns[i] for i in columns[:-1]), strict=True))
    actions = list(dict.fromkeys(sheet.columns[columns[-2]]))
    known = set(map(matching.read_label, actions)) == set(range(1, len(core.actions) + 1))
    known = known or (len(actions) <= len(core.actions) and None not in matching.named_actions(core, actions))
    return known and len({key[:-1] for key in keys}) < len(keys) == len(set(keys))


def _header_at(core: Core, lines: list[Line], first: int, width: int) -> int | None:
    """The line of words above the numbers; or their first line, if it only numbers the columns."""
    if _numbers_the_columns(core, [cells for _, cells in lines[first:]], width):
        return first
    above = lines[first - 1][1] if first else []
    headings = sum(bool(cell.strip("#")) for cell in above)
    is_title = (headings == 1 and width > 2) or stated_in_text([" ".join(above)])
    return first - 1 if max(width - 2, 1) <= headings <= width and not is_title else None


def _numbers_the_columns(core: Core, rows: list[list[str]], width: int) -> bool:
    """As pandas' header 0,1,2,3 does. In a table of whole numbers that could be a row, and the count decides."""
    numbers = [cell for cell in rows[0] if _NUMBER.fullmatch(cell)]
    if not (_whole_numbers(numbers) and _counts(sorted(map(int, numbers)))):
        return False
    if len(numbers) < width:
        return matching.found_in(core.states, rows[0][0]) is None or len(rows[0]) < width
    if len(rows) == len(core.states) + 1:
        return True
    return 1 < width <= len(core.actions) and not _whole_numbers([row[-1] for row in rows])


def _counts(labels: list[Any]) -> bool:
    return labels in (list(range(len(labels))), list(range(1, len(labels) + 1)))


def _header(cells: list[str], width: int) -> list[str]:
    """`savetxt` puts # in front, and R leaves out the heading of the index."""
    cells = cells[1:] if cells[0] == "#" and len(cells) > width else [cells[0].lstrip("# "), *cells[1:]]
    return [""] * (width - len(cells)) + cells


def _is_data(cells: list[str]) -> bool:
    """Mostly numbers, or as in a long table, labels and then one."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    return any(numeric) and not cells[0].startswith("#") and (numeric[-1] or 2 * sum(numeric) >= len(cells))


def _whole_numbers(cells: Sequence[str]) -> bool:
    return all(map(_INTEGER.fullmatch, cells))


def _unpacked(cells: list[str]) -> list[str]:
    """Without trailing empty cells; a tuple that the separator cut is joined, and a closing list is spread."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    if len(cells) > 1 and cells[0][:1] in ("(", "[") and cells[0][-1] not in ")]":
        end = next((i for i, cell in enumerate(cells) if cell.endswith((")", "]"))), 0)
        cells = [",".join(cells[: end + 1]), *cells[end + 1 :]]
    if len(cells) > 1 and cells[-1].endswith("]"):
        start = next((i for i in range(len(cells) - 1, 0, -1) if cells[i].startswith("[")), len(cells))
        cells = [*cells[:start], *re.findall(r"[^\s,\[\]]+", " ".join(cells[start:]))]
    return cells
