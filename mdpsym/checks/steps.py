"""The steps of a text in order, each judged by what the text has said before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy as sp

from mdpsym.algebra.notation.chains import Chain
from mdpsym.algebra.notation.syntax import Node, Unreadable, tree_of
from mdpsym.algebra.stand_ins import for_showing, named
from mdpsym.algebra.symbols import GREEK
from mdpsym.checks import stipulations
from mdpsym.checks.conditions import solution_of
from mdpsym.checks.judging import Finding, Judge, undecided
from mdpsym.checks.printed_numbers import printed_in
from mdpsym.checks.reading.model_terms import Unavailable, Unbound
from mdpsym.checks.reading.names import indexed_letters, letters_in
from mdpsym.checks.reading.scope import Definition, Facts, Scope, template_of
from mdpsym.errors import MDPError, TooLarge
from mdpsym.size_limits import require_within

Side = Node | MDPError  # or why it could not be read
_MOST_ALTERNATIVES = 8


class Judged(NamedTuple):
    finding: Finding
    at: int  # the position of its relation
    spans: tuple[tuple[int, int], ...]  # of its text


@dataclass
class Walker:
    """In a `document`, a later display may reuse a name, and what is too large is undecided and not an error."""

    scope: Scope
    document: bool
    display: int = 0
    section_begins: int = 0  # its first display
    settings: dict[str, Chain] = field(default_factory=dict)  # values and ranges from prose, tried if a step fails
    _last: tuple[Side, tuple[int, int]] | None = None

    def __post_init__(self) -> None:
        self._given = frozenset(self.scope.domain) | {"gamma"}
        self._numbers: dict[sp.Expr, Chain] = {}  # definitions by a number alone

    def note(self, chain: Chain) -> None:
        """Something like γ = 0.9 in the prose."""
        if chain.relations and len(chain.relations) <= 2:
            name = next((token.text for side in chain.sides for token in side if token.kind == "NAME"), "")
            is_value = chain.relations[0].text in ("=", ":=")
            key = "".join(token.text for token in chain.sides[0]) if is_value else f"range of {name}"
            self.settings.pop(key, None)
            self.settings[key] = chain

    def begin_section(self) -> None:
        """The numbers of an example end with it."""
        self.section_begins = self.display + 1
        self.settings = {key: chain for key, chain in self.settings.items() if key == "gamma" or " " in key}
        for name in self._numbers:
            self.scope.forget(name)
        self._numbers.clear()

    def steps_of(self, chains: Sequence[Chain], nearby: Sequence[Chain] = ()) -> Iterator[Judged]:
        """Of one display. `nearby` is the mathematics in the prose around it."""
        self.display += 1
        premise: str | None = None
        outer = self.scope
        for i, chain in enumerate(chains):
            if not chain.after_arrow:
                self.scope, premise = outer, None
            if chain.conditions or (chain.is_premise and not chain.after_arrow):
                self.scope = self.scope.copy()
            doubts = [x for x in (premise, self._lay_down_conditions(chain)) if x]
            later = [other for other in chains[i + 1 : i + 1 + _MOST_ALTERNATIVES] if len(other.relations) == 1]
            for judged in self._chain(chain, doubts, [*later, *nearby]):
                if chain.is_premise and judged.finding.status == "undecided" and not judged.finding.sides:
                    premise = "it follows from something that could not be used"
                yield judged
            if self.scope is not outer and not any(x.relations[0].text == "=" for x in chain.conditions if x.relations):
                self._keep_definitions(chain, outer)
        self.scope = outer
        if self.document and (setting := self._numbers.pop(sp.Symbol("gamma"), None)):
            self.scope.forget(sp.Symbol("gamma"))  # later formulas are about any γ, unless they need this one
            self.note(setting)

    def _keep_definitions(self, chain: Chain, outer: Scope) -> None:
        for named_so in self.scope.definitions.values():
            for definition in named_so.values():
                if definition.at >= chain.start and not (chain.is_premise and definition.formula is None):
                    outer.define(definition)
        outer.functions = self.scope.functions

    def _lay_down_conditions(self, chain: Chain) -> str | None:
        """Returns a doubt, if one of them was not understood."""
        doubt = chain.reservation and f"the remark {chain.reservation!r} was not understood"
        for condition in chain.conditions:
            signs = {relation.text for relation in condition.relations}
            is_counting = signs == {"="} and [token.text for token in condition.sides[0]] in (
                ["t"],
                ["k"],
                ["n"],
                ["i"],
            )
            if is_counting and condition.is_list:
                continue
            if not stipulations.stipulate(condition, self.scope) and not signs <= {"∈"}:
                doubt = "its condition was not understood"
        return doubt

    def _chain(self, chain: Chain, doubts: list[str], alternatives: list[Chain]) -> Iterator[Judged]:
        relations = chain.relations
        sides = [
            self._tree(side, relations[min(i, len(relations) - 1)].start if relations else 0)
            for i, side in enumerate(chain.sides)
        ]
        spans = [(side[0].start, side[-1].end) if side else (0, 0) for side in chain.sides]
        if not chain.sides[0] and self._last and self.document:  # it goes on from the display before
            sides[0], spans[0] = self._last
        self._last = sides[-1], spans[-1]
        if not relations:
            error = sides[0] if isinstance(sides[0], MDPError) else Unreadable("it states no equation or inequality")
            yield Judged(undecided(error), chain.start, (spans[0],))
            return
        trees = [side for side in sides if isinstance(side, Node)]
        judge = Judge(self.scope, frozenset().union(*map(indexed_letters, trees)))
        is_range = len(trees) == len(sides) and self._is_assumed(trees, chain)
        for i, relation in enumerate(relations):
            try:
                finding = Finding("assumption") if is_range else self._step(chain, i, sides, judge, alternatives)
            except (TooLarge, RecursionError) as error:
                finding = undecided(self._too_large(error))
            own = [*doubts, *(chain.doubts[j] for j in (i, i + 1) if j in chain.doubts)]
            if finding.status == "wrong" and own:
                finding = Finding("undecided", reason=f"it fails as read, but {own[0]}")
            if finding.status not in ("proved", "wrong"):  # the scope may have changed
                judge = Judge(self.scope, judge.sequences)
            yield Judged(finding, relation.start, (spans[i], (relation.start, relation.end), spans[i + 1]))

    def _tree(self, tokens: list, at: int) -> Side:  # type: ignore[type-arg]
        try:
            return tree_of(tokens, at)
        except Unreadable as error:
            return error
        except TooLarge as error:
            return self._too_large(error)

    def _too_large(self, error: Exception) -> MDPError:
        try:
            if isinstance(error, RecursionError):
                require_within("nesting", float("inf"), "a formula's nesting")
        except TooLarge as refusal:
            error = refusal
        assert isinstance(error, TooLarge)
        if not self.document:
            raise error from None
        return error

    def _is_assumed(self, sides: list[Node], chain: Chain) -> bool:
        """Whether it is the range of a symbol that has none, such as 0 < λ < 1. If so, it is laid down."""
        found = stipulations.range_in(sides, [relation.text for relation in chain.relations], self.scope)
        is_claim = found and found.name in self._given and not chain.is_premise and chain.relations[0].text != "∈"
        if not found or is_claim or chain.after_arrow:
            return False
        found.lay_down(self.scope)
        return True

    def _step(self, chain: Chain, i: int, sides: list[Side], judge: Judge, alternatives: list[Chain]) -> Finding:
        left, relation, right = sides[i], chain.relations[i].text, sides[i + 1]
        if isinstance(left, MDPError):
            return undecided(left)
        may_define = not i and relation in ("=", ":=", "≈", "←") and bool(chain.sides[0])
        name = (
            stipulations.name_opening(left, right if isinstance(right, Node) else None, self.scope)
            if may_define
            else None
        )
        if relation == "←":
            if name is not None and not stipulations.is_new(name, self.scope):
                stipulations.define(name, None, self.scope, doubt=f"{name} was updated", display=self.display)
            return Finding("update")
        if name is not None and stipulations.is_new(name, self.scope):
            if finding := self._defined(name, chain, right, judge):
                return finding
        if isinstance(right, MDPError):
            return undecided(right)
        finding = self._claim(left, "=" if relation == ":=" else relation, right, judge, alternatives)
        old = self.scope.definition_of(name) if name is not None else None
        if finding.status != "proved" and old and self._may_redefine(old[0], relation):
            return self._redefined(old[0], chain, sides, alternatives)
        is_premise = chain.is_premise and not chain.after_arrow
        if finding.sides and (finding.is_open or is_premise):
            return self._assumed(finding, relation, is_premise)
        return finding

    def _defined(self, name: sp.Expr, chain: Chain, right: Side, judge: Judge) -> Finding | None:
        """None if it is a recursion, and so a claim."""
        place = {"display": self.display, "at": chain.start}
        try:
            if isinstance(right, MDPError):
                raise right
            facts = judge.read(right, {})[1]
        except (Unbound, Unavailable):  # it has parameters that range over the model
            facts = Facts()
        except MDPError as error:
            if isinstance(right, MDPError) or template_of(name)[0] not in letters_in(right):
                stipulations.define(
                    name, None, self.scope, doubt=f"the definition of {name} could not be used", **place
                )
            return undecided(self._too_large(error) if isinstance(error, TooLarge) else error)
        if stipulations.is_recursion(name, facts):
            return None
        is_rough = chain.relations[0].text == "≈"
        doubt = f"{name} is given only roughly" if is_rough else next(iter(chain.doubts.values()), None)
        stipulations.define(name, right, self.scope, doubt=doubt, **place)
        self.settings.pop("".join(token.text for token in chain.sides[0]), None)
        self._numbers.pop(name, None)
        if not letters_in(right):
            self._numbers[name] = chain
        return Finding("definition", tuple(facts.patterns))

    def _may_redefine(self, old: Definition, relation: str) -> bool:
        return (relation == ":=" and old.formula is not None) or (self.document and old.display < self.display)

    def _redefined(self, old: Definition, chain: Chain, sides: list[Side], alternatives: list[Chain]) -> Finding:
        """Notes reuse names. But a lone formula that contradicts one in the same section may well be a slip."""
        self.scope.forget(old.name)
        sequences = frozenset().union(*(indexed_letters(side) for side in sides if isinstance(side, Node)))
        finding = self._step(chain, 0, sides, Judge(self.scope, sequences), alternatives)
        is_setting = old.name in self._numbers and old.formula and printed_in(old.formula)
        is_lone = len(chain.relations) == 1 and chain.relations[0].text == "=" and old.display >= self.section_begins
        if finding.status == "definition" and is_lone and not is_setting:
            reason = (
                f"it is not shown to agree with the earlier {old.name}; if it defines a new one, write := or \\doteq"
            )
            return Finding("undecided", reason=reason)
        return finding

    def _claim(self, left: Node, relation: str, right: Node, judge: Judge, alternatives: list[Chain]) -> Finding:
        """In general if it can be, and otherwise with the values and ranges that stand around it."""
        finding = judge.judged(left, relation, right)
        if finding.status == "proved":
            return finding
        scope = self.scope
        if (
            finding.status == "undecided"
            and scope.known.get("gamma") == 1
            and "gamma" in letters_in(left) & letters_in(right)
        ):
            general = replace(scope.copy(), model=None, known={k: x for k, x in scope.known.items() if k != "gamma"})
            if (again := Judge(general, judge.sequences).judged(left, relation, right)).status == "proved":
                return again
        standing = list(self.settings.values())
        tried = [*([[]] if standing else []), *([other] for other in alternatives)]
        tried += [list(reversed(alternatives))] if len(alternatives) > 1 else []
        for more in tried:
            scope = self.scope.copy()
            ranges = dict(scope.domain)
            names = {name for chain in [*standing, *more] if (name := stipulations.stipulate(chain, scope))}
            if not names:
                continue
            again = Judge(scope, judge.sequences).judged(left, relation, right)
            used = [names & facts.used.keys() for facts in again.facts] or [set()]
            given = ", ".join(sorted(f"{GREEK.get(n, n)} = {self._setting(scope, n)}" for n in set().union(*used)))
            if again.status == "proved" and used[0] and used[0] == used[-1] and ranges == scope.domain:
                finding = Finding("undecided", reason=f"it holds with {given}, but not in general")
            elif again.status == "proved":
                return replace(again, lines=(*again.lines, *[(f"This takes {given}.",)] * bool(given)))
            elif again.status == "wrong" and not more and (finding.status == "undecided" or used[0] != used[-1]):
                finding = replace(again, lines=(*again.lines, *[(f"This takes {given}.",)] * bool(given)))
        return finding

    @staticmethod
    def _setting(scope: Scope, template: str) -> str:
        return " and ".join(
            str(each.value) for each in scope.definitions.get(template, {}).values() if each.value is not None
        )

    def _assumed(self, finding: Finding, relation: str, is_premise: bool) -> Finding:
        """A condition stays undecided, but the steps after it may use it."""
        a, b = finding.sides
        reason = finding.reason or "it is the premise of what follows, and does not hold in general"
        assumed = Finding("undecided", reason=reason, sides=finding.sides)
        if relation in "<>" and is_premise and not (a - b).has(sp.oo, -sp.oo) and (a - b).free_symbols:
            self.scope.positive += (named(a - b if relation == ">" else b - a, self.scope.known),)
            return assumed
        facts = Facts().include(finding.facts[0]).include(finding.facts[1])
        solved = solution_of(a, b, self.scope, facts, is_premise) if relation in ("=", ":=") else None
        if not solved:
            return replace(assumed, sides=()) if (a - b).free_symbols or finding.is_open else finding
        name, value = solved
        if value.is_number and name.is_Symbol and value not in self.scope.ranges(facts).interval(name):
            return replace(finding, sides=())
        self.scope.define(Definition(name, value=value, display=self.display))
        shown = [for_showing(named(part, self.scope.known)) for part in solved]
        return replace(assumed, lines=(("The steps after it take ", shown[0], " = ", shown[1], "."),))
