"""The small changes that undo the usual slips of the pen: a sign, a factor, an index, a prime or a ratio.

A step that fails may have been meant of particular things. If one such change makes it true of all, it was not.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from mdpsym.derivations.faults import IN_ARITHMETIC, Fault
from mdpsym.derivations.general.names.definitions import head_of
from mdpsym.derivations.general.names.notation import (
    is_index,
    is_policy,
    name_of,
    split_index,
    state_beside,
    variable_of,
    with_arguments,
)
from mdpsym.derivations.kinds import letter_of, letters_of
from mdpsym.derivations.letters import (
    ACTION_VALUES,
    CHANCES,
    CONTROLS,
    REWARDS,
    SHARES,
    STATE_VALUES,
    STATES,
    VALUE_FUNCTIONS,
    VALUES,
    VISITS,
)
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.reach import enclosed, free_names, idle_signs, product_of, renamed, undotted, unsigned
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.errors import MDPError


class Repair(NamedTuple):
    """`tree` is the changed formula, and `advice` completes "It would hold"."""

    tree: Node
    advice: str


Change = Callable[[Node, bool], Iterator[Repair]]  # of a node, which may stand in a script
WITH_A_BASELINE = "with a baseline that does not depend on the action"
_OTHER_VALUE = {"v": "q", "V": "Q", "q": "v", "Q": "V"}
_POLICY_LABEL = re.compile(r"(π_)?[πθ][\u0302-\u0304]?('|_old|_new|_\d|_[kint]([-+]1)?)?|[μb*]")
_INDEXED = {*SHARES, "G", "A", "P", "delta", "rho", "sum", "prod"}  # an iterate's index may stand for a substitution
_WEAK_OR_STRICT = {"<": "≤", "≤": "<", ">": "≥", "≥": ">"}


def repairs_of(
    formulas: Sequence[Node], faults: Container[Fault], around: Sequence[Node] = (), is_bound: bool = False
) -> Iterator[tuple[list[Node], str, Fault]]:
    """Yield the formulas with one of the faults mended, the advice and the fault, the likeliest first.

    The first two are the sides of a step, and the others are definitions, in which only the arithmetic changes. No
    change makes the sides or the halves of a ratio the same, or leaves a sum or a max nothing to run over.
    The formulas `around` the step may have what it has lost.
    """
    letters = letters_of(formulas[:2])
    has_score = {"nabla", "pi"} <= letters
    changes: list[tuple[Change, Fault]] = [
        (partial(_logs, has_logs=bool({"nabla", "log"} & letters)), "factor"),
        (partial(_values, letters=STATE_VALUES if has_score else ()), "meaning"),  # beside a score, V is a baseline
        (_ratios, "sign"),
        (_lost, "factor"),
        (_maxima(formulas[:2], has_score), "factor"),
        (_primes, "prime"),
        (_sums(formulas[:2]), "meaning"),
        (_weights(formulas), "weight"),
        (_signs, "sign"),
        (_signs_of_sums, "sign"),
        (_extremes, "sign"),
        (_choices, "meaning"),
        (_conditions, "meaning"),
        (_indices, "index"),
        (_ranges, "index"),
        (_rests, "sign"),
        (_discounts, "weight"),
        (_clocks(formulas[:2]), "weight"),
        (_copied(around), "meaning"),
        (partial(_values, letters={"b"} | (ACTION_VALUES if has_score else VALUE_FUNCTIONS)), "meaning"),
        (_policies(formulas), "policy"),
        (_borrowed(formulas[:2]), "factor"),
        (_constants(formulas[:2]), "factor"),
        (_horizons, "weight"),
        (_powers, "weight"),
        (_counts, "index"),
        (_distributed(formulas[:2]), "weight"),
        (_quotients, "sign"),
        (partial(_doubled, is_bound=is_bound), "meaning"),
        (_lost_terms(formulas[:2]), "factor"),
    ]
    idle, units = list(map(idle_signs, formulas)), list(map(_unit_ratios, formulas))
    for change, fault in (x for x in changes if x[1] in faults):
        changeable = formulas if fault in IN_ARITHMETIC else formulas[:2]
        each = [[(i, repair) for repair in _changed(formula, change)] for i, formula in enumerate(changeable)]
        for i, (tree, advice) in filter(None, chain.from_iterable(zip_longest(each[1], each[0], *each[2:]))):
            changed = [*formulas[:i], tree, *formulas[i + 1 :]]
            is_idle = idle_signs(tree) > idle[i] or _unit_ratios(tree) > units[i]
            # That two policies are one is a hypothesis, and would explain a change that leaves only one.
            kind = "second policy" if fault == "policy" and len(_policies_in(changed)) < 2 else fault
            if _marks(changed[0]) != _marks(changed[1]) and not is_idle and kind in faults:
                yield changed, advice, kind


def with_change_doubled(old: Node, new: Node) -> Node:
    """Return the new formula with a factor 2 on the innermost term that holds all of the change."""
    if old is new:
        return new
    old, new = map(_without_dots_before_signs, (old, new))
    term = inner = new
    while old.kind == inner.kind not in ("SUB", "SUP") and len(old.parts) == len(inner.parts):
        differing = [(x, y) for x, y in zip(old.parts, inner.parts, strict=True) if x != y]
        if len(differing) != 1:
            break
        is_term, (old, inner) = inner.kind == "sum", differing[0]
        term = inner if is_term else term
    return _instead(new, term, _twice(term))


def _twice(term: Node) -> Node:
    factors = [enclosed(term)] if term.kind == "sum" else unsigned(term).factors
    return _with_factors(term, [formula_of("2", term.at), Node("times", "", term.at, (factors[0],)), *factors[1:]])


def _unit_ratios(formula: Node) -> int:
    """Count the ratios of a name to itself, as π(a|s, θ)/π(a|s) is."""
    ratios = (x.parts for x in formula.walk() if x.kind == "frac")
    heads = ([next((x for x in part.factors if x.base.kind != "OPERATOR"), part) for part in ratio] for ratio in ratios)
    return sum(top.spelled() == bottom.spelled() for top, bottom in heads)


def _marks(formula: Node) -> list[str]:
    """Return what it is written with, which a factor 1, an accent or a bracket does not change."""
    return [
        letter_of(x) or x.kind
        for x in formula.walk()
        if x.kind not in ("product", "sum", "bracket", "times") and x.text != "1"
    ]


def _changed(side: Node, change: Change) -> Iterator[Repair]:
    whole = _without_dots_before_signs(side if side.kind == "sum" else Node("sum", "", side.at, (side,)))
    with suppress(Unreadable):  # a change may quote a name that has no plain spelling
        for tree, advice in _everywhere(whole, change):
            yield Repair(tree.parts[0] if tree.kind == "sum" and len(tree.parts) == 1 else tree, advice)


def _without_dots_before_signs(node: Node) -> Node:
    """In γ·Σ the dot says nothing."""
    is_idle = node.kind == "times" and node.parts[0].base.kind == "OPERATOR"
    return node.parts[0] if is_idle else node._replace(parts=tuple(map(_without_dots_before_signs, node.parts)))


def _everywhere(node: Node, change: Change, is_script: bool = False) -> Iterator[Repair]:
    yield from change(node, is_script)
    for i, part in enumerate(node.parts):
        for tree, advice in _everywhere(part, change, is_script or node.kind in ("SUB", "SUP")):
            yield Repair(_with_part(node, i, tree), advice)


def _with_part(node: Node, i: int, part: Node) -> Node:
    parts = part.parts if part.kind == node.kind == "product" else (part,)
    return node._replace(parts=(*node.parts[:i], *parts, *node.parts[i + 1 :]))


def _with_factors(term: Node, factors: Sequence[Node]) -> Node:
    first = undotted(factors[0])
    product = product_of([first, *factors[1:]]) if factors[1:] else first
    return term._replace(parts=(product,)) if term.kind == "negative" else product


def _weights(formulas: Sequence[Node]) -> Change:
    """A factor γ, λ or α more or less in a term."""
    letters = ["gamma", *sorted(letters_of(formulas) & {"lambda", "alpha"})]

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
            factors, where = unsigned(term).factors, unsigned(term).written()
            if len(node.parts) == 1 and _is_a_name(term):
                continue
            for weight in (Node("NAME", letter, term.at) for letter in letters if factors[0].kind != "DOTS"):
                more = _with_factors(term, [weight, *factors])
                yield Repair(_with_part(node, i, more), f"with one factor {weight.written()} more in {where}")
                rest = [x for x in factors if x.spelled().lstrip("*") != weight.spelled()]
                if len(rest) != len(factors) - 1 or not rest:
                    rest = [Node("frac", "", term.at, (formula_of("1", term.at), weight)), *factors]
                if weight.text in letters_of(factors):
                    less = _with_factors(term, rest)
                    yield Repair(_with_part(node, i, less), f"with one factor {weight.written()} less in {where}")

    return change


def _logs(node: Node, is_script: bool, has_logs: bool) -> Iterator[Repair]:
    """The log of a probability, where it was lost or does not belong; or a product of logs."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i in [i for i, x in enumerate(factors) if x.spelled().lstrip("*") == "log"][1:]:
        terms = product_of(factors[:i]), _with_factors(node, factors[i:])
        yield Repair(Node("sum", "", node.at, terms), "with a sum of the logs for their product")
    for i, term in enumerate(node.parts if node.kind == "sum" and has_logs and not is_script else ()):
        if letter_of(first := term.factors[0]) in CHANCES | {"rho", "mu"} and len(term.factors) == 2:
            with_log = product_of([formula_of("log", term.at), *term.factors])
            yield Repair(_with_part(node, i, with_log), f"with log before {first.written()}")
    for i, (sign, following) in enumerate(pairwise(factors), 1):
        first = following.parts[0].factors[0] if following.kind == "bracket" else following
        is_chance = letter_of(first) in CHANCES | {"rho", "mu", "f"}
        if is_chance and sign.base.kind == "OPERATOR" and has_logs:
            where = f"before {first.written()}"
            if sign.text == "log":
                yield Repair(product_of([*factors[: i - 1], *factors[i:]]), f"without the log {where}")
            else:
                yield Repair(product_of([*factors[:i], formula_of("log", sign.at), *factors[i:]]), f"with log {where}")


