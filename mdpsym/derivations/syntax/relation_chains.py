"""A display as chains of relations, a = b ≤ c, each with the conditions that its remarks put on it."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, field

from mdpsym.derivations.syntax.macros import require_shallow
from mdpsym.derivations.syntax.split_display import OPERATORS, Stretch, fresh_lines, stretches_of, top_level
from mdpsym.derivations.syntax.tokens import Token

QUANTIFIER = re.compile(r"(?i)\bfor (all|any|each|every)\b")
_CONDITION = re.compile(r"(?i)\b(if|iff|when|whenever|for|at|provided|assuming|given|unless)( that)?\W*$")
_CASE = re.compile(r"(?i)\b(if|when)")
_GOES_ON = re.compile(r"[ (]*(if|when|whenever|provided|for( all| any)?) *")
_WHERE = re.compile(r"(?i)\b(where|with|such that|subject to|s\.t\.)\W*$")
_RESERVATION = re.compile(
    r"(?i)^\W*(if|when|whenever|provided|assuming|unless|only|otherwise|else|for (small|large))\b|[=<>≤≥]"
)


@dataclass
class RelationChain:
    """`relations[i]` stands between `sides[i]` and `sides[i + 1]`. With no relation, it states nothing."""

    sides: list[list[Token]] = field(default_factory=lambda: [[]])
    relations: list[Token] = field(default_factory=list)
    conditions: list[RelationChain] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)  # by side: why it may have been cut in the wrong place
    elisions: list[Token] = field(default_factory=list)  # the relations that stand for several, as ≤ ⋯ ≤ does
    reservation: str | None = None  # a remark that seems to restrict it, but was not understood
    is_list: bool = False  # a comma and more values follow, as in t = 0, 1, 2, ...
    after_arrow: bool = False
    is_premise: bool = False  # an arrow leads from it, so it need not be true
    is_equivalence: bool = False  # that arrow also leads back
    remark: str = ""  # if it is a condition, the words that lead up to it
    is_mention: bool = False  # it is part of a sentence, and so far states nothing
    is_constraint: bool = False  # "subject to" or "where" leads to it, or to a row above it

    def extend(self, runs: list[list[Token]]) -> None:
        for run in runs:
            if run[0].kind == "RELATION":
                self.relations.append(run[0])
                self.sides.append([])
            else:
                self.sides[-1] += run

    def close_gaps(self) -> None:
        """A relation that is repeated after a line break or a remark, or around dots, is one relation."""
        for i in reversed(range(1, len(self.relations) + 1)):
            is_last, is_dots = i == len(self.relations), [token.kind for token in self.sides[i]] == ["DOTS"]
            signs = {relation.text for relation in self.relations[i - 1 : i + 1]} - {"=", ":="}
            if len(signs) <= 1 and ((is_dots and i > is_last) or not (self.sides[i] or is_last)):
                del self.sides[i], self.relations[i - (is_last or self.relations[i].text in signs or not signs)]
                self.doubts = {side - (side >= i): doubt for side, doubt in self.doubts.items()}
                self.elisions += self.relations[i - 1 : i] * (is_dots and not is_last)

    @property
    def signs(self) -> list[str]:
        return [relation.text for relation in self.relations]

    def beside(self, side: int) -> int:
        """The position of a relation next to that side."""
        return self.relations[max(side - 1, 0)].start if self.relations else 0

    @property
    def is_case(self) -> bool:
        """Whether it is said to hold only if or when something does."""
        return any(_CASE.search(condition.remark) for condition in self.conditions)

    @property
    def has_conditions(self) -> bool:
        """Whether one of them does more than name the set of a variable."""
        return any(x.signs not in ([], ["∈"]) and not x.is_list and not _is_range(x) for x in self.conditions)

    @property
    def is_open(self) -> bool:
        """Whether it ends in a sign, and so must go on."""
        return not self.sides[-1] or self.sides[-1][-1].kind in OPERATORS

    @property
    def start(self) -> int:
        return (self.sides[0] or self.relations)[0].start


def chains_of(
    tokens: list[Token], names: Container[str] = (), by_lines: bool = False, is_lone: bool = False
) -> list[RelationChain]:
    """`names` are words that are symbols, not remarks. With `by_lines`, a new line may begin a new chain.

    If one formula `is_lone`, a remark is a part of it that cannot be read.
    """
    splitter = _Splitter(any(token.kind == "LAYOUT" and token.text.startswith("multl") for token in tokens))
    runs = list(top_level(tokens))
    for stretch in stretches_of(runs, names, by_lines):
        if is_lone and (remarks := [token for token in stretch.before if token.kind == "REMARK"]):
            return [
                RelationChain(
                    [[remarks[0]._replace(kind="UNKNOWN", text=f"{remarks[0].text.strip()!r} is not a symbol")]]
                )
            ]
        splitter.add(stretch)
    fresh = set(fresh_lines(runs))
    for chain in splitter.chains:
        chain.close_gaps()
        for i, side in enumerate(chain.sides[1:-1], 1):
            if any(token.start in fresh for token in side[1:]):
                chain.doubts[i] = "a line end within it may begin a new equation"
    return splitter.chains


class _Splitter:
    def __init__(self, is_multline: bool) -> None:
        self.is_multline = is_multline
        self.chains: list[RelationChain] = []
        self.columns: dict[int, RelationChain] = {}  # the chain that a row's leading relation continues
        self.current: RelationChain | None = None
        self.main: RelationChain | None = None  # the latest chain that is not part of a remark
        self.mode = ""  # what the latest remark in this row makes of the mathematics after it
        self.in_row = False  # whether the main chain has reached this row
        self.shares_row = False  # whether it began after another in its row
        self.waiting: list[RelationChain] = []  # conditions that came before their chains
        self.has_used_waiting = self.has_constraints = False
        self.in_prose = False  # in sentences that an array breaks into lines
        self.layouts: list[str] = []  # the environments that are open

    def add(self, stretch: Stretch) -> None:
        for token in stretch.before:
            if token.kind == "LAYOUT":
                self.layouts = [*self.layouts, token.text] if token.text else self.layouts[:-1]
                require_shallow(len(self.layouts))
                self.in_prose = False
            if token.kind in ("ROW", "LAYOUT"):
                self.mode, self.in_row = "", False
            elif token.kind == "REMARK":
                self.in_prose |= self.layouts == ["table"] and not self.in_row and len(token.text.split()) > 1
                # An indented row that opens with "if" goes on from the one above.
                self.in_row |= bool(self.main and _GOES_ON.fullmatch(token.text)) and stretch.follows("TAB", "GAP")
                self.note(token.text, is_last=not stretch.runs or stretch.before[-1].kind == "ROW")
        is_entry = self.layouts[1:].count("table") and not (stretch.has_relation or stretch.is_aligned)
        if not stretch.runs or (is_entry and not (self.in_row and self.current and self.current.is_open)):
            return  # an inner table's entries claim nothing
        if chain := self.continued(stretch):
            is_new = chain.is_mention and stretch.has_relation
            chain.extend(stretch.runs)
            self.in_row |= chain is self.main
            if is_new:
                self.begin(chain, stretch)
        else:
            chain = RelationChain(after_arrow=stretch.follows("ARROW"))
            chain.extend(stretch.runs)
            if self.current and _is_decimal_comma(self.current.sides[-1], stretch):
                chain.doubts[0] = self.current.doubts[len(self.current.relations)] = "a comma may be a decimal point"
            if self.current and stretch.follows("COMMA") and any(x.kind == "UNKNOWN" for x in self.current.sides[-1]):
                chain.doubts[0] = "it may begin within a command that is not understood"
            if not chain.sides[0] and stretch.follows("REMARK"):
                chain.doubts[0] = "the words before it may be its left side"
            self.place(chain, stretch)
        self.current = chain

    def note(self, remark: str, is_last: bool) -> None:
        is_conditional = bool(_CONDITION.search(remark))
        if self.main and self.in_row and _RESERVATION.search(remark) and (is_last or not is_conditional):
            self.main.reservation = remark.strip()
        if QUANTIFIER.search(remark) or is_conditional:
            self.mode = "condition"
        elif not (self.mode and remark.strip(" ,") in ("and", "")):
            self.mode = "where" if _WHERE.search(remark) else "aside"

    def continued(self, stretch: Stretch) -> RelationChain | None:
        first, current = stretch.runs[0][0], self.current
        if not current or stretch.follows("ARROW"):
            return None
        if current.is_open and not stretch.follows("COMMA", "STOP"):
            is_named = first.kind == "NAME" and any(run[0].kind == "RELATION" for run in stretch.runs[1:3])
            if is_named and stretch.follows("ROW") and len(current.relations) > 1 and not current.sides[-1]:
                current.doubts[len(current.relations)] = "the row above may leave its result blank"
            return current
        if first.kind not in ("RELATION", *OPERATORS):
            return None
        if not stretch.follows("ROW"):
            if first.kind == "RELATION" and current.relations and stretch.tabs > 2 and stretch.follows("TAB"):
                return self.columns.get((stretch.tabs - 1) // 2, current)
            is_new_column = stretch.is_aligned and current.relations
            return (
                None if first.text == "-" and (is_new_column or stretch.follows("COMMA", "STOP", "REMARK")) else current
            )
        is_wrapped = self.in_prose and not stretch.tabs and not stretch.follows("LAYOUT", "REMARK")
        if is_wrapped or (not current.relations and current is self.main):  # a sentence's formula, or a long left side
            return current
        chain = self.columns.get(max(stretch.tabs - 1, 0) // 2, self.main)
        if chain and first.kind == "RELATION" and self.in_prose:
            chain.doubts[len(chain.sides)] = "a row after a sentence may go on from that sentence"
        if first.text == "-" and chain and not self.is_multline:
            if stretch.is_aligned or (stretch.has_relation and not stretch.tabs) or self.mode:
                return None
            for side in (len(chain.sides) - 1, len(chain.sides)) if stretch.has_relation else ():
                chain.doubts[side] = "a row that opens with a minus may begin a new equation"
        return chain

    def place(self, chain: RelationChain, stretch: Stretch) -> None:
        """As a condition, as a mention within a sentence, or as a statement."""
        main, states_something = self.main, stretch.has_relation or stretch.is_aligned
        if self.current and stretch.follows("COMMA") and not (states_something or stretch.follows("ROW")):
            self.current.is_list = True
            if self.current is main and main.signs == ["="] and len(main.sides[0]) == 1 and self.shares_row:
                self.main = main = self.chains[-2]  # t = 0, 1, 2, ... after an equation only says where it holds
                self.columns = {column: main if x is self.current else x for column, x in self.columns.items()}
                self.chains.pop()
                self.mode = "condition"
        is_set_off = self.mode or (self.in_row and main and main.relations)
        is_bound = bool(set(chain.signs) & set("<>≤≥≠"))
        if chain.after_arrow:
            self.begin(chain, stretch)
        elif (
            self.is_condition(chain, stretch)
            or (is_set_off and _is_range(chain))
            or (self.mode == "where" and is_bound)
        ):
            self.mode = "condition" if stretch.has_relation else self.mode
            chain.remark = " ".join(stretch.remarks)
            if main and self.in_row:
                main.conditions.append(chain)
            elif states_something:
                self.waiting, self.has_used_waiting = [*self.waiting * (not self.has_used_waiting), chain], False
        elif states_something:
            self.begin(chain, stretch)
        elif self.mode or (self.in_prose and self.current and self.current.is_mention):
            chain.is_mention = True
        else:
            if main:
                main.doubts[len(main.sides) - 1] = "what follows it may be meant as part of it"
            if main and main.relations and stretch.tabs:
                chain.doubts[0] = "it may be the end of the row above"
            self.begin(chain, stretch)

    def is_condition(self, chain: RelationChain, stretch: Stretch) -> bool:
        """Not the statement that follows one, as in "for γ = 0.9, v = 10" or "for all n, n + 1 > n"."""
        if self.mode != "condition" or stretch.is_aligned:
            return False
        remarks = stretch.remarks
        if not chain.relations or (remarks and not QUANTIFIER.search(remarks[-1])):
            return True
        is_value = chain.signs == ["="] and len(chain.sides[0]) == 1
        is_ordering = len(chain.signs) == 1 and chain.signs[0] in "<≤>≥≠" and len(chain.sides[0]) == 1
        return (
            _is_range(chain)
            or (is_ordering and self.in_row and bool(remarks))
            or (is_value and bool(self.in_row or remarks))
        )

    def begin(self, chain: RelationChain, stretch: Stretch) -> None:
        was_mention, chain.is_mention = chain.is_mention, False
        if self.main and chain.after_arrow:
            self.main.is_premise = True
            self.main.is_equivalence = any(token.text == "⇔" for token in stretch.before)
        is_foreign = any(x.isalpha() and not x.isascii() for x in "".join(stretch.remarks))  # it may say "if"
        if (self.mode or was_mention) and ("=" not in chain.signs or is_foreign) and not chain.after_arrow:
            chain.doubts |= dict.fromkeys(range(len(chain.sides)), "in a remark it may be a condition, not a claim")
        self.has_constraints |= any(map(_WHERE.search, stretch.remarks))
        chain.is_constraint = self.has_constraints
        self.chains.append(chain)
        # A formula after a gap, with no relation, is a note on its row. The next row goes on from the row's chain.
        is_a_note = stretch.tabs and stretch.follows("GAP") and not (chain.relations or stretch.is_aligned)
        if not ((self.mode or is_a_note) and self.in_row) or chain.after_arrow:
            chain.conditions += self.waiting
            self.shares_row = self.in_row
            self.main, self.in_row, self.mode, self.has_used_waiting = chain, True, "", True
            self.columns[stretch.tabs // 2] = chain


def _is_decimal_comma(before: list[Token], stretch: Stretch) -> bool:
    first = stretch.runs[0][0]
    return bool(before) and before[-1].kind == first.kind == "NUMBER" and first.start == before[-1].end + 1


def _is_range(chain: RelationChain) -> bool:
    """Such as 0 < γ < 1, |x| < 1 or s ∈ S."""
    sides = [side for side in chain.sides if any(token.kind == "NAME" for token in side)]
    if chain.signs == ["∈"]:
        return True
    if len(chain.signs) > 1 and set(chain.signs) <= set("<≤") and all(len(side) == 1 for side in chain.sides):
        return bool(sides)  # 0 < x < y
    kinds = [token.kind for side in sides for token in side if token.text != "|"]
    return (
        bool(chain.signs)
        and set(chain.signs) <= set("<>≤≥≠")
        and len(sides) == 1
        and kinds[:2] in (["NAME"], ["NAME", "SUB"])
        and kinds[-1] in ("NAME", "RBRACE")
        and kinds.count("LBRACE") <= 1
    )
