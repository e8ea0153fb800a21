"""The policies that a step names, and what it may take them to be."""

from __future__ import annotations

from flint import fmpq

from mdpsym.derivations.general.mdps.arithmetic import ZERO, Undefined, hashable, whole
from mdpsym.derivations.general.mdps.paths import Formula, Point
from mdpsym.derivations.general.mdps.random_mdps import SmallPolicy
from mdpsym.derivations.general.names.notation import Name, is_parameter, name_of, variable_of
from mdpsym.derivations.general.names.readings import Option
from mdpsym.derivations.general.names.terms import Term, tabulated
from mdpsym.derivations.general.names.translation import Names, Translation
from mdpsym.derivations.kinds import letter_of, letters_of
from mdpsym.derivations.letters import ON_A_PATH, REWARDS, STATE_VALUES, TIMES, VALUE_FUNCTIONS, VALUES
from mdpsym.derivations.syntax.parser import Node, Unreadable
from mdpsym.derivations.syntax.templates import formula_of
from mdpsym.derivations.syntax.vocabulary import BOLD_MARK

PI = Node("NAME", "pi", 0)
BEST = Node("scripted", "", 0, (PI, Node("SUB", "", 0, (Node("TEXT", "*", 0),))))
_IMPROVED = ("π'", "π' D", "π new", "π̃", "π̄")
_MOST_IMPROVEMENTS = 12


def policy_in(translation: Translation, name: Name) -> Formula | None:
    """The policy in the labels of a name such as P_π, p_θ or E_*."""
    if label := name.policy or name.parameter:
        return policy_of(translation, label)
    return policy_of(translation, BEST) if "*" in name.tags else None


def behaviour_in(translation: Translation, law: Node) -> Formula | None:
    is_own = law.spelled() == translation.outline.behaviour
    return policy_of(translation, Node("NAME", "b", law.at)) if is_own else None


def optimal(point: Point) -> SmallPolicy:
    return point.draw.mdp.optimal


def implied_policy(translation: Translation) -> Formula:
    """The one that an expectation or a probability follows if it names none."""
    named = translation.outline.policies
    others = (Option(node, f"the actions follow {text}") for text, node in named.items() if text != "π")
    return policy_of(translation, translation.choose("the implied policy", Option(PI), *others))


def policy_of(translation: Translation, label: Node, parameter: Node | None = None, picks: bool = False) -> Formula:
    """`label` is a policy or its parameter. If it `picks` an action, as π(s) does, it is deterministic."""
    name = name_of(label, None, translation.names.counters)
    parameter = label if is_parameter(label) else parameter or name.parameter
    moves_with = parameter.spelled().replace(BOLD_MARK, "") if parameter else _usual_parameter(translation)
    letter = {"pi": "π", "mu": "μ", "beta": "β"}.get(name.letter, "π" if is_parameter(label) else name.letter)
    tags = [tag for tag in name.tags if tag != "∞"]
    if parameter and not is_parameter(label):
        own = name_of(parameter)
        name.mark, tags = name.mark + own.mark, [*tags, *own.tags, *(index.spelled() for index in own.indices)]
    elif parameter:
        tags, name.indices = [*tags, *(index.spelled() for index in name.indices)], []
    key = " ".join([letter + name.mark, *tags])
    is_a_copy = parameter and _is_a_copy(translation, key)
    is_the_one = is_a_copy or (translation.outline.is_at_one_policy and parameter)
    key = "π" if is_the_one or (key == "μ" and translation.outline.has_action_gradient) else key
    others = [x for text, x in translation.outline.policies.items() if text not in ("π", "π_*", "b")]
    is_stand_in = key == "b" and translation.names.is_in_definition and "b" not in translation.outline.letters
    if is_stand_in and len(others) == 1:  # the usual ρ_t has the text's other policy below
        return policy_of(translation, others[0])
    translation.uses("mdp", "values")
    if parameter and not is_a_copy:
        translation.reads_as(f"the policy {key}", parameter.base.spelled().replace(BOLD_MARK, ""))
    if key in translation.names.policies and not name.indices:
        return translation.names.policies[key]
    known_as = "π_*" if "*" in tags else "π" if key == "π" and not name.indices else label.spelled()
    translation.outline.policies.setdefault(known_as, label)
    if "*" in tags:
        if name.indices:
            raise Unreadable(f"{name.written} may be the best for a time limit, or for one player", name.at)
        return optimal
    if key == "π" and not name.indices and (softmax := _defined_softmax(translation)):
        return softmax
    name.indices = [] if name.indices and _is_stationary(translation, name) else name.indices
    chosen = _numbered(translation, key, name) if name.indices else _chosen(translation, key, picks)
    shown = label.spelled() if name.indices else key.replace(" ", "_")
    translation.usage.policies[shown] = chosen
    if not (parameter or key == "π"):
        return chosen
    translation.usage.parameters[shown] = moves_with
    return lambda point: chosen(point).perturbed(point.draw.number) if point.wrt in ("", moves_with) else chosen(point)