def _lost(node: Node, is_script: bool) -> Iterator[Repair]:
    """A probability or a power of γ after a sum's sign, or a matrix before a vector."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i, sign in enumerate(factors[:-1]):
        both = _joined(factors[i - 1], sign) if i else None
        for lost in (x for each in filter(None, (sign, both)) for x in _factors_after(each, factors[i + 1 :])):
            if not any(x.spelled().startswith(lost.spelled()) for x in map(product_of, _tails(factors[i + 1 :]))):
                tree = product_of([*factors[: i + 1], *lost.factors, *factors[i + 1 :]])
                yield Repair(tree, f"with {lost.written()} after {sign.written()}")
    if len(factors) == 2 and factors[0].text == "gamma" and letter_of(values := factors[1]) in STATE_VALUES:
        matrix = renamed(values, "P")
        yield Repair(product_of([factors[0], matrix, values]), f"with {matrix.written()} before {values.written()}")


def _joined(outer: Node, inner: Node) -> Node | None:
    """Return Σ_{s′, r} for Σ_{s′} Σ_r."""
    first, second = (x.script("SUB") if x.base.text == "sum" else None for x in (outer, inner))
    if not (first and second and variable_of(first.entries[0]) and variable_of(second.entries[0])):
        return None
    return formula_of(f"∑_{{{first.entries[0].written()},{second.entries[0].written()}}}", inner.at)


def _maxima(sides: Sequence[Node], has_score: bool) -> Change:
    """A max before a term, over the next action or a free one. Beside a score, it would make any term a baseline."""
    actions = set() if has_score else {"a'"}.union(*(free_names(side) & {"a"} for side in sides))

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
            for action in sorted(free_names(term) & actions):
                best = formula_of(f"max_{{{action}}}", term.at)
                parts = (*node.parts[:i], product_of([best, enclosed(node._replace(parts=node.parts[i:]))]))
                yield Repair(node._replace(parts=parts), f"with {best.written()} before {unsigned(term).written()}")

    return change


def _sums(sides: Sequence[Node]) -> Change:
    """The sum over a state or an action that stands free on one side only."""
    loose = (free_names(sides[0]) ^ free_names(sides[1])) & {"s'", "a", "a'"}

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
            factors = unsigned(term).factors
            for variable in sorted(free_names(term) & loose):
                sign = formula_of(f"∑_{{{variable}}}", term.at)
                weights = [(), *(x.factors for x in _factors_after(sign, factors)[: "sum" in letters_of(factors)])]
                for lost in ([sign, *weight] for weight in weights if CHANCES & set(map(letter_of, factors))):
                    tree = _with_part(node, i, _with_factors(term, [*lost, *factors]))
                    yield Repair(tree, f"with {product_of(lost).written()} before {unsigned(term).written()}")

    return change


def _tails(factors: Sequence[Node]) -> Iterator[Sequence[Node]]:
    return (factors[i:] for i in range(len(factors)))


def _factors_after(sign: Node, following: Sequence[Node]) -> list[Node]:
    below = sign.script("SUB")
    if sign.base.text in ("sum", "int") and not below and "tau" in letters_of(following):
        below = Node("NAME", "tau", sign.at)
    if sign.base.text == "int" and below and below.text in ("A", "S"):
        below = formula_of("a" if below.text == "A" else "s'", sign.at)
    if sign.base.text not in ("sum", "int") or not below:
        return []
    if is_index(counter := below.entries[0]) and not variable_of(counter) and counter.text != "tau":
        if "nabla" in letters_of(following):  # most books leave γ^t out of a policy gradient
            return []
        first_value = below.entries[-1].spelled() if below.separators in (["="], ["≥"]) else "0"
        exponents = [counter.spelled(), *[f"{counter.spelled()}-({first_value})"] * (first_value != "0")]
        return [formula_of(f"γ^{{{exponent}}}", sign.at) for exponent in exponents]
    bound = [x for x, before in zip(below.entries, [",", *below.separators], strict=True) if before == ","]
    return [formula_of(text, sign.at) for text in _chances_of(bound, following)]


def _chances_of(bound: list[Node], body: Sequence[Node]) -> Iterator[str]:
    """Yield the weights that a sum over these variables usually has."""
    paid = ",r" * any(x.text == "r" for x in bound)
    for node in bound:
        variable, own = variable_of(node), node.written()
        if not variable:
            yield from [f"P(τ|{'θ' if 'theta' in letters_of(body) else 'π'})"] * (node.text == "tau")
        elif variable.role == "reward":
            yield from ["r", *["p(r|s,a)"] * (len(bound) == 1)]
        elif variable.role == "action":
            state = beside.written() if (beside := state_beside(node, body)) else "s" + own[1:]
            yield from (f"{policy}({own}|{state})" for policy in ["π", *["b"] * ("b" in letters_of(body))])
        elif variable.level:
            earlier = f"_{{{variable.base.written()}}}" if variable.base else "'" * (variable.level - 1)
            state, action = variable.letter + earlier, {"x": "u"}.get(variable.letter, "a") + earlier
            yield from (f"p({own}{paid}|{given})" for given in (f"{state},{action}", state, f"{state},π({state})"))
        else:
            yield from (f"d^π({own})", f"d({own})")


def _signs(node: Node, is_script: bool) -> Iterator[Repair]:
    if node.kind == "sum" and not is_script and [x.kind == "negative" for x in node.parts] == [False, True]:
        first, second = node.parts
        tree = node._replace(parts=(unsigned(second), second._replace(parts=(first,))))
        if first.kind != "NUMBER":
            yield Repair(tree, f"with {node.written()} the other way round")
    for i, term in enumerate(node.parts if node.kind == "sum" else ()):
        is_time = is_script or (is_index(node) and bool(letters_of([node])))
        if is_time and (not i or re.fullmatch(r"[a-z]\+\d", node.spelled())):  # nobody writes t + 1 for t - 1
            continue
        flipped = term.parts[0] if term.kind == "negative" else Node("negative", "", term.at, (term,))
        tree = _with_part(node, i, flipped)
        change = f"{tree.written()} for {node.written()}"
        yield Repair(tree, f"with {change if is_script else f'the other sign before {unsigned(term).written()}'}")


def _primes(node: Node, is_script: bool) -> Iterator[Repair]:
    """This step's state or action for the next one's, or the reverse: one of some arguments, or all of them."""
    places = node.parts if node.kind in ("bracket", "items", "SUB") else ()
    others = {i: other for i, part in enumerate(places) if (other := _other_step(part))}
    for i in (i for i in others if places[i].spelled()[1:] == "'"):
        later = places[i]._replace(parts=(*places[i].parts, places[i].parts[-1]))
        yield Repair(_with_part(node, i, later), f"with {later.written()} for one {places[i].written()}")
    for i, other in others.items():
        yield Repair(_with_part(node, i, other), f"with {other.written()} for one {places[i].written()}")
    if len(places) == 3 and 0 in others and places[2].spelled() == f"π({places[0].spelled()})":  # as in Q(s, π(s))
        tree = node.replaced(lambda x: others[0] if x.spelled() == places[0].spelled() else None)
        yield Repair(tree, f"with {tree.written()} for one {node.written()}")
    if node.kind == "SUB" and node.parts[0].spelled() == "s's":
        tree = _with_part(node, 0, product_of(node.parts[0].parts[::-1]))
        yield Repair(tree, "with ss' for s's")
    ends = [i for i, x in enumerate(places) if x.script("SUB") and (y := variable_of(x)) and y.role == "state"]
    if len(ends) == 2 and "|" in node.separators:
        tree = _with_part(_with_part(node, ends[0], places[ends[1]]), ends[1], places[ends[0]])
        yield Repair(tree, f"with {tree.written()} for one {node.written()}")
    states = {i: x for i, x in others.items() if letter_of(x) in "sxij"}
    for changed in (x for x in ([states] if states == others else [states, others]) if len(x) == 2):
        tree = node._replace(parts=tuple(changed.get(i, part) for i, part in enumerate(places)))
        yield Repair(tree, f"with {tree.written()} for one {node.written()}")


def _other_step(node: Node) -> Node | None:
    variable = variable_of(node)
    if node.kind == "NAME" and node.text in "ij":
        return node._replace(text="j" if node.text == "i" else "i")
    if not variable or variable.is_timed or variable.letter not in CONTROLS | {"s", "a"}:
        return None
    if variable.level > 1:
        return node._replace(parts=node.parts[:-1])
    return node.base if variable.level else Node("scripted", "", node.at, (node.base, Node("POSTFIX", "'", node.at)))


def _signs_of_sums(node: Node, is_script: bool) -> Iterator[Repair]:
    """A sum in the place of a max or a product, or the reverse."""
    for before, sign, rest in _binders(node, is_script):
        pair = ("sum", "max") if variable_of((sign.script("SUB") or sign).entries[0]) else ("sum", "prod")
        is_multiplied = letter_of(rest[0]) in CHANCES | {"rho"} or rest[0].kind == "frac"
        if sign.base.text in pair and (pair[1] != "prod" or sign.base.text == "prod" or is_multiplied):
            other = renamed(sign, pair[sign.base.text == "sum"])
            yield Repair(product_of([*before, other, *rest]), f"with {other.written()} for {sign.written()}")


def _extremes(node: Node, is_script: bool) -> Iterator[Repair]:
    """The least of some sizes in the place of the largest. No cost is written with bars."""
    for before, sign, rest in _binders(node, is_script):
        if sign.base.text == "min" and rest[0].base.text in ("||", "‖‖"):
            best = renamed(sign, "max")
            yield Repair(product_of([*before, best, *rest]), f"with {best.written()} for {sign.written()}")


def _choices(node: Node, is_script: bool) -> Iterator[Repair]:
    """The best action, the worst and a policy's mean, each in the place of another."""
    for before, sign, rest in _binders(node, is_script):
        own, total, best = sign.base.text, renamed(sign, "sum"), renamed(sign, "max")
        if own == "argmin":
            best = renamed(sign, "argmax")
            yield Repair(product_of([*before, best, *rest]), f"with {best.written()} for {sign.written()}")
        elif own in ("max", "min"):
            others = [[renamed(sign, "min") if own == "max" else best]]
            others += [
                [total, *weight.factors] for weight in _factors_after(total, rest) if weight.spelled()[0] in "πb"
            ]
            for new in others:
                yield Repair(
                    product_of([*before, *new, *rest]), f"with {product_of(new).written()} for {sign.written()}"
                )
        elif own == "sum" and rest[0].spelled() in ("π", "π_θ") and rest[2:]:
            mean = product_of([sign, *rest[:2]])
            yield Repair(product_of([*before, best, *rest[2:]]), f"with {best.written()} for {mean.written()}")


