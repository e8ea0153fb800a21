"""The steps of a text in order, each judged by what the text has said before it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from mdpsym.derivations import definitions
from mdpsym.derivations.general.names.notation import variable_of
from mdpsym.derivations.glossary import Glossary
from mdpsym.derivations.judging.judge import Judge, names_an_action
from mdpsym.derivations.judging.judges import Judges
from mdpsym.derivations.judging.open_unknowns import assumed
from mdpsym.derivations.judging.outcome import StepOutcome, undecided
from mdpsym.derivations.kinds import letter_of
from mdpsym.derivations.letters import COUNTING, MODEL, VALUES
from mdpsym.derivations.meaning.names import NO_LETTERS, Letters, letters_in, whole_name
from mdpsym.derivations.meaning.scope import Scope
from mdpsym.derivations.proof.opaque_terms import Entry
from mdpsym.derivations.prose import Prose
from mdpsym.derivations.subjects import Subject
from mdpsym.derivations.syntax.macros import shallow
from mdpsym.derivations.syntax.parser import Node, Unreadable, tree_of
from mdpsym.derivations.syntax.reach import enclosed, unsigned
from mdpsym.derivations.syntax.relation_chains import RelationChain
from mdpsym.derivations.syntax.tokens import CLOSING, OPENING, Token
from mdpsym.errors import MDPError, TooLarge, Undecided

Side = Node | MDPError  # or why it could not be read
Span = tuple[int, int]
_UNUSED_PREMISE = "it follows from something that could not be used"
_ONE_WAY = "only one direction of the equivalence is checked"
# The conditions of Robbins and Monro on step sizes, and that the visits to a state never end.
_CONDITIONS_OF_CONVERGENCE = re.compile(r"(sum(\{[^{}]*\})*\(?(alpha|eta|beta)|lim\{[^{}]*\}N)\{.*")
_SIZE_OF_A_SET = re.compile(r"\|[SA]\|")
_DERIVATIVE = re.compile(r"[∇∂]|d[^/]*/d")
_MOST_LATER = 4  # of the statements after a step in its display, that may set its symbols


class Judged(NamedTuple):
    finding: StepOutcome
    at: int  # the position of its relation
    spans: tuple[Span, ...]  # of its text


class Walker:
    """In a `document`, a later display may reuse a name, and what is too large is undecided and not an error."""

    def __init__(self, scope: Scope, document: bool) -> None:
        self.scope, self.document, self.glossary = scope, document, Glossary(scope, document)
        self._ranged = frozenset(scope.domain) | {"gamma"}  # a bound on one of these is a claim
        self._last: tuple[Side, Span] | None = None
        self._was_aside = False  # whether that side stood in no relation, after another display
        self._unproved: dict[frozenset[str], StepOutcome] = {}  # by the two sides of an equation
        self._is_concluded = False  # whether the next chain follows from a premise that could not be used
        self._rests_on_a_premise = False  # whether a step since the last arrow's first chain does not always hold
        self._is_supposed = False  # whether the prose supposes the next relation

    def note(self, chain: RelationChain) -> None:
        """Inline mathematics claims nothing, but it may give a value or a definition that a display uses."""
        self.glossary.settings.note(chain)
        self.glossary.meet(chain)
        if chain.signs[:1] in (["="], [":="]) and chain.sides[0] and not self.scope.model:
            left, right = (self._tree(side, chain.start) for side in chain.sides[:2])
            if isinstance(left, Node) and isinstance(right, Node):
                self.glossary.note(left, right, self.scope)

    def steps_of(
        self, chains: Sequence[RelationChain], nearby: Sequence[RelationChain], prose: Prose
    ) -> Iterator[Judged]:
        """Yield the steps of one display. `nearby` is the mathematics in the `prose` around it."""
        whole, labels, premise = self.scope, _case_labels(chains), None
        outer, self.glossary.context.prose, self._is_supposed = whole, prose, prose.supposes
        whole.display += 1
        solving = None
        for i, chain in enumerate(chains):
            if i in labels:  # what one case lays down does not hold in the next
                outer = self.scope = whole.copy()
                definitions.stipulate(chain, outer, is_condition=True)
                yield _placed(StepOutcome("assumption"), chain, 0)
                continue
            if not chain.after_arrow:
                self.scope, premise = outer, None
            if chain.conditions or chain.is_premise:
                self.scope = self.scope.copy()
            try:
                doubt = definitions.lay_down_conditions(chain, self.scope) or premise or solving
            except Undecided as error:
                yield from (_placed(undecided(error), chain, k) for k in range(len(chain.relations)))
                continue
            later = [other for other in chains[i + 1 : i + 1 + _MOST_LATER] if other.signs in (["="], [":="])]
            statuses, supposed = set[str](), [*chain.conditions, *(chains[i - 1 : i] if chain.after_arrow else ())]
            is_one_way, self._is_concluded = premise == _ONE_WAY, premise is not None
            for judged in self._chain(chain, doubt, [*later * (not chain.is_premise), *nearby], supposed):
                premise = _left_by(judged.finding, chain) or premise
                statuses.add(judged.finding.status)
                solving = "the display may be solving for γ" if judged.finding.is_solved else solving
                is_half_proved = is_one_way and judged.finding.status == "proved"
                yield judged._replace(finding=StepOutcome("undecided", reason=_ONE_WAY)) if is_half_proved else judged
            self._is_supposed, self._rests_on_a_premise = False, chain.after_arrow and self._rests_on_a_premise
            self._rests_on_a_premise |= chain.has_conditions or not statuses <= {"proved", "tested"}
            self.glossary.meet(chain)
            yield from self._false_conditions(chain, outer)
            if self.scope is not outer and not any("=" in condition.signs for condition in chain.conditions):
                outer.keep_definitions(self.scope, chain.start, chain.is_case)
        self.scope = whole
        self.glossary.end_display(whole)

    def _chain(
        self, chain: RelationChain, doubt: str | None, nearby: list[RelationChain], supposed: list[RelationChain]
    ) -> Iterator[Judged]:
        sides = [self._tree(side, chain.beside(i)) for i, side in enumerate(chain.sides)]
        spans = list(map(_span, chain.sides))
        if not chain.sides[0] and self._last:  # it goes on from the display before
            sides[0], spans[0] = self._last
            if self._was_aside and self.document:
                doubt = doubt or "it may go on from an earlier display than the last"
        self._last, self._was_aside = (sides[-1], spans[-1]), bool(self._last) and not chain.relations
        if not chain.relations:
            error = sides[0] if isinstance(sides[0], MDPError) and _may_hide_a_relation(chain.sides[0]) else None
            yield Judged(undecided(error) if error else StepOutcome("expression"), chain.start, (spans[0],))
        trees, context = [side for side in sides if isinstance(side, Node)], self.glossary.context
        context.ranges = self.scope.domain
        judge = Judge(self.scope, Letters.of(trees))
        is_supposed = chain.has_conditions or (self._rests_on_a_premise if chain.after_arrow else chain.is_premise)
        signs = [sign.replace(":=", "=") for sign in chain.signs] if len(trees) == len(sides) else []
        judges = Judges(
            judge, context, self.glossary.settings, trees, nearby, is_supposed, bool(chain.doubts), supposed, signs
        )
        is_range = len(trees) == len(sides) and self._is_range(trees, chain)
        for i, relation in enumerate(chain.relations):
            try:
                with shallow():
                    finding = StepOutcome("assumption") if is_range else self._step(chain, i, sides, judges)
            except MDPError as error:
                finding = undecided(self._unless_fatal(error))
            own = doubt or chain.doubts.get(i) or chain.doubts.get(i + 1)
            if finding.fault in ("direction", "index", "sign") and relation in chain.elisions and relation.text != "=":
                own = "its dots may leave out the steps that it rests on"
            if finding.status == "wrong" and own and not (finding.is_slip and relation.text in ("=", ":=")):
                finding = finding.doubted(own)
            if finding.status == "wrong" and self.document:  # one slip does not make all later steps wrong
                context.definitions |= finding.definitions
            if finding.status == "wrong" and i == 1 and isinstance(sides[0], Node):
                self.glossary.distrust(chain, sides[0])
            self.glossary.distrust_values(finding, self.scope)
            finding = self._unless_repeated(finding, sides[i], relation.text, sides[i + 1])
            yield Judged(finding, relation.start, (spans[i], _span([relation]), spans[i + 1]))

    def _step(self, chain: RelationChain, i: int, sides: list[Side], judges: Judges) -> StepOutcome:
        left, relation, right = sides[i], chain.relations[i].text, sides[i + 1]
        if relation == "→" and isinstance(left, Node) and left.factors[0].base.text == "lim":
            relation = "="
        if relation == "←":
            return self.glossary.updated(left if not i and isinstance(left, Node) else None, self.scope)
        if relation == "→" and set(chain.signs[1:]) == {"→"}:  # a sequence of things, and no limit
            return StepOutcome("expression")
        if unclaimed := _unclaimed(chain.sides[i], relation, chain.sides[i + 1], right):
            return unclaimed
        if relation in "=≠" and not self.scope.model and _are_variables(left, right) and not i:
            return StepOutcome("assumption")
        if relation == "=:" or (relation == ":=" and not i and isinstance(left, Unreadable)):
            return StepOutcome("definition")
        if isinstance(left, MDPError):
            raise left
        if isinstance(right, TooLarge) or (isinstance(right, MDPError) and _may_hide_a_relation(chain.sides[i + 1])):
            raise right
        formula, subject = right if isinstance(right, Node) else None, None
        is_opening = not i and relation in ("=", ":=", "≈") and bool(chain.sides[0])
        is_opening &= not (chain.after_arrow and self._is_concluded)
        if is_opening and not (formula and names_an_action(left, formula, self.scope)):
            subject = Subject.of(left, formula, self.scope, self.glossary.context)
        if is_opening and not subject and not self.scope.model and _gives_an_entry(left, relation, formula):
            return StepOutcome("definition")
        slip = subject and self._slip_in_definition(subject, chain, judges)
        if subject and (defined := self.glossary.if_new(subject, chain, judges.symbolic)):
            return slip or defined
        if isinstance(right, MDPError):
            raise right
        seeks_slips = bool(self.glossary.faults_of(subject, chain)) if subject and self.document else True
        finding = judges.judged(left, "=" if relation == ":=" else relation, right, seeks_slips)
        if subject and finding.status == "tested":
            self.glossary.restated(subject, chain, judges.symbolic)
        if finding.status in ("proved", "tested", "rounded"):
            return finding
        is_set_to_zero = self.document and relation == "=" and right.text == "0" and _is_a_derivative(sides[0])
        if is_set_to_zero and (finding.is_open or finding.status == "wrong"):  # to find the best value
            return StepOutcome("assumption")
        if subject and self.glossary.begins_an_example(subject, self.scope):
            judges.symbolic.forget()
            finding = judges.judged(left, "=", right)
        may_name = finding.status == "undecided" and relation in ("=", ":=") and i == len(chain.relations) - 1
        if may_name and self.glossary.is_first_met(right, sides[: i + 1]):  # as ⋯ = L(θ) names what was worked out
            return StepOutcome("definition")
        named = relation == ":=" and not subject and Subject.of(right, left, self.scope, self.glossary.context)
        if named and named.role == "other":  # the name stands on the right
            return StepOutcome("definition")
        if subject and (other := self.glossary.if_no_mistake(subject, chain, finding, judges.symbolic)):
            return other
        return self._as_condition(finding, chain, relation, judges.symbolic)

    def _slip_in_definition(self, subject: Subject, chain: RelationChain, judges: Judges) -> StepOutcome | None:
        """Books define a name such as δ_t in several ways, but they agree on its signs and primes."""
        if not (subject.formula and self.glossary.is_first_of_a_usual_name(subject, chain, judges.symbolic)):
            return None
        finding = judges.judged(subject.side, "=", subject.formula)
        is_slip = finding.is_slip and finding.fault in ("sign", "prime")
        if is_slip and letter_of(subject.side.factors[0]) == "delta":  # some take the target from the estimate
            negated = Node("negative", "", subject.formula.at, (enclosed(subject.formula),))
            is_slip = judges.judged(subject.side, "=", negated, seeks_slips=False).status not in ("proved", "tested")
        judges.symbolic.forget()
        return finding if is_slip else None

    def _as_condition(self, finding: StepOutcome, chain: RelationChain, relation: str, judge: Judge) -> StepOutcome:
        """A step that fails in general may be supposed, or solved for its unknowns. The steps after it then use it."""
        if finding.is_slip and relation in ("=", ":=") and finding.fault != "weight":
            return finding
        has_failed = finding.is_open or finding.status == "wrong"
        is_supposed = (chain.is_premise and not chain.after_arrow) or (self._is_supposed and len(chain.signs) == 1)
        is_lone_bound = len(chain.signs) == 1 and relation in "<>≤≥≠" and not chain.after_arrow
        if is_lone_bound and finding.is_open and finding.status == "undecided":
            is_supposed |= self.glossary.context.prose.leaves_a_condition_open or chain.is_constraint
        if finding.sides and (finding.is_open or is_supposed):
            judge.forget()
            is_being_solved = not set(chain.signs) - set("<>≤≥") and not sp.Tuple(*finding.sides).has(Entry)
            is_supposed |= is_being_solved and self.document
            finding = replace(assumed(finding, relation, self.scope, is_supposed), is_open=True)
            is_about_names = any(x.kind == "NAME" for x in chain.sides[0])  # which an example may have given values
            has_failed = finding.status != "wrong" or (self._is_supposed and is_about_names)
        if not (is_supposed and has_failed):
            return finding
        lines = () if finding.status == "wrong" else finding.lines
        return StepOutcome("assumption", lines, sides=finding.sides, is_open=True)

    def _unless_repeated(self, finding: StepOutcome, left: Side, relation: str, right: Side) -> StepOutcome:
        """Saying an equation again does not prove it, though the steps after its first use take it as true."""
        if relation not in ("=", ":=") or isinstance(left, MDPError) or isinstance(right, MDPError):
            return finding
        key = frozenset((left.spelled(), right.spelled()))
        if finding.status in ("definition", "assumption", "update") or (finding.is_open and finding.sides):
            self._unproved[key] = replace(finding, lines=())
        return self._unproved.get(key, finding) if finding.status in ("proved", "tested") else finding

    def _false_conditions(self, chain: RelationChain, scope: Scope) -> Iterator[Judged]:
        """An equation beside a step may be its reason, as in (2 + 2 = 5), and must not pass unseen."""
        for condition in chain.conditions:
            if condition.signs != ["="]:
                continue
            left, right = (self._tree(side, condition.start) for side in condition.sides)
            if isinstance(left, Node) and isinstance(right, Node) and not whole_name(left, (), ()):
                finding = Judge(scope, NO_LETTERS).judged(left, "=", right)
                if finding.status == "wrong":
                    yield _placed(finding.doubted("it may be a condition, not a claim"), condition, 0)

    def _tree(self, tokens: list[Token], at: int) -> Side:
        try:
            return tree_of(tokens, at)
        except MDPError as error:
            return self._unless_fatal(error)

    def _unless_fatal(self, error: MDPError) -> MDPError:
        if isinstance(error, TooLarge) and not self.document:
            raise error
        return error

    def _is_range(self, sides: list[Node], chain: RelationChain) -> bool:
        """Whether it gives a symbol its range, as 0 < λ < 1 does, and claims nothing. If so, it is laid down."""
        found = not (chain.after_arrow or chain.is_equivalence) and definitions.range_in(sides, chain.signs, self.scope)
        if not found or (found.name in self._ranged and not chain.is_premise and chain.signs != ["∈"]):
            return False
        if found.name == "gamma" and found.within(self.scope).is_empty:
            return False
        (found._replace(ends=()) if found.name == "gamma" else found).lay_down(self.scope)
        return True


def _span(side: list[Token]) -> Span:
    return (side[0].start, side[-1].end) if side else (0, 0)


def _placed(finding: StepOutcome, chain: RelationChain, i: int) -> Judged:
    """Return the finding at the chain's i-th relation."""
    relation = chain.relations[i]
    return Judged(finding, relation.start, (_span(chain.sides[i]), _span([relation]), _span(chain.sides[i + 1])))


