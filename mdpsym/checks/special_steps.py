"""Steps that stand for other steps: a formula by cases, and a policy's choice of action."""

from collections.abc import Iterator

from mdpsym.algebra.domain import REALS, Interval
from mdpsym.algebra.notation.syntax import Node, Unreadable
from mdpsym.checks.reading.names import whole_name
from mdpsym.checks.reading.scope import Scope
from mdpsym.checks.stipulations import Range, range_in


def cases_of(cases: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
    """Each formula, and the scope in which its condition holds. The conditions must be ranges of one symbol."""
    earlier: list[Range] = []
    for row in cases.parts:
        condition = row.parts[-1]
        is_rest = condition.text.strip() in ("otherwise", "else")
        found = _rest(earlier) if is_rest else range_in(list(condition.entries), condition.separators, scope)
        if len(row.parts) != 2 or not found:
            raise Unreadable("a case is checked only if its condition is the range of one symbol", condition.at)
        if (rest := _rest(earlier)) and rest.name == found.name:
            found = found._replace(interval=found.interval.meet(rest.interval))
        earlier.append(found)
        if not found.within(scope).is_empty:
            found.lay_down(inner := scope.copy(), narrows=True)
            yield row.parts[0], inner


def _rest(earlier: list[Range]) -> Range | None:
    """What is left after cases that climb from below, or descend from above."""
    if len({each.name for each in earlier}) != 1:
        return None
    low, high = min(each.interval.lower for each in earlier), max(each.interval.upper for each in earlier)
    if low.is_finite == high.is_finite:
        return None
    return Range(earlier[0].name, Interval(high, REALS.upper) if high.is_finite else Interval(REALS.lower, low), ())


def names_an_action(left: Node, right: Node, scope: Scope) -> bool:
    """Whether it is π(s) = a or π_*(s) = a, for an action of the model."""
    name = whole_name(left, (), ("π",))
    if not (scope.model and name and name.stem == "π" and name.argument and name.labels in ([], ["*"])):
        return False
    choices = [row.parts[0] for row in right.parts] if right.kind == "cases" else [right]
    actions = [action for choice in choices for action in choice.entries]
    return "|" not in name.argument.separators and all(scope.model.labels["action"].find(x.spelled()) for x in actions)


def as_values(left: Node, action: Node) -> tuple[Node, Node]:
    """π_*(s) = a says that q_*(s, a) = v_*(s), and π(s) = a that π(a|s) = 1."""
    head, bracket = left.factors
    state = bracket.parts[0]
    state = bracket if state.kind == "items" else state

    def applied(letter: str, *arguments: Node) -> Node:
        name = Node("scripted", "", head.at, (head.base._replace(text=letter), *head.scripts))
        inside = Node("items", "", state.at, arguments) if len(arguments) > 1 else arguments[0]
        return left._replace(parts=(name, bracket._replace(parts=(inside,))))

    if head.scripts:
        return applied("q", state, Node("COMMA", ",", action.at), action), applied("v", state)
    return applied("pi", action, Node("MID", "|", action.at), state), Node("NUMBER", "1", action.at)