def _binders(node: Node, is_script: bool) -> Iterator[tuple[Sequence[Node], Node, Sequence[Node]]]:
    """Yield each sign of a product that runs over something, between the factors before and after it."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i, sign in enumerate(factors[:-1]):
        if sign.base.kind == "OPERATOR" and sign.script("SUB"):
            yield factors[:i], sign, factors[i + 1 :]


def _conditions(node: Node, is_script: bool) -> Iterator[Repair]:
    """The action among the conditions of a mean, where it was lost or does not belong; or the wrong step's state."""
    if node.kind != "items" or is_script or "|" not in node.separators or node.separators[-1] != "=":
        return
    last = variable_of(node.entries[-2])
    if node.separators[-2:] == [",", "="] and last and last.role == "action":
        dropped = "".join(x.written() for x in node.parts[-3:])
        yield Repair(node._replace(parts=node.parts[:-4]), f"without the condition {dropped}")
    elif last and last.role == "state" and last.base:
        added, later = (formula_of(x, node.at).parts[0].parts for x in ("(x, A_t = a)", "(S_{t+1} = s')"))
        yield Repair(node._replace(parts=node.parts + added[1:]), "with the condition A_t=a")
        yield Repair(node._replace(parts=node.parts[:-3] + later), "with the condition S_{t+1}=s'")