def _left_by(finding: StepOutcome, chain: RelationChain) -> str | None:
    """Return the doubt that a premise which is not proved leaves on what follows from it."""
    if not chain.is_premise or not (finding.is_open or finding.status == "undecided"):
        return None
    if chain.is_equivalence and "=" not in chain.signs:
        return _ONE_WAY
    return None if finding.sides else _UNUSED_PREMISE


def _case_labels(chains: Sequence[RelationChain]) -> set[int]:
    """Return the positions of chains such as n = 1 and n = k + 1, where a display sets a counter more than once."""
    settings = {i: x.sides[0][0].text for i, x in enumerate(chains) if x.signs == ["="] and len(x.sides[0]) == 1}
    counts = Counter(settings.values())
    return {i for i, letter in settings.items() if letter in COUNTING and counts[letter] > 1}


def _may_hide_a_relation(tokens: list[Token]) -> bool:
    """A bracket that is never closed, or an environment that is not known, takes in the relations after it."""
    depth = sum((token.kind in OPENING) - (token.kind in CLOSING) for token in tokens)
    is_cut_off = any(x.kind == "UNKNOWN" and ("never closed" in x.text or "environment" in x.text) for x in tokens)
    return is_cut_off or (depth > 0 and any(token.kind == "RELATION" for token in tokens))


