"""A display cut at its breaks: rows, columns, gaps, punctuation and remarks."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from mdpsym.algebra.notation.layout import top_level
from mdpsym.algebra.notation.tokens import ENDS_OPERAND, Token

OPERATORS = ("SIGN", "TIMES", "OVER")
_CONNECTIVE = re.compile(r"(?i)(if|when|for|where|with|and|so|since|then|thus|hence|by|as|or|i\.e\.)[,:]?")


@dataclass
class Stretch:
    """What stands between two breaks."""

    runs: list[list[Token]] = field(default_factory=list)
    before: list[Token] = field(default_factory=list)  # the breaks and remarks since the last stretch
    tabs: int = 0  # in its row, before it
    is_aligned: bool = False  # a & follows, and then a relation

    @property
    def has_relation(self) -> bool:
        return any(run[0].kind == "RELATION" for run in self.runs)

    @property
    def remarks(self) -> list[str]:
        return [token.text for token in self.before if token.kind == "REMARK"]

    def follows(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.before)


def stretches_of(runs: list[list[Token]], names: Container[str], by_lines: bool) -> Iterator[Stretch]:
    runs = _with_rows_for_lines(runs) if by_lines else [run for run in runs if run[0].kind != "NEWLINE"]
    stretch, tabs = Stretch(), 0
    for i, run in enumerate(runs):
        token, following = run[0], [later[0].kind for later in runs[i + 1 : i + 3]]
        if token.kind == "TEXT" and token.text not in names and _is_remark(token.text, stretch, following):
            token = token._replace(kind="REMARK")
        elif not stretch.runs and stretch.follows("GAP", "TAB", "COMMA") and _is_aside(run, following):
            stretch.before.append(token._replace(kind="REMARK", text="(for"))
            first, *rest = stretches_of(list(top_level(run[1:-1])), names, False)
            first.before[:0], first.tabs = stretch.before, tabs
            yield from (first, *rest)
            stretch = Stretch()
            continue
        if token.kind not in ("ROW", "TAB", "GAP", "LAYOUT", "STOP", "COMMA", "MID", "ARROW", "REMARK"):
            stretch.tabs = stretch.tabs if stretch.runs else tabs
            stretch.runs.append(run)
            continue
        if stretch.runs:
            stretch.is_aligned = token.kind == "TAB" and following[:1] == ["RELATION"]
            yield stretch
            stretch = Stretch()
        stretch.before.append(token)
        tabs = 0 if token.kind in ("ROW", "LAYOUT") else tabs + (token.kind == "TAB")
    yield stretch


def _with_rows_for_lines(runs: list[list[Token]]) -> list[list[Token]]:
    """A line end is a break if the line before it is complete, and the one after has a relation of its own."""
    lines: list[list[list[Token]]] = [[]]
    for run in runs:
        if run[0].kind == "NEWLINE":
            lines.append([run])
        else:
            lines[-1].append(run)
    joined = lines[0]
    for (end,), *line in lines[1:]:
        kinds = [run[0].kind for run in line]
        if joined and joined[-1][-1].kind in ENDS_OPERAND and "RELATION" in kinds and kinds[0] != "RELATION":
            joined.append([end._replace(kind="ROW")])
        joined += line
    return joined


def _is_remark(text: str, stretch: Stretch, following: list[str]) -> bool:
    """Text is a name where a formula needs one, as in \\text{return} = 2 \\cdot \\text{cost}."""
    if (
        not text.strip()
        or text != text.strip()
        or text[0] in "(,.;:["
        or text[-1] in ":.,"
        or _CONNECTIVE.fullmatch(text)
    ):
        return True
    last = stretch.runs[-1][-1].kind if stretch.runs else None
    if last in ("RELATION", *OPERATORS) or following[:2] == ["TAB", "RELATION"]:
        return False
    if following[:1] and following[0] in ("RELATION", "SUB", "SUP", "OPEN", *OPERATORS):
        return False
    return " " in text or last is None


def _is_aside(run: list[Token], following: list[str]) -> bool:
    """A bracket set off from the formula, with words or a relation in it."""
    is_last = not following or following[0] in ("ROW", "LAYOUT", "STOP", "COMMA", "TAB", "GAP")
    if not is_last or run[0].kind != "OPEN" or run[0].text + run[-1].text not in ("()", "[]"):
        return False
    inside = [inner[0] for inner in top_level(run[1:-1])]
    has_words = any(token.kind == "TEXT" and (len(inside) == 1 or " " in token.text) for token in inside)
    return has_words or any(token.kind in ("RELATION", "REMARK") for token in inside)