def _values(node: Node, is_script: bool, letters: Container[str]) -> Iterator[Repair]:
    """A state's value or baseline where an action's belongs, or the reverse."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i, (name, bracket) in enumerate(pairwise(factors)):
        letter, entries = name.base.text, bracket.parts[0].entries if bracket.kind == "bracket" else ()
        if letter not in letters:
            continue
        if letter == "b" and len(entries) == 2 and bracket.parts[0].separators == [","]:
            yield Repair(_with_part(node, i + 1, enclosed(entries[0])), WITH_A_BASELINE)
        if (
            letter not in _OTHER_VALUE
            or len(entries) != 1 + (letter in ACTION_VALUES)
            or letter_of(entries[0]) not in STATES | {"x"}
        ):
            continue
        state, comma = entries[0], Node("COMMA", ",", name.at)
        actions = [
            renamed(state, "A" if state.base.text == "S" else "a"),
            *[formula_of("a", name.at)] * (state.base.text == "S"),
        ]
        for inside in (
            [state] if letter in ACTION_VALUES else [Node("items", "", state.at, (state, comma, x)) for x in actions]
        ):
            new = renamed(name, _OTHER_VALUE[letter]), bracket._replace(parts=(inside,))
            advice = f"with {product_of(new).written()} for {product_of((name, bracket)).written()}"
            yield Repair(product_of([*factors[:i], *new, *factors[i + 2 :]]), advice)


def _policies_in(formulas: Sequence[Node]) -> dict[str, Node]:
    parts = [part for formula in formulas for part in formula.walk()]
    scripts = (script for x in parts if letter_of(x) not in ("pi", "theta") for script in x.scripts)
    labels = [label for script in scripts for label in _labels_in(script)]
    labels += [x.parts[0] for x in parts if x[:2] == ("bracket", "()") and letter_of(x.parts[0]) == "pi"]  # as in J(π)
    labels += [formula_of("b", parts[0].at)] * any(x.spelled().startswith("ρ_t") for x in parts)  # below its ratio
    return {x.spelled(): x for x in (*labels, *_applied_policies(parts)) if _POLICY_LABEL.fullmatch(x.spelled())}


def _labels_in(script: Node) -> list[Node]:
    """With π for the π(τ) of τ ∼ π(τ)."""
    return [x.factors[0] if x.spelled().endswith("(τ)") else x for part in script.parts for x in part.entries]


def _applied_policies(parts: Sequence[Node]) -> list[Node]:
    pairs = (pair for part in parts for pair in pairwise(part.factors) if pair[1].kind == "bracket")
    heads = (x for x, bracket in pairs if letter_of(x) == "pi" or bracket.parts[0].separators)  # b(s) is a baseline
    return [x for x in heads if is_policy(x) and not name_of(x).indices]  # π′ may be π_{k+1}


def _policies(formulas: Sequence[Node]) -> Change:
    """One of the step's policies for another."""
    policies = _policies_in(formulas)
    applied = {x.spelled(): x for x in _applied_policies([part for formula in formulas for part in formula.walk()])}

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        scripts = node.scripts if letter_of(node) not in ("pi", "theta") else ()
        for label in (x for script in scripts for x in _labels_in(script)):
            for text in sorted(policies.keys() - {own}) if (own := label.spelled()) in policies else ():
                yield Repair(_instead(node, label, policies[text]), f"with {text} for one {own}")
        for i, factor in enumerate(node.parts if node.kind == "product" and not is_script else ()):
            for text in sorted(applied.keys() - {own}) if (own := factor.spelled()) in applied else ():
                yield Repair(_with_part(node, i, applied[text]), f"with {text} for one {own}")

    return change


