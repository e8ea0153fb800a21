"""Values and ranges that stand around a display, as in "with γ = 0.9". They are tried where a step fails in general."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdpsym.algebra.expressions import brief
from mdpsym.algebra.notation.chains import Chain
from mdpsym.algebra.notation.syntax import Node
from mdpsym.algebra.symbols import GREEK
from mdpsym.checks.findings import Finding
from mdpsym.checks.judging import Judge
from mdpsym.checks.reading.names import letters_in
from mdpsym.checks.reading.scope import Scope
from mdpsym.checks.stipulations import stipulate

_MOST_KEPT = 30


class Settings:
    def __init__(self) -> None:
        self._latest: dict[str, Chain] = {}

    def note(self, chain: Chain) -> None:
        if 1 <= len(chain.relations) <= 2:
            self.forget(chain)
            self._latest[_key(chain)] = chain
            if len(self._latest) > _MOST_KEPT:
                del self._latest[next(key for key in self._latest if key != "gamma")]

    def forget(self, chain: Chain) -> None:
        self._latest.pop(_key(chain), None)

    def begin_section(self) -> None:
        """The numbers of an example end with it. The discount and the ranges stay."""
        self._latest = {key: chain for key, chain in self._latest.items() if key == "gamma" or " " in key}

    def judged(self, judge: Judge, left: Node, relation: str, right: Node, nearby: Sequence[Chain]) -> Finding:
        """In general if it can be. Otherwise with the latest settings, and then with each of those `nearby`."""
        finding = judge.judged(left, relation, right)
        if finding.status == "undecided" and (general := _with_any_discount(judge.scope, left, right)):
            again = Judge(general, judge.sequences).judged(left, relation, right)
            finding = again if again.status == "proved" else finding
        for scope, names, is_latest in self._scopes(judge.scope, nearby) if finding.status != "proved" else ():
            again = Judge(scope, judge.sequences).judged(left, relation, right)
            used = [names & facts.used.keys() for facts in again.facts] or [set()]
            implicit = [names & facts.behind.keys() for facts in again.facts]
            if given := _listed(set().union(*used, *implicit), scope):
                again = replace(again, lines=(*again.lines, (f"This takes {given}.",)))
            puts_numbers_in = used[0] != used[-1] or not used[0]
            if again.status == "proved" and puts_numbers_in:
                return again
            if again.status == "proved":  # a slip in algebra may vanish at one point by chance
                finding = Finding("undecided", reason=f"it holds with {given}, but not in general")
            elif again.status == "wrong" and is_latest and given and (finding.status == "undecided" or puts_numbers_in):
                finding = again
        return finding

    def _scopes(self, outer: Scope, nearby: Sequence[Chain]) -> Iterator[tuple[Scope, set[str], bool]]:
        """Each with the names that it sets, and whether it has just the latest settings."""
        choices = [[], *([chain] for chain in nearby), *[list(reversed(nearby))] * (len(nearby) > 1)]
        for more in choices if self._latest or nearby else ():
            scope = outer.copy()
            latest, own = ({stipulate(chain, scope) for chain in chains} for chains in (self._latest.values(), more))
            if any(own if more else latest):
                yield scope, set(filter(None, latest | own)), not more


def _key(chain: Chain) -> str:
    if chain.relations[0].text in ("=", ":="):
        return "".join(token.text for token in chain.sides[0])
    return "range of " + next((token.text for side in chain.sides for token in side if token.kind == "NAME"), "")


def _with_any_discount(scope: Scope, left: Node, right: Node) -> Scope | None:
    """Beside an undiscounted model, a text may still sum a geometric series in γ."""
    if scope.known.get("gamma") != 1 or not {"gamma", "G"} & letters_in(left) or "gamma" not in letters_in(right):
        return None
    return replace(scope.copy(), model=None, known={name: x for name, x in scope.known.items() if name != "gamma"})


def _listed(templates: set[str], scope: Scope) -> str:
    definitions = (each for template in sorted(templates) for each in scope.definitions.get(template, {}).values())
    return ", ".join(f"{GREEK.get(str(x.name), x.name)} = {brief(x.value)}" for x in definitions if x.value is not None)
