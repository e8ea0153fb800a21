"""The names that a text has defined so far, and whether an equation for a name defines it or claims something."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp
from flint import fmpq

from mdpsym.derivations import definitions
from mdpsym.derivations.faults import EVERY_FAULT, OF_THE_PEN, Fault
from mdpsym.derivations.general.names.context import Context
from mdpsym.derivations.general.names.definitions import definition_from, head_of
from mdpsym.derivations.judging.judge import Judge
from mdpsym.derivations.judging.open_unknowns import assumed
from mdpsym.derivations.judging.outcome import StepOutcome
from mdpsym.derivations.kinds import letters_of
from mdpsym.derivations.letters import STANDARD
from mdpsym.derivations.meaning.model_values import Unavailable, Unbound
from mdpsym.derivations.meaning.names import indexed_letters, letters_in
from mdpsym.derivations.meaning.scope import GAMMA, Definition, Facts, Scope, template_of
from mdpsym.derivations.nearby_values import Settings
from mdpsym.derivations.proof.opaque_terms import Entry, Tail
from mdpsym.derivations.subjects import Subject
from mdpsym.derivations.syntax.parser import Node
from mdpsym.derivations.syntax.relation_chains import RelationChain
from mdpsym.errors import MDPError, TooLarge

# In a statement about every MDP these keep their meanings, whatever value an example gave them.
_NEVER_DEFINED = ("pi", "gamma", "s", "S", "a", "t", "T", "n", "k", "theta", "alpha", "lambda")
_STANDARD = STANDARD | {*_NEVER_DEFINED, "I", "epsilon"}


class Glossary:
    """Proofs find a definition in their `Scope`, and statements about every MDP in `context`."""

    def __init__(self, scope: Scope, is_document: bool) -> None:
        gamma = None if scope.model else scope.known.get("gamma")
        is_fixed = gamma is not None and gamma.is_Rational and 0 < gamma <= 1
        self.context = Context(is_document=is_document, gamma=fmpq(gamma.p, gamma.q) if gamma and is_fixed else None)
        self.settings = Settings()
        self._numbers: dict[sp.Expr, RelationChain] = {}  # the definitions by a number alone
        self._met: set[str] = set()  # the text of every token so far

    def begin_section(self, scope: Scope) -> None:
        self.context.section = scope.display + 1
        self.context.excuses.clear()
        self.settings.begin_section()
        while self._numbers:
            scope.forget(self._numbers.popitem()[0])

    def end_display(self, scope: Scope) -> None:
        if self.context.is_document and (setting := self._numbers.pop(GAMMA, None)):
            scope.forget(GAMMA)  # later formulas are about any γ, unless they need this one
            self.settings.note(setting)

    def note(self, left: Node, right: Node, scope: Scope) -> None:
        """Keep a definition that is made in passing, within a sentence."""
        brackets = {part.text for part in right.walk() if part.kind == "bracket"}
        is_formula = "‖‖" in brackets if left.kind == "NAME" else bool(brackets)
        subject = is_formula and Subject.of(left, right, scope, self.context)
        if subject and subject.general and subject.role in ("usual", "other") and not subject.repeats:
            key, definition = subject.general
            self._keep(replace(subject, general=(key, definition._replace(is_inline=True))))

    def restated(self, subject: Subject, chain: RelationChain, judge: Judge) -> None:
        """The equation may have held in another reading than the earlier definition, which then gives way to it."""
        if subject.role == "other" and not subject.repeats and self.context.is_document:
            self._defined(subject, chain, judge)

    def distrust(self, chain: RelationChain, name: Node) -> None:
        """A step later in the chain is wrong, so the formula that defined its first side may be too."""
        found = definition_from(name, None, self.context.section)
        own = found and self.context.definitions.get(found[0])
        if found and own and own.name.at >= chain.start:
            self.context.definitions[found[0]] = found[1]

    def distrust_values(self, finding: StepOutcome, scope: Scope) -> None:
        """A step that contradicts the values that were solved for shows that they may be of another example."""
        if self.context.is_document and finding.status == "undecided" and finding.as_read and not finding.is_open:
            used = {template for facts in finding.facts for template in facts.used}
            for definition in [x for template in used for x in scope.definitions.get(template, {}).values()]:
                if definition.value is not None and definition.display > 0:
                    scope.forget(definition.name)

    def meet(self, chain: RelationChain) -> None:
        self._met.update(token.text for side in chain.sides for token in side)

    def is_first_met(self, side: Node, before: Iterable[object]) -> bool:
        """Whether the side is a name with no standard meaning, which a file has not used `before` it."""
        head = head_of(side)
        if not self.context.is_document or not head or head[1] or head[0].letter in _STANDARD:
            return False
        letter = head[0].head.base.text
        return letter not in self._met and not any(isinstance(x, Node) and letter in letters_in(x) for x in before)

    def begins_an_example(self, subject: Subject, scope: Scope) -> bool:
        """Forget an example's values, if one from an earlier display gets a new equation or a new number."""
        old = scope.definition_of(subject.leaf) if subject.leaf is not None and self.context.is_document else None
        if not old or old[0].value is None or old[0].display == scope.display:
            return False
        if not (subject.repeats or old[0].value.is_number or (subject.formula and indexed_letters(subject.formula))):
            return False
        for name in list(scope.definitions[template_of(old[0].name)]):
            scope.forget(name)
        return True

    def updated(self, side: Node | None, scope: Scope) -> StepOutcome:
        name = side and definitions.name_opening(side, None, scope)
        if name is not None and not definitions.is_new(name, scope):
            definitions.define(name, None, scope, doubt=f"{name} was updated")
        return StepOutcome("update")

    def is_first_of_a_usual_name(self, subject: Subject, chain: RelationChain, judge: Judge) -> bool:
        """Whether a plain = gives the text's first formula for a name that every book has."""
        is_first = not (subject.repeats or self._has(subject, judge))  # a recurrence is judged in any case
        return subject.role == "usual" and chain.signs[0] == "=" and is_first and not subject.is_objective

    def if_new(self, subject: Subject, chain: RelationChain, judge: Judge) -> StepOutcome | None:
        """Define a name that has no meaning yet. Return None if the equation has to be judged."""
        if subject.role == "value" or (subject.formula and (subject.role == "quantity" or self._has(subject, judge))):
            return None
        return self._defined(subject, chain, judge)

    def if_no_mistake(
        self, subject: Subject, chain: RelationChain, finding: StepOutcome, judge: Judge
    ) -> StepOutcome | None:
        """Take an equation that does not hold as an update, a recurrence or a new definition, if it may be one."""
        role, is_wrong, is_defining = subject.role, finding.status == "wrong", chain.signs[0] == ":="
        if subject.is_assignment:
            return self.updated(subject.side, judge.scope)
        if subject.general and subject.is_of_the_model:  # later steps may mean the name as this one does
            key, definition = subject.general
            own = definition._replace(rivals_the_model="defined" if is_defining and not is_wrong else "claimed")
            if not (is_wrong and key in self.context.definitions):
                self.context.definitions[key] = own
        if is_wrong and finding.fault == "index" and self._restates_a_return(subject) and not is_defining:
            return finding.doubted("this section may number the rewards in another way than an earlier one")
        if role == "value" or (is_wrong and finding.fault in self.faults_of(subject, chain)):
            return None
        old = judge.scope.definition_of(subject.leaf) if subject.leaf is not None else None
        if subject.is_recurrence:
            has_meaning = role == "usual" or (self._has(subject, judge) and not subject.is_iterate)
            has_meaning &= role == "usual" or not old or old[0].value is None  # one recurrence may replace another
            has_meaning &= role == "usual" or not self.context.is_document
            has_meaning &= ":" not in subject.side.spelled()  # each method has an n-step return of its own
            if is_wrong and has_meaning and not is_defining:
                return None
            self._keep(subject)
            if subject.leaf is not None and sp.Tuple(*finding.sides[:1]).has(Tail):  # no longer the usual series
                doubt = f"{subject.side.written()} is given by a recurrence"
                definitions.define(subject.leaf, None, judge.scope, at=chain.start, doubt=doubt)
                finding = replace(finding, sides=())
            lines = assumed(finding, "=", judge.scope, is_premise=True).lines if finding.sides else ()
            judge.forget()
            if subject.is_sweep and not (is_defining or any(x.text == "alpha" for x in chain.sides[1])):
                return None  # with no step size, it is a claim about the iterates of dynamic programming
            return StepOutcome("definition" if is_defining or role == "usual" else "update", lines)
        is_of_an_example = subject.formula is not None and not letters_in(subject.formula)  # as a written-out r_π is
        if (subject.repeats and not is_defining) or (
            role == "quantity"
            and is_wrong
            and not (finding.sides or is_of_an_example or (is_defining and not finding.fault))
        ):
            return None
        return self._redefined(old[0], subject, chain, finding, judge) if old else self._defined(subject, chain, judge)

    def _restates_a_return(self, subject: Subject) -> bool:
        own = subject.general and self.context.definitions.get(subject.general[0])
        return bool(own and own.name.letter == "G" and own.section != self.context.section and not subject.repeats)

    def faults_of(self, subject: Subject, chain: RelationChain) -> set[Fault]:
        """Return those that refute an equation for the name. With any other, it may define the name afresh."""
        if subject.is_assignment:
            return set()
        is_circular = subject.repeats and not subject.is_recurrence and chain.signs[0] != ":="
        if subject.is_sweep or subject.role in ("value", "quantity") or is_circular:
            return set(EVERY_FAULT)
        if chain.signs[0] == ":=" or subject.side.spelled().startswith("Δ"):  # each method has an update of its own
            return set()
        own = subject.general and self.context.definitions.get(subject.general[0])
        is_of_this_section = own and own.section == self.context.section
        if subject.role == "usual":
            faults = set(OF_THE_PEN) - ({"index"} if subject.is_objective else set())
        elif subject.is_recurrence:  # which may restate a series
            is_series = own and own.formula and subject.name and subject.name.letter not in letters_in(own.formula)
            faults = set(OF_THE_PEN) - {"index"} if is_of_this_section and is_series else set()
        elif self.context.is_document:  # where numbers alone are those of the next example
            is_restated = is_of_this_section and subject.formula and letters_in(subject.formula)
            faults = {"sign", "index", "prime"} if is_restated else set()
        else:
            faults = set(EVERY_FAULT)
        has_discount = any(x.text in ("gamma", "lambda") for x in chain.sides[1])
        return faults if has_discount or subject.repeats else faults - {"weight"}

    def _has(self, subject: Subject, judge: Judge) -> bool:
        if subject.leaf is not None and not definitions.is_new(subject.leaf, judge.scope):
            return True
        own = subject.general and self.context.definitions.get(subject.general[0])
        return bool(own and not own.is_inline)

    def _defined(self, subject: Subject, chain: RelationChain, judge: Judge) -> StepOutcome | None:
        """Return None if the formula has the name itself, and so is a claim."""
        name, formula, facts = subject.leaf, subject.formula, Facts()
        formula = None if formula and formula.kind == "cases" else formula
        is_circular = subject.repeats and not subject.is_of_the_model  # whose letters have many shapes
        try:
            facts = judge.read(formula, {})[1] if formula and name is not None else facts
        except (Unbound, Unavailable):  # it has parameters that range over the model
            pass
        except TooLarge:
            raise
        except MDPError:
            if is_circular:
                return None
            formula = None
        if definitions.is_recursion(name, facts) if name is not None else is_circular:
            return None
        is_rough, written = chain.signs[0] == "≈", subject.side.written()
        if name is not None:
            doubt = chain.doubts.get(1) if formula else f"the definition of {written} could not be used"
            doubt = f"{written} is given only roughly" if is_rough else doubt
            definitions.define(name, formula, judge.scope, at=chain.start, doubt=doubt)
            self.settings.forget(chain)
            self._numbers.pop(name, None)
            if formula and not letters_in(formula):
                self._numbers[name] = chain
        self._keep(subject, is_usable=not (is_rough or chain.is_case))
        return StepOutcome("definition", tuple(facts.patterns))

    def _redefined(
        self, old: Definition, subject: Subject, chain: RelationChain, finding: StepOutcome, judge: Judge
    ) -> StepOutcome | None:
        """Notes reuse names. But a closed form that contradicts one in the same section may well be a slip."""
        is_reset = old.name in self._numbers and not (subject.formula and letters_in(subject.formula))  # as in a table
        is_later = self.context.is_document and (old.display < judge.scope.display or is_reset)
        if not is_later and not (old.value is None and (old.formula is None or chain.signs[0] == ":=")):
            return None
        was_number = subject.leaf in self._numbers
        judge.scope.forget(old.name)
        judge.forget()
        defined = self._defined(subject, chain, judge)
        if not defined or finding.status != "wrong":
            return defined
        is_worked_out = len(chain.signs) > 1 and any(x.kind == "DOTS" or x.text == "sum" for x in chain.sides[1])
        is_meant = chain.signs[0] != "=" or is_worked_out or (was_number and subject.leaf in self._numbers)
        is_closed_form = bool(finding.sides) and not sp.Tuple(*finding.sides).has(Entry)
        written = subject.side.written()
        if old.display >= self.context.section and is_closed_form and not is_meant:
            reason = f"it is not shown to agree with the earlier {written}; to define a new one, write := or \\doteq"
            return StepOutcome("undecided", reason=reason)
        return replace(defined, lines=(*defined.lines, (f"It replaces the earlier {written}.",)))

    def _keep(self, subject: Subject, is_usable: bool = True) -> None:
        """A formula for one of the MDP's own quantities is about an example, and general statements do not use it."""
        letter = subject.name and subject.name.letter
        if letter == "pi" and subject.formula:
            self.context.improves_policies |= "argmax" in subject.formula.spelled()
            is_softmax = subject.formula.kind == "frac" and bool({"exp", "e"} & letters_of([subject.formula]))
            if is_softmax and subject.general and sorted(subject.general[0][3]) == ["action", "state"]:
                self.context.softmax = subject.general[1]
        is_the_models = subject.role == "quantity" or (letter in ("P", "R", "r") and subject.side.kind == "NAME")
        is_the_models |= letter == "epsilon" and not (subject.formula and "‖" in subject.formula.spelled())
        if subject.general and not is_the_models and letter not in _NEVER_DEFINED:
            key, definition = subject.general
            old = self.context.definitions.get(key)
            is_usable &= all(letters_of(x.indices) <= letters_of(definition.name.indices) for x in subject.repeats)
            if old and old.formula and old.section == definition.section and not subject.repeats:
                definition = definition._replace(earlier=(*old.earlier[:1], old))
            self.context.definitions[key] = definition if is_usable else definition._replace(formula=None)