def _borrowed(sides: Sequence[Node]) -> Change:
    """A term that lost a probability, a reward, a share or a power of γ which stands elsewhere in the step."""
    products = [x.factors for side in sides for x in side.walk() if x.kind == "product"]
    pairs = (x for factors in products for x in pairwise(factors) if x[1].kind == "bracket")
    found: list[Sequence[Node]] = [x for x in pairs if letter_of(x[0]) in CHANCES | REWARDS | VISITS]
    found += [[x] for factors in products for x in factors if re.fullmatch(r"1/[NnMmK]|G_t|ρ_t.*", x.spelled())]
    found += [[x] for factors in products for x in factors if x.parts and _is_a_share(x)]
    found += [[formula_of("(1-ε)", sides[0].at)]] * ("epsilon" in letters_of(sides))
    lost = {product_of(x).spelled(): x for x in found}

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        inside = node.parts[0] if node[:2] == ("bracket", "[]") and not is_script else node
        for text in (x for x in lost if inside is not node and inside.kind == "product" and x not in inside.spelled()):
            tree = _with_part(node, 0, product_of([*lost[text], *inside.factors]))
            yield Repair(tree, f"with a factor {product_of(lost[text]).written()} in {inside.written()}")
        for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
            factors = unsigned(term).factors
            places = [j + 1 for j, x in enumerate(factors[:-1]) if x.base.text in ("sum", "int")]
            for text, j in ((x, j) for x in lost for j in (0, *places) if x not in (y.spelled() for y in factors)):
                # A whole side may lack a factor because it is 1 in some case, or because it is only a name.
                is_whole = not j and len(node.parts) == 1
                is_a_score = term.spelled().endswith("log" + text)  # which is a gradient without its probability
                is_paid_twice = letter_of(lost[text][0]) in REWARDS and letters_of([term]) & (REWARDS | VALUES)
                if is_paid_twice or (is_whole and not is_a_score and (lost[text][1:] or _is_a_name(term))):
                    continue
                tree = _with_part(node, i, _with_factors(term, [*factors[:j], *lost[text], *factors[j:]]))
                yield Repair(tree, f"with a factor {product_of(lost[text]).written()} in {unsigned(term).written()}")

    return change


