"""Costs, average rewards, matrices over pairs, hypotheses and further gradients. Each right form is a book's."""

import pytest
from written_cases import copies

import mdpsym as ms

ONWARD = r"\gamma \sum_{s'} p(s'|s,a)"
LOSS = r"$$L(w) = \frac12 (r + \gamma V_w(s') - V_w(s))^2$$" + "\n\n"
SURROGATE = r"$$L_\pi(\tilde\pi) = \eta(\pi) + \sum_s \rho_\pi(s) \sum_a \tilde\pi(a|s) A_\pi(s,a)$$" + "\n\n"
OLD = r"\pi_{\theta_{old}}"


@pytest.mark.parametrize(
    ("notes", "taken"),
    [
        # Bertsekas, Dynamic Programming and Optimal Control
        (rf"V^*(s) = \min_a [c(s,a) ⟦+¦-⟧ {ONWARD} V^*(⟦s'¦s⟧)]", "c gives the costs"),
        (r"J^*(x) = \min_u [g(x,u) + ⟦\gamma¦\gamma^2⟧ \sum_{x'} p(x'|x,u) J^*(x')]", "g gives the costs"),
        # Sutton and Barto, sections 10.3 and 13.6
        (r"v_\pi(s) = \sum_a \pi(a|s) \sum_{r,s'} p(s',r|s,a) [r ⟦-¦+⟧ r(\pi) + v_\pi(⟦s'¦s⟧)]", "differential"),
        (r"q_*(s,a) = \sum_{r,s'} p(s',r|s,a) [r - \max_\pi r(\pi) ⟦+¦-⟧ \max_{a'} q_*(s',a')]", "differential"),
        (r"\nabla r(\pi) = \sum_s ⟦\mu(s)¦⟧ \sum_a q_\pi(s,a) \nabla \pi(a|s,\theta)", "differential"),
        (r"Q^\pi(s,a) = r(s,a) ⟦-¦+⟧ \bar r + \sum_{s'} p(s'|s,a) V^\pi(s')", "average reward"),
        # Agarwal, Jiang, Kakade and Sun, Reinforcement Learning: Theory and Algorithms
        (r"Q^\pi = r + ⟦\gamma¦\gamma^2⟧ P V^\pi", ""),
        (r"Q^\pi = (I ⟦-¦+⟧ \gamma P^\pi)^{-1} r", ""),
        (r"Q^\pi - Q^{\pi'} = \gamma (I - \gamma P^{\pi'})^{-1} (P^\pi ⟦-¦+⟧ P^{\pi'}) Q^\pi", ""),
        (r"V^\pi = (I ⟦-¦+⟧ \gamma T^\pi)^{-1} R^\pi", "T is the transition matrix"),
        # Puterman, section 6.2
        (r"\|B^\pi(X) - B^\pi(Y)\|_\infty ⟦\le¦\ge⟧ \gamma \|X - Y\|_\infty", ""),
        (r"\|T(v) - T(w)\|_\infty \le ⟦\gamma¦\gamma^2⟧ \|v - w\|_\infty", ""),
        (r"If $u \le v$, then $$T u ⟦\le¦\ge⟧ T v$$", "u ≤ v"),
        (rf"Suppose $V_1(s) \ge V_2(s)$. Then $${ONWARD} V_1(s') ⟦\ge¦\le⟧ {ONWARD} V_2(s')$$", "V_2(s) ≤ V_1(s)"),
        (r"Given $V^* \le V$, we have $$V - \|V - BV\| ⟦\ge¦\le⟧ V^* - \|V - BV\|$$", "V^* ≤ V"),
        # The semi-gradient of TD(0), the log-derivative trick, and a baseline
        (LOSS + r"$$\nabla_w L(w) = ⟦-¦⟧(r + \gamma V_w(s') - V_w(s)) \nabla_w V_w(s)$$", "held fixed"),
        (r"\nabla_x f(x) = f(x) \nabla_x ⟦\log¦⟧ f(x)", ""),
        (r"E[\nabla \log \pi \cdot Q] = E[\nabla ⟦\log¦⟧ \pi \cdot (Q - b)]", ""),
        (
            r"$$\overline{VE}(w) = \sum_s \mu(s) [v_\pi(s) - \hat v(s,w)]^2$$" + "\n\n"
            r"$$\nabla \overline{VE}(w) = ⟦-¦⟧2 \sum_s \mu(s) [v_\pi(s) - \hat v(s,w)] \nabla \hat v(s,w)$$",
            "",
        ),
        # Silver and others, Deterministic Policy Gradient Algorithms
        (
            r"\nabla_\theta J(\theta) = \sum_s ⟦\rho^\mu(s)¦⟧ \nabla_\theta \mu_\theta(s)"
            r" \nabla_a Q^\mu(s,a)|_{a=\mu_\theta(s)}",
            "linear in the action",
        ),
        # Schulman and others, Trust Region Policy Optimization
        (
            SURROGATE + r"$$\nabla_\theta L_{\pi_{\theta_0}}(\pi_\theta)|_{\theta=\theta_0}"
            r" = \nabla_\theta \eta(\pi_\theta)|_{\theta=\theta_0}$$",
            "",
        ),
        (
            rf"\nabla_\theta E_{{a \sim {OLD}}}[\frac{{\pi_\theta(a|s)}}{{{OLD}(a|s)}} Q(s,a)]"
            rf"|_{{\theta=\theta_{{old}}}} = E_{{a \sim {OLD}}}[\nabla_\theta ⟦\log¦⟧ {OLD}(a|s) Q(s,a)]",
            "",
        ),
    ],
)
def test_a_books_formula_is_tested_and_each_slip_in_it_is_refuted(steps, notes, taken):
    right, wrong = copies(notes)
    step = steps(right)[-1]
    assert step.status == "tested"
    assert taken in str(step)
    assert [copy for copy in wrong if steps(copy)[-1].status != "wrong"] == []