def _is_a_copy(translation: Translation, key: str) -> bool:
    """Whether θ̄ only marks where no gradient is taken."""
    copy = Option(True, "the parameters with a bar equal those without", is_excuse=True, explains=("policy",))
    return key == "π̄" and translation.choose("what a bar means", Option(False), copy)


def _defined_softmax(translation: Translation) -> Formula | None:
    """The text's own formula for π, in a step that has what it is made of and has no values."""
    definition, letters = translation.outline.softmax or translation.context.softmax, translation.outline.letters
    if not (definition and definition.formula) or translation.names.is_in_definition or letters & (VALUES | REWARDS):
        return None
    preferences = letters_of([definition.formula]) - ON_A_PATH - {"sum", "exp", "e", "theta", "b", "⊤", "T"}
    as_defined = Option(True, "π is the softmax that the text writes out")
    if preferences.isdisjoint(letters) or not translation.choose("the softmax", Option(False), as_defined):
        return None
    name, free = definition.name, set(translation.usage.free)
    slots = {x.role: x for clause in (*name.arguments, *name.given) if (x := variable_of(clause.entries[0]))}
    with translation.inner_names():
        translation.names = Names({}, is_in_definition=True)
        assigns = [translation.bind(slots[role]) for role in ("state", "action") if role in slots]
        chance = translation.number(definition.formula)
    if len(assigns) < 2 or translation.usage.free.keys() - free:
        raise Unreadable(f"the definition of {name.written} is not of one state and one action", name.at)

    def softmax(point: Point) -> SmallPolicy:
        if (key := ("softmax", point.wrt)) not in point.draw.memo:
            point.draw.memo[key] = SmallPolicy(point.draw.mdp, tabulated(chance, assigns, point.copy()))
        return point.draw.memo[key]

    return softmax


def _usual_parameter(translation: Translation) -> str:
    letters = translation.outline.letters
    return "w" if {"w", "tau"} <= letters and "theta" not in letters else "θ"


def _chosen(translation: Translation, key: str, picks: bool) -> Formula:
    has_epsilon = "epsilon" in translation.outline.letters and not translation.outline.has_tolerance
    # A bound is written of an optimal policy only to show that it is one. No text makes a behaviour policy optimal.
    outline = translation.outline
    may_be_optimal = not outline.is_bound or outline.has_optimum
    may_be_optimal &= not outline.has_gradient  # which would be 0
    is_said = translation.context.prose.says("greedy") or key[2:3] in VALUE_FUNCTIONS
    guided = Option(True, f"{key.replace(' ', '_')} is greedy for the estimate", is_excuse=not is_said)
    translation.outline.picking.update([key] * picks)
    is_the_greedy_one = outline.has_optimum and (len(outline.policies.keys() - {"π_*"}) == 1 or "π̂" in outline.policies)
    is_the_greedy_one &= translation.context.prose.says("greedy")
    best = Option("optimal", "the policy is optimal", True, True, explains=("direction",) * is_the_greedy_one)
    is_at_rest = "max" in outline.letters and translation.context.prose.follows_improvement  # as v_π = max q_π is
    may_be_optimal &= is_the_greedy_one or is_at_rest or translation.context.prose.mentions("converged")
    kind = translation.choose(
        "the policies",
        Option("random"),
        translation.cued("deterministic", "the policy is deterministic", "deterministic"),
        best if may_be_optimal else None,
        Option("soft", "π is ε-soft" + " and π′ is ε-greedy" * (len(outline.policies) > 1)) if has_epsilon else None,
        Option("greedy", "π is ε-greedy", is_excuse=True, is_hypothesis=True) if has_epsilon else None,
    )
    if _may_be_guided(translation, key) and translation.choose(f"whether {key} is greedy", Option(False), guided):
        return _guided(translation, key)
    share = translation.number(Node("NAME", "epsilon", 0)) if kind in ("soft", "greedy") else lambda _: ZERO

    def epsilon(point: Point) -> fmpq:
        if not (isinstance(value := share(point), fmpq) and 0 <= value <= 1):  # the text's ε is something else
            raise Undefined
        return value

    picking = translation.outline.picking

    def random(point: Point, name: str) -> SmallPolicy:
        is_deterministic = kind in ("deterministic", "greedy") or point.draw.mdp.family.has_certain_policies
        is_deterministic = is_deterministic or (name in picking and kind != "soft")
        return point.draw.mdp.policy(name, is_deterministic, epsilon(point))

    if kind == "optimal" and not (key in ("b", "μ") and len(outline.policies) > 1):
        return optimal
    if key in _IMPROVED and (kind == "soft" or _is_improved(translation, key)):
        before = "π old" if key == "π new" and "π_old" in translation.outline.policies else "π"
        return lambda point: _greedy(random(point, before), epsilon(point))
    return lambda point: random(point, key)


def _guided(translation: Translation, key: str) -> Formula:
    assert translation.outline.estimate
    with translation.inner_names() as names:
        names.policies |= {"π": optimal, key: optimal}  # no policy is guided by its own values
        return _greedy_for(translation.term(translation.outline.estimate), translation.outline.estimate)


