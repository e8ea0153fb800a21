"""What is found of one step, before it has a place in a text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from mdpsym.algebra.signs.domain import Interval
from mdpsym.checks.verdict import Counterexample, Sentence, StepStatus
from mdpsym.derivations.faults import OF_THE_PEN, Fault
from mdpsym.derivations.general.names.context import Definition, Key
from mdpsym.derivations.meaning.scope import Facts
from mdpsym.derivations.syntax.vocabulary import MADE_UP
from mdpsym.errors import MDPError


@dataclass(frozen=True)
class StepOutcome:
    status: StepStatus
    lines: tuple[Sentence, ...] = ()
    reason: str | None = None
    at: int | None = None  # the position of what could not be read
    counterexample: Counterexample | None = None
    domain: dict[sp.Symbol, Interval] = field(default_factory=dict)
    sides: tuple[sp.Expr, ...] = ()  # their values, if it is false in general
    facts: tuple[Facts, ...] = ()  # of each side
    is_open: bool = False  # it may be a condition on quantities that the text leaves open
    is_solved: bool = False  # it may be an equation that is being solved for γ
    fault: Fault | None = None  # the kind of small change that would make it right, if it is wrong
    definitions: Mapping[Key, Definition] = field(default_factory=dict)  # those that the change is in, once mended
    as_read: "StepOutcome | None" = None  # its refutation, if a doubt spares it

    @property
    def is_slip(self) -> bool:
        """Whether it is wrong in a way that no hypothesis would explain."""
        return self.status == "wrong" and self.fault in OF_THE_PEN

    def mended(self, advice: str, fault: Fault) -> "StepOutcome":
        """Return its refutation, with a change that completes "It would hold"."""
        wrong = self.as_read or self
        return replace(wrong, lines=(*wrong.lines, (f"It would hold {advice}.",)), facts=self.facts, fault=fault)

    def doubted(self, doubt: str) -> "StepOutcome":
        return replace(
            self,
            status="undecided",
            reason=f"it fails as read, but {doubt}",
            counterexample=None,
            as_read=self,
            lines=self.lines if self.sides else (),
        )


def undecided(error: MDPError) -> StepOutcome:
    reason = re.sub(rf"\w{MADE_UP}", "·", str(error))  # the variable of a shorthand that was written out
    return StepOutcome("undecided", reason=reason, at=getattr(error, "at", None))


def worst_of(findings: Sequence[StepOutcome]) -> StepOutcome:
    worst = min(
        findings, key=lambda finding: ("wrong", "undecided", "rounded", "tested", "proved").index(finding.status)
    )
    return worst if len(findings) == 1 else replace(worst, sides=())