def test_a_counterexample_meets_the_hypothesis(steps):
    step = steps(r"If $u \le v$, then $$P_\pi u \ge P_\pi v$$")[-1]
    assert step.status == "wrong"
    assert step.counterexample.before < step.counterexample.after


@pytest.mark.parametrize(
    "notes",
    [
        r"Here $u \le v$. We show $$u \le v$$",
        r"We show that $v_\pi \le v_{\pi'}$. $$P_\pi v_\pi \le P_\pi v_{\pi'}$$",
        r"If $u \le w$, then $$T u \le T v$$",
    ],
)
def test_a_bound_is_not_tested_by_itself_or_by_what_is_to_be_shown(steps, notes):
    assert steps(notes)[-1].status in ("undecided", "assumption")


@pytest.mark.parametrize(
    "false",
    [
        r"\nabla_\theta J(\theta)|_{\theta=\theta_0} = \nabla_\theta J(\theta)|_{\theta=\theta_1}",
        r"\nabla_a Q^\mu(s,a)|_{a=\mu(s)} = \nabla_a Q^\mu(s,a)|_{a=\pi(s)}",
        r"\nabla_\theta J(\theta) = E_{s \sim \rho^\mu}[\nabla_\theta \mu(s) \nabla_a Q^\mu(s,a)|_{a=\mu(s')}]",
        r"\nabla_w V_w(s') = 0",
        r"\overline{VE} - \widehat{VE} = 0",
        r"Q^* = r + \gamma P^\pi Q^*",
        r"V^*(s) = \max_a [c(s,a) + \gamma \sum_{s'} p(s'|s,a) V^*(s')]",
    ],
)
def test_what_is_false_in_these_subjects_does_not_pass(false):
    assert not ms.check_derivation(false).passes


# Zhao, Mathematical Foundations of Reinforcement Learning, Lemma 9.2
TOTAL = r"\Pr_\pi(s'|s) \doteq \sum_{k=0}^\infty \gamma^k [P_\pi^k]_{ss'}"


def test_a_probability_that_the_text_defines_keeps_that_meaning(steps):
    later = [
        r"\sum_{s'} \Pr_\pi(s'|s) = \frac{1}{1-\gamma}",
        r"\Pr_\pi(s'|s) = [(I + \gamma P_\pi)^{-1}]_{ss'}",
        r"\Pr_\pi(s'|s) = [(I - \gamma P_\pi)^{-1}]_{ss'}",
        r"v_\pi(s) = r_\pi(s) + \gamma \sum_{s'} P_\pi(s'|s) v_\pi(s')",
    ]
    found = steps("\n\n".join(f"$${x}$$" for x in [TOTAL, *later]))
    assert [x.status for x in found] == ["definition", "tested", "wrong", "tested", "tested"]