def _copied(around: Sequence[Node]) -> Change:
    """A factor or a term that was lost in copying, and that stands beside the same one in a formula nearby."""
    beside: dict[tuple[str, str], dict[tuple[str, int], Node]] = defaultdict(dict)
    for node in (x for side in around for x in side.walk() if x.kind in ("sum", "product") and not is_index(x)):
        for first, second in pairwise(_members(node)):
            beside[node.kind, first.spelled()][second.spelled(), 1] = second
            beside[node.kind, second.spelled()][first.spelled(), 0] = first

    def longer(node: Node) -> Iterator[Repair]:
        members, noun = _members(node), "term" if node.kind == "sum" else "factor"
        for i, member in enumerate(members):
            for (text, is_after), lost in beside[node.kind, member.spelled()].items():
                # A term with a name of its own may be what the step brings in, or leaves out for a reason.
                is_like = letters_of([lost]) <= letters_of([node]) if node.kind == "sum" else lost.kind == "product"
                if is_like and member.kind in ("product", "negative") and text not in node.spelled():
                    parts = [*members[: i + is_after], lost, *members[i + is_after :]]
                    flat = parts if node.kind == "sum" else [x for part in parts for x in part.factors]
                    advice = f"with a {noun} {lost.written()} beside {member.written()}"
                    yield Repair(node._replace(parts=tuple(flat)), advice)

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        if node.kind in ("sum", "product") and not is_script:
            yield from longer(node)
        elif node.kind == "bracket" and not is_script and (body := node.parts[0].entries[0]).kind == "product":
            for tree, advice in longer(Node("sum", "", body.at, (body,))):
                yield Repair(_instead(node, body, tree), advice)

    return change


def _members(node: Node) -> list[Node]:
    return list(node.parts) if node.kind == "sum" else with_arguments(list(map(undotted, node.parts)))


def _lost_terms(sides: Sequence[Node]) -> Change:
    """The reward of a backup, the value that a sum of TD errors leaves, or the start of a path."""
    letters, written = letters_of(sides), "".join(side.spelled() for side in sides)
    lost = ["-V(s_t)"] * ("delta" in letters) + ["log ρ(s_0)"] * ("log" in letters and "(τ" in written)
    has_backup = bool(letters & VALUES) and "gamma" in letters and not letters & {"nabla", "partial"}
    rewards = [("S_t+1", "R_{t+1}"), ("s'", "r"), ("s'", "r(s,a)")]
    lost += [reward for sign, reward in rewards if has_backup and sign in written]

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        is_enclosed = node[:2] == ("bracket", "[]") and node.parts[0].kind != "sum"
        body = node.parts[0].entries[0] if is_enclosed else node
        if is_script or not (lost and (is_enclosed or node.kind == "sum")) or _is_a_name(body):
            return
        paid = {letter.upper() for letter in letters_of([body]) & REWARDS}
        for term in (formula_of(text, node.at) for text in lost):
            if letter_of(unsigned(term).factors[0]).upper() not in paid:
                longer = Node("sum", "", node.at, (term, *(body.parts if body.kind == "sum" else [body])))
                yield Repair(_instead(node, body, longer), f"with a term {term.written()} before {body.written()}")

    return change


def _instead(whole: Node, old: Node, new: Node) -> Node:
    return whole.replaced(lambda node: new if node is old else None)


def _doubled(node: Node, is_script: bool, is_bound: bool) -> Iterator[Repair]:
    """The 2 of a square or of two like terms, where it was lost. In a bound, only an error is counted twice."""
    for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
        is_error = any(x.text in ("||", "‖‖", "epsilon", "delta") for x in term.walk())
        if not _is_a_name(term) and unsigned(term).kind != "DOTS" and (is_error or not is_bound):
            yield Repair(_with_part(node, i, _twice(term)), f"with a factor 2 in {unsigned(term).written()}")