def _is_a_derivative(side: Side) -> bool:
    return isinstance(side, Node) and bool(_DERIVATIVE.match(side.spelled()))


def _are_variables(left: Side, right: Side) -> bool:
    """As in s_0 = s, which says where a path begins."""
    first, second = (variable_of(side) if isinstance(side, Node) else None for side in (left, right))
    return bool(first and second and first.role == second.role != "reward" and first.is_timed != second.is_timed)


def _gives_an_entry(left: Node, relation: str, right: Node | None) -> bool:
    """Whether it states one number of an example's model, as R(1) = 50 does, or defines an entry by :=."""
    head, *rest = left.factors
    if len(rest) != 1 or rest[0][:2] != ("bracket", "()") or head.base.kind != "NAME" or right is None:
        return False
    if not any(x.kind in ("NUMBER", "TEXT") for entry in rest[0].parts[0].entries for x in unsigned(entry).factors):
        return False
    return letter_of(head) in MODEL and (relation == ":=" or not letters_in(right))


def _unclaimed(left: list[Token], relation: str, right: list[Token], tree: Side) -> StepOutcome | None:
    """Return the outcome of s ∈ S, a ∼ π, π: S → A, or an estimate from samples. None of these can be false."""
    opening = right[0] if right else Token("", "", 0, 0)
    if relation in ("∼", "⊂") or (relation == "∈" and not (opening.text in ("(", "[") and right[-1].kind == "CLOSE")):
        return StepOutcome("assumption")
    is_list = isinstance(tree, Node) and tree.kind == "bracket" and set(tree.parts[0].separators) == {","}
    if is_list and relation == "≠":  # the case of an update, as (s, a) ≠ (s_t, a_t) is
        return StepOutcome("assumption")
    if is_list and relation in ("=", ":=") and opening.text == "{" and len(left) == 1:
        return StepOutcome("definition")
    if relation == "=" and _SIZE_OF_A_SET.fullmatch("".join(token.text for token in left)):
        return StepOutcome("assumption")
    if opening.kind == "INFINITY" and _CONDITIONS_OF_CONVERGENCE.fullmatch("".join(token.text for token in left)):
        return StepOutcome("assumption")
    ends_in_value = opening.kind in ("NUMBER", "INFINITY", "FRACTION") or opening.text[:1] in VALUES
    if relation == "→" and not (ends_in_value and any(token.kind in ("SUB", "SUP") for token in left)):
        return StepOutcome("expression")
    if relation == "≈" and isinstance(tree, Node) and tree.spelled().startswith(("1/NΣ", "1/nΣ", "1/mΣ", "1/MΣ")):
        return StepOutcome("definition", (("It is an estimate from samples.",),))
    return None
