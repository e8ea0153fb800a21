"""Values and ranges that stand around a display, as in "with γ = 0.9". They are tried where a step fails in general."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdpsym.algebra.expressions.convert import brief
from mdpsym.algebra.expressions.symbols import GREEK
from mdpsym.derivations.definitions import stipulate
from mdpsym.derivations.judging.judge import Judge
from mdpsym.derivations.judging.outcome import StepOutcome
from mdpsym.derivations.meaning.names import letters_in
from mdpsym.derivations.meaning.scope import Scope
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.relation_chains import RelationChain

_MOST_KEPT = 30


class Settings:
    def __init__(self) -> None:
        self._latest: dict[str, RelationChain] = {}
        self._discounts: set[str] = set()  # every value that γ has been given
        self._is_stale = False  # whether the latest of several is from an earlier section

    def note(self, chain: RelationChain) -> None:
        if _is_setting(chain):
            self.forget(chain)
            self._latest[_key(chain)] = chain
            if _key(chain) == "gamma":
                self._discounts.add("".join(token.text for token in chain.sides[-1]))
                self._is_stale = False
            if len(self._latest) > _MOST_KEPT:
                del self._latest[next(key for key in self._latest if key != "gamma")]

    def forget(self, chain: RelationChain) -> None:
        self._latest.pop(_key(chain), None)

    def begin_section(self) -> None:
        """The numbers of an example end with it. The discount and the ranges stay."""
        self._latest = {key: chain for key, chain in self._latest.items() if key == "gamma" or " " in key}
        self._is_stale = len(self._discounts) > 1

    def judged(
        self,
        finding: StepOutcome,
        judge: Judge,
        left: Node,
        relation: str,
        right: Node,
        nearby: Sequence[RelationChain],
    ) -> StepOutcome:
        """A step whose `finding` is not a proof, with the latest settings and then with each of those `nearby`."""
        if finding.status == "undecided" and (general := _with_any_discount(judge.scope, left, right)):
            again = Judge(general, judge.letters).judged(left, relation, right)
            finding = again if again.status == "proved" else finding
        letters = letters_in(left) | letters_in(right) | {str(x) for side in finding.sides for x in side.free_symbols}
        scopes = self._scopes(judge.scope, nearby, letters, left)
        for scope, names, is_latest in scopes if finding.status != "proved" else ():
            again = Judge(scope, judge.letters).judged(left, relation, right)
            used = [names & facts.used.keys() for facts in again.facts] or [set()]
            implicit = [names & facts.behind.keys() for facts in again.facts]
            if given := _listed(set().union(*used, *implicit), scope):
                again = replace(again, lines=(*again.lines, (f"This takes {given}.",)))
            is_latest &= not (self._is_stale and "γ" in given)
            puts_numbers_in = used[0] != used[-1] or not used[0]
            if again.status in ("proved", "rounded") and puts_numbers_in:
                return again
            if again.status == "proved" and given == "γ = 0":  # where almost any slip vanishes
                continue
            if again.status == "proved":  # a slip in algebra may vanish at one point by chance
                finding = StepOutcome("undecided", reason=f"it holds with {given}, but not in general")
            # A ≠ may except that value, and the Q of E[Q] has others too.
            elif again.status == "wrong" and is_latest and given and relation != "≠" and "E" not in letters:
                finding = again if finding.status == "undecided" or puts_numbers_in else finding
        return finding

    def _scopes(
        self, outer: Scope, nearby: Sequence[RelationChain], letters: set[str], left: Node
    ) -> Iterator[tuple[Scope, set[str], bool]]:
        """Each with the names that it sets, and whether it has just the latest settings."""
        # A sentence that only says the step again is no evidence for it.
        subject = "".join(part.text for part in left.walk() if part.kind in ("NAME", "NUMBER", "TEXT"))
        nearby = [chain for chain in nearby if _is_setting(chain) and re.sub(r"\W", "", _key(chain)) != subject]
        known = [chain for key, chain in self._latest.items() if re.sub(r"\W", "", key) != subject]
        if not (outer.model or any(outer.definitions.get(letter) or letter == "G" for letter in letters)):
            known, nearby = ([chain for chain in chains if _letters(chain) & letters] for chains in (known, nearby))
        choices = [[], *([chain] for chain in nearby), *[list(reversed(nearby))] * (len(nearby) > 1)]
        for more in choices if known or nearby else ():
            scope = outer.copy()
            latest, own = ({stipulate(chain, scope) for chain in chains} for chains in (known, more))
            if any(own if more else latest):
                yield scope, set(filter(None, latest | own)), not more


def _is_setting(chain: RelationChain) -> bool:
    """Whether it may be a value or a range. A series or an expectation is a formula of its own."""
    is_formula = (token.kind == "DOTS" or token.text in ("sum", "E") for side in chain.sides for token in side)
    return 1 <= len(chain.relations) <= 2 and not any(is_formula)


def _key(chain: RelationChain) -> str:
    if chain.relations[0].text in ("=", ":="):
        return "".join(token.text for token in chain.sides[0])
    return "range of " + next((token.text for side in chain.sides for token in side if token.kind == "NAME"), "")


def _letters(chain: RelationChain) -> set[str]:
    return {token.text for side in chain.sides for token in side if token.kind in ("NAME", "TEXT")}


def _with_any_discount(scope: Scope, left: Node, right: Node) -> Scope | None:
    """Beside an undiscounted model, a text may still sum a geometric series in γ."""
    if scope.known.get("gamma") != 1 or not {"gamma", "G"} & letters_in(left) or "gamma" not in letters_in(right):
        return None
    return replace(scope.copy(), model=None, known={name: x for name, x in scope.known.items() if name != "gamma"})


def _listed(templates: set[str], scope: Scope) -> str:
    definitions = (each for template in sorted(templates) for each in scope.definitions.get(template, {}).values())
    return ", ".join(f"{GREEK.get(str(x.name), x.name)} = {brief(x.value)}" for x in definitions if x.value is not None)