def _greedy_for(values: Term, name: Node) -> Formula:
    if values.kind not in ("vector", "table"):
        raise Unreadable(f"no policy is greedy for a {values.kind}", name.at)

    def greedy(point: Point) -> SmallPolicy:
        mdp, memo, table = point.draw.mdp, point.draw.memo, values.at(point)
        if (key := ("greedy for", table.shape, *map(hashable, table.flat))) not in memo:
            memo[key] = mdp.greedy(table if values.kind == "table" else mdp.backed_up(table))
        return memo[key]

    return greedy


def _guiding_iterate(translation: Translation, policy: Name) -> Node | None:
    """Return the V_k or Q_k that the π_{k+1} of value iteration is greedy for."""
    outline, letters = translation.outline, translation.outline.letters & VALUE_FUNCTIONS
    if not outline.iterates or outline.has_gradient or translation.names.is_in_definition:
        return None
    letter = min(sorted(letters), key=str.lower)  # a set would settle a tie of V and v by their hashes
    is_said = translation.context.improves_policies or translation.context.prose.says("greedy")
    lags: list[Option[int | None]] = [
        Option(None),
        Option(1, f"π_{{k+1}} is greedy for {letter}_k", is_excuse=not is_said),
        Option(0, f"π_k is greedy for {letter}_k", is_excuse=True, explains=("index",)),
    ]
    lag = translation.choose("what π_k is greedy for", *lags)
    return None if lag is None else formula_of(f"{letter}_{{{policy.indices[0].written()}-{lag}}}", policy.at)


def _may_be_guided(translation: Translation, key: str) -> bool:
    """As in the bound on what is lost by acting on values that are slightly wrong."""
    outline = translation.outline
    is_said = outline.has_optimum and translation.context.prose.says("greedy")  # as in T_* v = T_π v
    is_named = key == "π̂" or key[2:3] in VALUE_FUNCTIONS  # as π_V is
    return bool(outline.estimate) and (is_named or (key == "π" and (outline.is_bound or is_said)))


def _is_improved(translation: Translation, key: str, is_said: bool = False) -> bool:
    if translation.outline.has_gradient:  # which would be 0
        return False
    is_said |= translation.context.improves_policies or translation.context.prose.says("greedy")
    is_said |= translation.context.prose.speaks_of_improvement and translation.outline.relation != "="
    note = f"{key.replace(' ', '_')} is greedy for the policy before it"
    return translation.choose(f"whether {key} improves", Option(False), Option(True, note, is_excuse=not is_said))


def _greedy(policy: SmallPolicy, epsilon: object = ZERO) -> SmallPolicy:
    if (key := ("greedy", hashable(epsilon))) not in policy.memo:
        policy.memo[key] = policy.mdp.greedy(policy.q, epsilon)
    return policy.memo[key]


def _is_stationary(translation: Translation, name: Name) -> bool:
    """Whether the π_h beside V_h^π is read as π. What holds of every policy holds of such a one."""
    outline, same = translation.outline, Option(True, "π is the same at every time", is_narrower=True)
    is_a_part = letter_of(name.indices[0]) in TIMES and outline.iterates and "π" in outline.policies
    return bool(is_a_part) and translation.choose("whether π changes", Option(False), same)


def _numbered(translation: Translation, key: str, name: Name) -> Formula:
    """π_k: any policies, or those of value iteration or policy iteration."""
    index = translation.number(name.indices[0])
    if letter_of(name.indices[0]) in TIMES and (translation.outline.times or translation.outline.iterates):
        translation.doubt(f"{name.written} may change with time")
    if letters_of(name.indices) - TIMES and (iterate := _guiding_iterate(translation, name)):
        with translation.inner_names() as names:
            names.is_in_definition = True  # so that an iterate which follows π_k does not lead back here
            return _greedy_for(translation.term(iterate), iterate)
    is_counted = bool(letters_of(name.indices) or VALUES & translation.outline.letters)  # π_1 and π_2 are any two
    if not _is_improved(translation, f"{key} k+1", is_counted):
        return lambda point: point.draw.mdp.policy(f"{key} {index(point)}")
    if STATE_VALUES & translation.outline.letters:
        translation.doubt(f"the text does not say what {name.written} is greedy for")

    # Small MDPs are solved in a step or two, so the earliest policy of the step is a random one.
    outline = translation.outline
    (counter, *others), levels = zip(*outline.policy_indices or [(None, 0)], strict=True)
    is_relative = counter and all(x and x.spelled() == counter.spelled() for x in others)
    is_relative = is_relative and (len(set(levels)) > 1 or outline.relation == "=" or bool(outline.iterates))
    now = translation.number(counter) if is_relative and counter.spelled() in translation.usage.counters else None
    earliest = min(levels) if now or not (counter or any(others)) else 0

    def iterated(point: Point) -> SmallPolicy:
        policy = point.draw.mdp.policy(key)
        if not 0 <= (count := whole(index(point) - (now(point) if now else 0) - earliest)) <= _MOST_IMPROVEMENTS:
            raise Undefined
        for _ in range(count):
            policy = _greedy(policy)
        return policy

    return iterated