def test_a_slip_in_the_formula_for_a_probability_is_refuted_once_and_proves_nothing(steps):
    found = steps(
        r"$$P_\pi(s'|s) = \gamma \sum_a \pi(a|s) p(s'|s,a)$$" + "\n\n"
        r"$$v_\pi(s) = r_\pi(s) + \sum_{s'} P_\pi(s'|s) v_\pi(s')$$"
    )
    assert [x.status for x in found] == ["wrong", "undecided"]


@pytest.mark.parametrize(
    "notes",
    [
        r"E[q_t(⟦s_{t+1}¦s_t⟧, A)] = \sum_a \pi_t(a|s_{t+1}) q_t(s_{t+1},a)",
        r"E[q(s', A)] = \sum_a ⟦\pi(a|s')¦⟧ q(s',a)",
        r"q_\pi(s,a) = E[R + \gamma q_\pi(S', ⟦A'¦A⟧) | s, a]",
        r"v_*(s) = \max (R_s^a + \gamma \sum_{s'} P_{ss'}^a v_*(⟦s'¦s⟧))",
    ],
)
def test_an_action_that_no_sign_names_is_found_from_its_place(steps, notes):
    right, (wrong,) = copies(notes)
    assert steps(right)[-1].status == "tested"
    assert steps(wrong)[-1].status == "wrong"


def test_an_equation_of_matrices_may_be_solved_for_its_unknown(steps):
    chain = r"\begin{bmatrix} 0.5 & 0.5 \\ 0.2 & 0.8 \end{bmatrix}"
    assert steps(rf"[x, 1-x] {chain} = [x, 1-x]")[0].status == "undecided"
    assert steps(rf"[0.5, 0.5] {chain} = [0.5, 0.5]")[0].status == "wrong"


def test_a_number_added_to_a_policys_value_is_no_update(steps):
    assert steps(r"v_\pi(s_2) = 1 + v_\pi(s_2)")[0].status == "undecided"
    assert steps(r"N(s) = N(s) + 1")[0].status == "update"


@pytest.mark.parametrize(
    "notes",
    [
        r"0. 5 \cdot 1 + 0. 5 \cdot (- 1) = ⟦0¦0. 5⟧",
        r"1 0 0 \times 0. 0 2 5 = ⟦2. 5¦2 5⟧",
        r"\int \nabla ⟦logp¦p⟧(x|\theta) p(x|\theta) dx = \int \nabla p(x|\theta) dx",
    ],
)
def test_spaces_count_as_they_print(steps, notes):
    right, (wrong,) = copies(notes)
    assert steps(right)[-1].status in ("proved", "tested")
    assert steps(wrong)[-1].status == "wrong"


@pytest.mark.parametrize(
    "notes",
    [
        r"$$c_t = \frac{0.6}{0.2} = 3$$" + "\n\n" + r"$$c_t = \frac{0.2}{0.6} = \frac13$$",
        r"Since $v_{\pi_k}^{(0)} = v_{\pi_{k-1}}$, we have"
        r" $$r_{\pi_k} + \gamma P_{\pi_k} v_{\pi_k}^{(0)} = r_{\pi_k} + \gamma P_{\pi_k} v_{\pi_{k-1}}$$",
        r"$$\bar v_\pi^0 = d_0^T v_\pi$$" + "\n\n"
        r"$$\nabla_\theta \bar v_\pi^0 = \sum_s \rho_\pi(s) \sum_a \nabla_\theta \pi(a|s,\theta) q_\pi(s,a)$$",
    ],
)
def test_what_the_text_has_said_of_a_name_spares_a_step(steps, notes):
    assert "wrong" not in [step.status for step in steps(notes)]


