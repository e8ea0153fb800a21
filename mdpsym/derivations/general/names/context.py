"""What a text has said that bears on its general statements: definitions, ranges, conventions and hypotheses."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flint import fmpq

from mdpsym.algebra.signs.domain import Interval
from mdpsym.derivations.general.mdps.arithmetic import Value
from mdpsym.derivations.general.names.notation import Name
from mdpsym.derivations.general.names.readings import Option, Reading
from mdpsym.derivations.prose import Prose
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.tokens import Token

# The first reward of a return: R_t + γ⋯, γ^k R_{t+k} or γ^t R_t, each perhaps one step later.
_FIRST_REWARD = re.compile(
    r"(?<!gamma)(?<!lambda)(?<!\})(?<!gamma[(\[])([Rr])\{(?:t|0|(t\+1|1))\}(?:\+gamma|\+[Rr]\{t)"
    r"|gamma\{(?P<k>[a-z])\}([Rr])\{(?:t\+(?P=k)|(?P=k)\+t|(?P=k))(\+1)?\}"
)
_ORDER_OF_STATES = re.compile(r"P(?:\{(?:a|pi)\})?[{(]s(?:,?(?=s')|(?=',?s[})]))('(?=,?s)|s')")


class Definition(NamedTuple):
    """`name` stands for `formula`, which is None if it could not be read. An operator has an `operand`."""

    name: Name
    formula: Node | None
    operand: Node | None = None
    section: int = 0
    is_inline: bool = False
    # Of a name of the model, the text's formula is a second reading. One that it only claimed proves nothing.
    rivals_the_model: Literal["", "defined", "claimed"] = ""
    is_mended: bool = False  # of a slip that an earlier step has shown
    earlier: tuple[Definition, ...] = ()  # the others of its section, of which this may be just one case


Key = tuple[str, bool, str, tuple[str, ...], str | None]  # a stem, a policy or none, indices, arguments and an operand


@dataclass
class Context:
    definitions: dict[Key, Definition] = field(default_factory=dict)
    ranges: Mapping[str, Interval] = field(default_factory=dict)
    prose: Prose = field(default_factory=Prose)
    around: Sequence[list[Token]] = ()  # the sides in this display and in those next to it
    gamma: fmpq | None = None  # if the caller gave one
    section: int = 0
    is_document: bool = False
    improves_policies: bool = False  # whether the text has defined a greedy policy
    softmax: Definition | None = None  # its latest formula for π(a|s) with an exponential
    best: Counter[str] = field(default_factory=Counter)  # how often it takes a min or a max over actions
    counts_from_zero: bool = False  # everywhere but in one sum, which then has lost a term
    starts_transitions: bool = False  # whether it writes P_{ss′} everywhere but in one place, which then is a slip
    usual_options: list[Option] = field(default_factory=list)  # those that made its latest steps hold
    excuses: list[Option] = field(default_factory=list)  # the narrower sense that its latest such step needed
    # Kept for one text only, since work that an earlier text had saved would let this one try more readings.
    chances: dict[Hashable, Value] = field(default_factory=dict)
    consulted: set[str] = field(default_factory=set)  # the letters whose own definitions the latest step looked up
    _first_rewards: Counter[int] = field(default_factory=Counter)

    def note_conventions(self, displays: Iterable[list[Token]]) -> None:
        """Count how often a return begins with R_t, and how often with R_{t+1}; and how often it minimises."""
        texts = ["".join(token.text for token in tokens) for tokens in displays]
        for found in (found for text in texts for found in _FIRST_REWARD.finditer(text)):
            self._first_rewards[int(bool(found[2] or found[5]))] += 1
        firsts = Counter(x for text in texts for x in re.findall(r"(?:sum|prod)\{t=([01])\}", text))
        self.counts_from_zero = firsts["1"] == 1 and firsts["0"] + any("s{0}" in text for text in texts) > 1
        orders = Counter(x for text in texts for x in _ORDER_OF_STATES.findall(text))
        self.starts_transitions = orders["'"] == 1 and orders["s'"] > 0
        self.best = Counter(x for text in texts for x in re.findall(r"(min|max)\{(?:[au]|pi)", text))

    def note_reading(self, reading: Reading) -> None:
        """A text keeps to its conventions, so a reading that held is the likeliest for the next step too."""
        for question, options in reading.asked.items():
            self.usual_options[:] = [x for x in self.usual_options if x not in options[1:]]
            if position := reading.picks.get(question):
                self.usual_options.append(options[position])

    def reward_times(self, letter: str, is_counted: bool) -> list[Option[int] | None]:
        """How long after its action a reward is numbered. A lone departure from the text's own usage is a slip.

        If it `is_counted` by a sum over t, the limits of that sum may go with either usage.
        """
        votes = self._first_rewards
        usual = int(votes[1] + letter.isupper() >= votes[0] + letter.islower() or (votes[0] == 0 and letter.isupper()))
        other, note = 1 - usual, f"the reward for acting at time t is {letter}_{{t{'+1' * (1 - usual)}}}"
        if votes[other] >= 3 or (letter.islower() and votes[other] >= votes[usual]):
            return [Option(usual), Option(other, note)]
        is_slip = (
            votes[other] <= 1
            and not (other and letter.isupper())
            and ((votes[usual] >= 2 and not is_counted) or not self.is_document)
        )
        # Where no one change mends the step, all of it may be copied from another book.
        excuse = Option(other, note, is_excuse=True, explains=() if is_slip else ("weight", "index"))
        return [Option(usual), excuse if self.is_document or not is_slip else None]
