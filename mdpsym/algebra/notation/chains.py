"""A display as chains of relations, a = b ≤ c, each with the conditions that its remarks put on it."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from mdpsym.algebra.notation.layout import top_level
from mdpsym.algebra.notation.lexer import ENDS_OPERAND, Token

_OPERATORS = ("SIGN", "TIMES", "OVER")
_CONNECTIVE = re.compile(r"(?i)(if|when|for|where|with|and|so|since|then|thus|hence|by|as|or|i\.e\.)[,:]?")
_QUANTIFIER = re.compile(r"(?i)\bfor (all|any|each|every)\b")
_CONDITION = re.compile(r"(?i)\b(if|iff|when|whenever|for|at|provided|assuming|given|unless)( that)?\W*$")
_RESERVATION = re.compile(r"(?i)^\W*(if|when|whenever|provided|assuming|unless|only|for (small|large))\b|[=<>≤≥]")


@dataclass
class Chain:
    """`relations[i]` stands between `sides[i]` and `sides[i + 1]`. With no relation, it states nothing."""

    sides: list[list[Token]] = field(default_factory=lambda: [[]])
    relations: list[Token] = field(default_factory=list)
    conditions: list[Chain] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)  # by side: why it may have been cut in the wrong place
    reservation: str | None = None  # a remark that seems to restrict it, but was not understood
    is_list: bool = False  # a comma and more values follow, as in t = 0, 1, 2, ...
    after_arrow: bool = False
    is_premise: bool = False  # an arrow leads from it, so it need not be true

    def extend(self, runs: list[list[Token]]) -> None:
        for run in runs:
            if run[0].kind == "RELATION":
                self.relations.append(run[0])
                self.sides.append([])
            else:
                self.sides[-1] += run

    @property
    def is_open(self) -> bool:
        """Whether it ends in a sign, and so must go on."""
        return not self.sides[-1] or self.sides[-1][-1].kind in _OPERATORS

    @property
    def start(self) -> int:
        return (self.sides[0] or self.relations)[0].start


@dataclass
class _Stretch:
    """What stands between two breaks."""

    runs: list[list[Token]] = field(default_factory=list)
    before: list[Token] = field(default_factory=list)  # the breaks and remarks since the last stretch
    tabs: int = 0  # in its row, before it
    is_aligned: bool = False  # a & follows, and then a relation

    @property
    def has_relation(self) -> bool:
        return any(run[0].kind == "RELATION" for run in self.runs)

    def follows(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.before)


def chains_of(
    tokens: list[Token], names: Container[str] = (), by_lines: bool = False, is_lone: bool = False
) -> list[Chain]:
    """`names` are words that are symbols, not remarks. With `by_lines`, a new line may begin a new chain.

    If one formula `is_lone`, a remark is a part of it that cannot be read.
    """
    splitter = _Splitter(any(token.kind == "LAYOUT" and token.text.startswith("multl") for token in tokens))
    for stretch in _stretches(list(top_level(tokens)), names, by_lines):
        if is_lone and (remarks := [token for token in stretch.before if token.kind == "REMARK"]):
            return [Chain([[remarks[0]._replace(kind="UNKNOWN", text=f"{remarks[0].text.strip()!r} is not a symbol")]])]
        splitter.add(stretch)
    return splitter.chains


def _stretches(runs: list[list[Token]], names: Container[str], by_lines: bool) -> Iterator[_Stretch]:
    runs = _with_rows_for_lines(runs) if by_lines else [run for run in runs if run[0].kind != "NEWLINE"]
    stretch, tabs = _Stretch(), 0
    for i, run in enumerate(runs):
        token, following = run[0], [later[0].kind for later in runs[i + 1 : i + 3]]
        if token.kind == "TEXT" and token.text not in names and _is_remark(token.text, stretch, following):
            token = token._replace(kind="REMARK")
        elif run[-1].kind == "CLOSE" and stretch.follows("GAP", "TAB", "COMMA") and not stretch.runs:
            if _is_aside(run, following):
                stretch.before.append(token._replace(kind="REMARK", text="(for"))
                first, *rest = _stretches(list(top_level(run[1:-1])), names, False)
                first.before[:0], first.tabs = stretch.before, tabs
                yield from (first, *rest)
                stretch = _Stretch()
                continue
        if token.kind not in ("ROW", "TAB", "GAP", "LAYOUT", "STOP", "COMMA", "MID", "ARROW", "REMARK"):
            stretch.tabs = stretch.tabs if stretch.runs else tabs
            stretch.runs.append(run)
            continue
        if stretch.runs:
            stretch.is_aligned = token.kind == "TAB" and following[:1] == ["RELATION"]
            yield stretch
            stretch = _Stretch()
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


def _is_remark(text: str, stretch: _Stretch, following: list[str]) -> bool:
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
    if last in ("RELATION", *_OPERATORS) or following[:2] == ["TAB", "RELATION"]:
        return False
    if following[:1] and following[0] in ("RELATION", "SUB", "SUP", "OPEN", *_OPERATORS):
        return False
    return " " in text or last is None


def _is_aside(run: list[Token], following: list[str]) -> bool:
    """A bracket set off from the formula, with words or a relation in it."""
    kinds = {inner[0].kind for inner in top_level(run[1:-1])}
    is_last = not following or following[0] in ("ROW", "LAYOUT", "STOP", "COMMA", "TAB", "GAP")
    return is_last and run[0].text in "([" and bool(kinds & {"RELATION", "TEXT", "REMARK"})


class _Splitter:
    def __init__(self, is_multline: bool) -> None:
        self.is_multline = is_multline
        self.chains: list[Chain] = []
        self.columns: dict[int, Chain] = {}  # the chain that a row's leading relation continues
        self.current: Chain | None = None
        self.main: Chain | None = None  # the latest chain that is not part of a remark
        self.mode = ""  # what the latest remark in this row makes of the mathematics after it
        self.in_row = False  # whether the main chain has reached this row
        self.waiting: list[Chain] = []  # conditions that came before their chain

    def add(self, stretch: _Stretch) -> None:
        for token in stretch.before:
            if token.kind in ("ROW", "LAYOUT"):
                self.mode, self.in_row = "table" if token.text == "table" else "", False
            elif token.kind == "REMARK":
                self.note(token.text, is_last=not stretch.runs or stretch.before[-1].kind == "ROW")
        if not stretch.runs:
            return
        if chain := self.continued(stretch):
            chain.extend(stretch.runs)
            self.in_row |= chain is self.main
        else:
            chain = self.begun(stretch)
        self.current = chain

    def note(self, remark: str, is_last: bool) -> None:
        is_conditional = bool(_CONDITION.search(remark))
        if self.main and self.in_row and _RESERVATION.search(remark) and (is_last or not is_conditional):
            self.main.reservation = remark.strip()
        if _QUANTIFIER.search(remark) or is_conditional:
            self.mode = "condition"
        elif not (self.mode == "condition" and remark.strip(" ,") in ("and", "")):
            self.mode = "aside"

    def continued(self, stretch: _Stretch) -> Chain | None:
        first, current = stretch.runs[0][0], self.current
        if not current or stretch.follows("ARROW"):
            return None
        if current.is_open and not stretch.follows("COMMA", "STOP"):
            return current
        if not stretch.follows("ROW"):
            is_new_column = first.text == "-" and stretch.is_aligned and current.relations
            if first.kind == "RELATION" and current.relations and stretch.tabs > 2 and stretch.follows("TAB"):
                return self.columns.get((stretch.tabs - 1) // 2, current)
            is_set_off = stretch.follows("COMMA", "STOP", "REMARK") and first.text == "-"
            return current if first.kind in ("RELATION", *_OPERATORS) and not (is_new_column or is_set_off) else None
        if not current.relations and current is self.main and first.kind in ("RELATION", *_OPERATORS):
            return current
        chain = self.columns.get(max(stretch.tabs - 1, 0) // 2, self.main)
        if first.text == "-" and chain and not self.is_multline:
            if stretch.is_aligned or (stretch.has_relation and not stretch.tabs):
                return None
            if stretch.has_relation:
                chain.doubts[len(chain.sides) - 1] = "a row that opens with a minus may begin a new equation"
                chain.doubts[len(chain.sides)] = chain.doubts[len(chain.sides) - 1]
        return chain if first.kind in ("RELATION", *_OPERATORS) and self.mode != "table" else None

    def begun(self, stretch: _Stretch) -> Chain:
        chain, main = Chain(after_arrow=stretch.follows("ARROW")), self.main
        chain.extend(stretch.runs)
        states_something = stretch.has_relation or stretch.is_aligned
        after_comma = self.in_row and bool(main and main.relations) and not chain.after_arrow
        if self.current and stretch.follows("COMMA") and not states_something:
            self.current.is_list = True
        if (self.mode == "condition" and not chain.after_arrow) or (after_comma and _is_range(chain)):
            if main and self.in_row:
                main.conditions.append(chain)
            elif states_something:
                self.waiting.append(chain)
            self.mode = "condition" if stretch.has_relation else self.mode
            return chain
        if self.mode and not states_something and not chain.after_arrow:
            return chain  # mathematics within a sentence, or a table's entry
        if main and not states_something and not chain.after_arrow:
            main.doubts[len(main.sides) - 1] = "what follows it may be meant as part of it"
        if main and chain.after_arrow:
            main.is_premise = True
        self.chains.append(chain)
        if not (self.mode and self.in_row) or chain.after_arrow:
            chain.conditions += self.waiting
            self.main, self.in_row, self.mode = chain, True, ""
            self.columns[stretch.tabs // 2] = chain
        return chain


def _is_range(chain: Chain) -> bool:
    """Such as 0 < γ < 1, |x| < 1, s ∈ S or t = 0, set after an equation."""
    signs = {relation.text for relation in chain.relations}
    names = [token.text for side in chain.sides for token in side if token.kind == "NAME"]
    is_bare = sum(len(side) for side in chain.sides) <= 3 * len(chain.sides) and len(names) == 1
    is_count = signs == {"="} and names in (["t"], ["k"], ["n"], ["i"]) and len(chain.sides[0]) == 1
    return signs == {"∈"} or is_count or (bool(signs) and signs <= set("<>≤≥≠") and is_bare)
