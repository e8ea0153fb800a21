"""The terms of a sum, regrouped where a sign such as Σ or max reaches past a + or a -."""

from collections.abc import Container, Sequence

from mdpsym.derivations.syntax.parser import Node


def terms_of(node: Node, reaching: Container[str] = ("max", "min")) -> list[Node]:
    """The operators in `reaching` go as far as their variable does, as in max_a r(a) + γ f(a)."""
    return _with_dots_apart(_extended(_with_signed_summands(node.parts), reaching))


def unsigned(term: Node) -> Node:
    return term.parts[0] if term.kind == "negative" else term


def undotted(factor: Node) -> Node:
    """The factor without the · or × before it."""
    return factor.parts[0] if factor.kind == "times" else factor


def without_bases(parts: Sequence[Node]) -> list[Node]:
    """Leave out each part that another has with scripts, since the a of a′ is no a."""
    bases = {id(x.base) for x in parts if x.scripts}
    return [x for x in parts if id(x) not in bases]


def product_of(factors: Sequence[Node]) -> Node:
    return Node("product", "", factors[0].at, tuple(factors))


def enclosed(node: Node) -> Node:
    return Node("bracket", "()", node.at, (node,))


def renamed(name: Node, letter: str) -> Node:
    """Return the name with another letter, and the same scripts."""
    base = name.base._replace(text=letter)
    return name._replace(parts=(base, *name.scripts)) if name.scripts else base


def with_factors(term: Node, factors: Sequence[Node]) -> Node:
    return term._replace(parts=(product_of(factors),)) if term.kind == "negative" else product_of(factors)


def _with_signed_summands(terms: Sequence[Node]) -> list[Node]:
    """In Σ -γ^k, the minus begins the summand and no new term."""
    joined: list[Node] = []
    for term in terms:
        before = unsigned(joined[-1]).factors if joined and term.kind == "negative" else ()
        if before and before[-1].base[:2] in (("OPERATOR", "sum"), ("OPERATOR", "max"), ("OPERATOR", "min")):
            joined[-1] = with_factors(joined[-1], (*before, term))
        else:
            joined.append(term)
    return joined


def _with_dots_apart(terms: list[Node]) -> list[Node]:
    """1 + γ + γ² ⋯ as 1 + γ + γ² + ⋯."""

    def apart(term: Node) -> list[Node]:
        *factors, last = unsigned(term).factors
        if last.kind != "DOTS" or not factors or (factors[-1].kind == "NUMBER" and "." in factors[-1].text):
            return [term]
        return [with_factors(term, factors), term._replace(parts=(last,)) if term.kind == "negative" else last]

    return [terms[0], *(x for term in terms[1:] for x in apart(term))] if terms[1:] else apart(terms[0])


def _extended(terms: list[Node], reaching: Container[str]) -> list[Node]:
    for i, term in enumerate(terms[:-1]):
        factors = unsigned(term).factors
        for j, factor in enumerate(factors[:-1]):
            variables = _bound_by(factor) if factor.base.kind == "OPERATOR" and factor.base.text in reaching else set()
            is_whole = factor.base.text.startswith("arg")  # nothing is added to an action
            rebinds = (
                k for k, x in enumerate(terms) if k > i and any(variables & _bound_by(y) for y in unsigned(x).factors)
            )
            later = range(i + 1, (len(terms) if is_whole else next(rebinds, len(terms))) if variables else 0)
            if reach := [k for k in later if is_whole or variables & free_names(terms[k])]:
                body = Node("sum", "", factor.at, (product_of(factors[j + 1 :]), *terms[i + 1 : reach[-1] + 1]))
                longer = with_factors(term, (*factors[: j + 1], body))
                return [*terms[:i], longer, *_extended(terms[reach[-1] + 1 :], reaching)]
    return terms


def _bound_by(sign: Node) -> set[str]:
    """The variables under Σ, max or E: those that stand first, or after a comma."""
    below = sign.script("SUB")
    if not below or not (sign.base.kind == "OPERATOR" or sign.base.text == "E"):
        return set()
    firsts = (x for x, before in zip(below.entries, [",", *below.separators], strict=True) if before == ",")
    return {y.spelled() for x in firsts for y in (x.parts[0] if x.kind == "bracket" else x).entries}


def has_zero_put_in(sides: Sequence[Node]) -> bool:
    """Whether a 0 stands in the place of a name, as in 0 + γV or 0^k, so that they are about a special case."""
    wholes = (x for side in sides for x in side.walk() if x.kind in ("sum", "product", "scripted"))
    return any(undotted(part)[:2] == ("NUMBER", "0") for whole in wholes for part in whole.parts)


def idle_signs(node: Node) -> int:
    """Return how many of the variables that its sums and maxima run over stand nowhere after them."""
    parts, count = list(node.walk()), 0
    for i, sign in enumerate(parts):
        if sign.base.text not in ("sum", "max", "min", "argmax", "E"):
            continue
        policies = ("π", "μ", "b", "θ") if sign.base.text == "E" else ("π",)  # which act without being written
        if bound := {x for x in _bound_by(sign) if not x.startswith(policies)}:
            later = parts[i + sum(1 for _ in sign.walk()) :]
            count += len(bound - {x.spelled() for x in without_bases(later) if x.base.kind == "NAME"})
    return count


def free_names(node: Node) -> set[str]:
    if node.base.kind == "NAME":
        return {node.spelled()}.union(*map(free_names, node.scripts))
    names: set[str] = set()
    for part in reversed(node.parts):
        names = (names | free_names(part)) - _bound_by(undotted(part))
    return names