def _quotients(node: Node, is_script: bool) -> Iterator[Repair]:
    """A probability that multiplies a gradient where it should divide it."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i, (name, bracket, following) in enumerate(zip(factors, factors[1:], factors[2:], strict=False)):
        if letter_of(name) in CHANCES and bracket.kind == "bracket" and undotted(following).base.text == "nabla":
            chance = product_of([name, bracket])
            inverse = Node("frac", "", name.at, (formula_of("1", name.at), chance))
            tree = product_of([*factors[:i], inverse, *factors[i + 2 :]])
            yield Repair(tree, f"with 1/{chance.written()} for {chance.written()}")


def _is_a_name(side: Node) -> bool:
    """Whether it is just v_π(s) or ∇J(θ), say, so that a factor can be at fault only on the other side."""
    side = side.parts[0] if side.kind == "sum" and len(side.parts) == 1 else side
    factors = side.factors[side.factors[0].base.text == "nabla" :]
    head = head_of(product_of(factors)) if factors else None
    return bool(head and not head[1] and head[0].letter in VALUES)


def _is_a_share(factor: Node) -> bool:
    letters = letters_of([factor.base])
    return bool(letters) and letters <= SHARES


def _indices(node: Node, is_script: bool) -> Iterator[Repair]:
    """An index, an exponent or a limit that is off by one."""
    if node.kind != "scripted":
        return
    counts_steps_left = letter_of(node) in VALUES and "_h" in node.spelled()
    is_known = variable_of(node) or letters_of([node.base]) <= _INDEXED or counts_steps_left
    for i, script in enumerate(node.parts if is_known else ()):
        if script.kind not in ("SUB", "SUP"):
            continue
        inside, is_lower_limit = script.parts[0], node.base.kind == "OPERATOR" and script.kind == "SUB"
        if inside.kind in ("items", "bracket"):
            places = {"=": [2] * is_lower_limit, "≥": [2] * is_lower_limit, ":": [2, 0], "": [0]}.get(
                "".join(inside.separators), []
            )
            others = [_with_part(inside, j, x) for j in places for x in _neighbours(inside.parts[j], False)]
        else:
            others = [] if is_lower_limit else list(_neighbours(inside, variable_of(node) is not None))
        for tree in (_with_part(node, i, script._replace(parts=(other,))) for other in others):
            yield Repair(tree, f"with {tree.written()} for {node.written()}")


def _ranges(node: Node, is_script: bool) -> Iterator[Repair]:
    """A sum over the terms on the wrong side of a counter, or with a strict limit for a weak one."""
    below, above = node.script("SUB"), node.script("SUP")
    if node.base.text not in ("sum", "prod") or not below or len(below.entries) != 2:
        return
    (counter, first), sign = map(Node.written, below.entries), below.separators[0]
    limits = [f"_{{{counter}{_WEAK_OR_STRICT[sign]}{first}}}"] if sign in _WEAK_OR_STRICT and not above else []
    if sign == "=" and above and below.entries[1].base.kind == "NAME":
        limits += [f"_{{{counter}={start}}}^{{{first}}}" for start in "01"]
    elif sign == "=" and above and above.base.kind == "NAME" and above.text.islower():
        limits += [f"_{{{counter}={above.written()}}}^{{{end}}}" for end in "T∞"]
    for text in limits:
        with suppress(MDPError):
            tree = node._replace(parts=(node.base, *formula_of("I" + text, node.at).scripts))
            yield Repair(tree, f"with {tree.written()} for {node.written()}")


def _neighbours(index: Node, is_of_a_variable: bool) -> Iterator[Node]:
    base, level = split_index(index)
    terms = () if base is None else base.parts if base.kind == "sum" else (base,)
    for moved in (level + 1, level - 1) if is_index(index) else ():
        if moved >= 0 or (base and (level or not is_of_a_variable)):  # S_{t-1} for S_t says little
            number = formula_of(str(moved), index.at)
            yield Node("sum", "", index.at, (*terms, number)) if terms and moved else base or number


def _ratios(node: Node, is_script: bool) -> Iterator[Repair]:
    if node.kind == "frac" and not is_script:
        yield Repair(node._replace(parts=node.parts[::-1]), f"with {node.written()} the other way up")
    if node.kind == "bracket" and re.match(r"\((I⃗?-|1-γP|1-[γλ]+\))", node.spelled()):
        inverse = Node("scripted", "", node.at, (node, *formula_of("I^{-1}", node.at).scripts))
        yield Repair(inverse, f"with the inverse of {node.written()}")


def _clocks(sides: Sequence[Node]) -> Change:
    """A power of γ that counts from the wrong time, or by the wrong counter."""
    limits = (x.script("SUB") for side in sides for x in side.walk() if x.base.text in ("sum", "prod"))
    counters = sorted({"t", *(x.entries[0].written() for x in limits if x and x.separators[:1] == ["="])})
    is_gradient = "nabla" in letters_of(sides)  # most books leave γ^t out of one

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        above = node.script("SUP") if node.base.text in SHARES else None
        if not (above and is_index(above)):
            return
        terms = above.parts if above.kind == "sum" else (above,)
        counted = [x for x in terms if unsigned(x).written() in counters and terms[1:] and not is_gradient]
        absent = [x for x in counters if x not in (unsigned(term).written() for term in terms)]
        exponents = ["+".join(y.written() for y in terms if y is not x) for x in reversed(counted)]
        exponents += [f"{above.written()}-{x}" for x in absent] + absent * (above.base.kind in ("NAME", "NUMBER"))
        for exponent in exponents:
            shifted = node._replace(parts=(node.base, Node("SUP", "", node.at, (formula_of(exponent, node.at),))))
            yield Repair(shifted, f"with {shifted.written()} for {node.written()}")

    return change


def _discounts(node: Node, is_script: bool) -> Iterator[Repair]:
    """A γ too many or too few within a product."""
    for i, factor in enumerate(node.parts if node.kind == "product" and not is_script else ()):
        if factor[:2] == ("NAME", "gamma") and len(node.parts) > 1:
            yield Repair(_with_factors(node, node.parts[:i] + node.parts[i + 1 :]), "with one factor γ less")
            if (rest := node.parts[i + 1 :]) and rest[0].kind == "bracket" and rest[0].parts[0].kind == "sum":
                reward, *later = rest[0].parts[0].parts
                inside = Node(
                    "sum", "", node.at, (reward, *(_with_factors(x, [factor, *unsigned(x).factors]) for x in later))
                )
                tree = _with_factors(node, [*node.parts[:i], enclosed(inside), *rest[1:]])
                yield Repair(tree, f"without a factor γ in {reward.written()}")
        elif letter_of(factor) == "P" and i and "gamma" not in letters_of(node.parts):
            yield Repair(_with_part(node, i, product_of([formula_of("γ", node.at), factor])), "with γ before P")


def _powers(node: Node, is_script: bool) -> Iterator[Repair]:
    """An exponent on one share of a product where both should have it, or on both where one should."""
    factors = node.parts if node.kind == "product" and not is_script else ()
    for i, (share, power) in enumerate(pairwise(map(undotted, factors))):
        if share.text in SHARES and power.base.text in SHARES and power.script("SUP"):
            both = _with_part(power, 0, enclosed(product_of([share, power.base])))
            advice = f"with {both.written()} for {share.written()}{power.written()}"
            yield Repair(product_of([*factors[:i], both, *factors[i + 2 :]]), advice)
    if node.script("SUP") and node.base.kind == "bracket" and _is_a_share(node) and not is_script:
        for share in node.base.parts[0].parts if node.base.parts[0].kind == "product" else ():
            yield Repair(one := _with_part(node, 0, undotted(share)), f"with {one.written()} for {node.written()}")


def _counts(node: Node, is_script: bool) -> Iterator[Repair]:
    """A count of terms that is off by one, as a factor or below a line."""
    for i, part in enumerate(node.parts if node.kind in ("product", "frac", "bracket") and not is_script else ()):
        count = undotted(part)
        if count.kind in ("NAME", "sum") and re.fullmatch(r"[nkN]([-+]1)?", count.spelled()):
            for other in _neighbours(count, False):
                new = enclosed(other) if node.kind == "product" else other
                yield Repair(_with_part(node, i, new), f"with {other.written()} for one {count.written()}")


def _distributed(sides: Sequence[Node]) -> Change:
    """A factor that stands before a whole bracket on one side, and that a term lost when it was multiplied out."""
    products = (x.factors for side in sides for x in side.walk() if x.kind == "product")
    pairs = (pair for factors in products for pair in pairwise(map(undotted, factors)))
    lost = {
        x.spelled(): x
        for x, bracket in pairs
        if bracket.kind == "bracket" and bracket.parts[0].kind == "sum" and letter_of(x) in ("rho", "c", "sigma", "W")
    }

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        for i, term in enumerate(node.parts if node.kind == "sum" and node.parts[1:] and not is_script else ()):
            for factor in (x for text, x in lost.items() if text not in term.spelled()):
                tree = _with_part(node, i, _with_factors(term, [factor, *unsigned(term).factors]))
                yield Repair(tree, f"with a factor {factor.written()} in {unsigned(term).written()}")

    return change


def _constants(sides: Sequence[Node]) -> Change:
    """The gradient of 1, where it was taken to be 1."""
    has_one = [bool(re.search(r"∇(_.⃗?)?\*?1$", side.spelled())) for side in sides]

    def change(node: Node, is_script: bool) -> Iterator[Repair]:
        if has_one == [True, False] and node.kind == "sum" and node.spelled() == sides[1].spelled() and not is_script:
            yield Repair(formula_of("0", node.at), f"with 0 for {node.written()}")

    return change


def _horizons(node: Node, is_script: bool) -> Iterator[Repair]:
    """A 1 - γ below a line, where it was lost."""
    for i, term in enumerate(node.parts if node.kind == "sum" and not is_script else ()):
        is_scaled = "(1-γ)" in term.spelled() or letters_of([term]) & {"nabla", "partial"}  # as books differ on
        if not (is_scaled or _is_a_name(term)):
            tree = _with_factors(term, [formula_of(r"\frac{1}{1-γ}", term.at), *unsigned(term).factors])
            yield Repair(_with_part(node, i, tree), f"with a factor 1/(1-γ) in {unsigned(term).written()}")
    if node.kind == "frac" and not is_script and node.parts[1].spelled() in ("1-γ", "(1-γ)"):
        yield Repair(_with_part(node, 1, formula_of("(1-γ)^2", node.at)), "with (1-γ)^2 for one 1-γ")


def _rests(node: Node, is_script: bool) -> Iterator[Repair]:
    """A share where its complement belongs, or the reverse."""
    if is_script:
        return
    if node.kind == "NAME" and node.text in SHARES:
        yield Repair(
            formula_of(f"(1-{node.spelled()})", node.at), f"with 1 - {node.written()} for one {node.written()}"
        )
    if node.kind == "sum" and re.fullmatch(r"1[-+][γλεα]", text := node.spelled()):
        for other in sorted({text[2], f"1-{text[2]}", f"1/(1-{text[2]})"} - {text}):
            yield Repair(formula_of(other, node.at), f"with {other} for one {text}")