def test_a_bound_on_a_greedy_policy_does_not_pass_by_taking_it_to_be_optimal(steps):
    # Singh and Yee, An Upper Bound on the Loss from Approximate Optimal-Value Functions
    right, (wrong,) = copies(
        r"Let $\pi_k$ be greedy for $v_k$. Then $$\|v^* - v_{\pi_k}\|_\infty"
        r" \le \frac{2\gamma}{1⟦-¦+⟧\gamma} \|v^* - v_k\|_\infty$$"
    )
    assert steps(right)[-1].status == "tested"
    assert steps(wrong)[-1].status != "tested"


@pytest.mark.parametrize(
    ("sweep", "status"),
    [
        (r"v_{k+1}(s) = \max_a (r(s,a) + \gamma \int_S v_k(s) p(ds'|s,a))", "wrong"),
        (r"Q_{k+1}(s,a) = r(s,a) + \gamma \max_{a'} \sum_{s'} P(s'|s,a) Q_k(s',a')", "undecided"),
        (r"v_{k+1} = r_{\pi+1} + \gamma P_{\pi+1} v_k", "undecided"),
        (r"v_{k+1}(s) = (1-\alpha) v_k(s) + \alpha E[r + \gamma v_k(s')|s]", "update"),
    ],
)
def test_a_sweep_that_fails_is_no_update_unless_it_has_a_step_size(steps, sweep, status):
    assert steps(sweep)[0].status == status


def test_a_series_in_another_books_numbering_is_spared_and_a_slip_in_one_term_is_not(steps):
    usage = r"$$G_t = R_{t+1} + \gamma G_{t+1}$$" + "\n\n" + r"$$v(s) = E[R_{t+1} + \gamma v(S_{t+1}) | S_t = s]$$"
    series = r"$$v_\pi(s) = E[R_t + \gamma R_{t+1} + \gamma^2 R_{t+2} + \cdots | S_t = s]$$"
    backup = r"$$v_\pi(s) = E[R_t + \gamma v_\pi(S_{t+1}) | S_t = s]$$"
    assert steps(f"{usage}\n\n{series}")[-1].status == "undecided"
    assert steps(f"{usage}\n\n{backup}")[-1].status == "wrong"


def test_two_values_that_a_sentence_equates_may_have_accents(steps):
    assert steps(r"Since $v_\pi = \tilde v^*$, $$T^\pi \tilde v^* = T^\pi v_\pi$$")[-1].status == "undecided"


def test_a_probability_with_other_arguments_than_its_formula_is_undecided(steps):
    markov = r"$$P^\pi(S_{t+1} \in B | S_0, A_0, \dots, S_t, A_t) = p(B | S_t, A_t)$$"
    assert "wrong" not in [step.status for step in steps(f"{markov}\n\n{markov}")]


@pytest.mark.parametrize(
    ("before", "status"),
    [
        ("Take $\\gamma = 0.9$.\n\nNow take $\\gamma = 0.5$.\n\n# Detours", "undecided"),
        ("Take $\\gamma = 0.9$.\n\n# Detours\n\nNow take $\\gamma = 0.5$.", "wrong"),
        ("Take $\\gamma = 0.5$.\n\n# Detours", "wrong"),
    ],
)
def test_the_last_of_several_discounts_refutes_only_in_its_own_section(steps, before, status):
    assert steps(before + "\n\n" + r"$$1 / (1 - \gamma) = 10$$")[-1].status == status


def test_a_gradient_that_is_0_for_a_deterministic_policy_shows_nothing(steps):
    false = r"\nabla_\theta J(\theta) = E_{\pi_\theta}[\nabla_\theta \pi_\theta(a|s) Q_w(s, \pi(s))]"
    assert steps(false)[0].status == "undecided"


def test_a_row_goes_on_from_the_chain_above_and_not_from_a_note_beside_it(steps):
    right, (wrong,) = copies(
        r"\begin{aligned} q_\pi(s,a) &= E[R_{t+1} + \gamma v_\pi(S_{t+1}) | s, a] \quad p(s'|s,a) \text{ is known} \\"
        r" &= r(s,a) ⟦+¦-⟧ \gamma \sum_{s'} p(s'|s,a) v_\pi(s') \end{aligned}"
    )
    assert [x.status for x in steps(right)][:2] == ["tested", "tested"]
    assert [x.status for x in steps(wrong)][:2] == ["tested", "wrong"]
