"""What each command and character of a formula is."""


def _table(rows: dict[tuple[str, str], str]) -> dict[str, tuple[str, str]]:
    return {spelling: token for token, spellings in rows.items() for spelling in spellings.split()}


def _commands(names: str) -> frozenset[str]:
    return frozenset("\\" + name for name in names.split())


# Each spelling's kind of token, and its text.
TOKENS = _table(
    {
        ("SIGN", "+"): "+",
        ("SIGN", "-"): "- − –",
        ("TIMES", "*"): r"* × · ⋅ ∗ \circ \bullet \centerdot \cdot \times \ast \star \cdotp",
        ("OVER", "/"): r"/ ÷ \div",
        ("RELATION", "="): r"= \equiv ≡",
        ("RELATION", ":="): r"\doteq \coloneqq \coloneq \triangleq \defeq \eqdef \deq \Coloneqq ≐ ≔ ≜ ≝",
        ("RELATION", "≈"): r"≈ ≃ \approx \simeq \approxeq \cong \thickapprox",
        ("RELATION", "<"): r"< \lt \<",
        ("RELATION", ">"): r"> \gt",
        ("RELATION", "≤"): r"≤ ⩽ \le \leq \leqslant \leqq",
        ("RELATION", "≥"): r"≥ ⩾ \ge \geq \geqslant \geqq",
        ("RELATION", "≠"): r"≠ \ne \neq",
        ("RELATION", "∈"): r"∈ \in",
        ("RELATION", "⊂"): r"⊂ ⊆ ∉ \subset \subseteq \notin",
        ("RELATION", "←"): r"← \leftarrow \gets \longleftarrow ↦ \mapsto",
        ("RELATION", "→"): r"→ \to \rightarrow \longrightarrow",
        ("RELATION", "∼"): r"∼ \sim \thicksim \backsim",
        ("RELATION", "∝"): r"∝ \propto",
        ("ARROW", "⇒"): r"⇒ ⟹ \implies \Rightarrow \Longrightarrow",
        ("ARROW", "⇔"): r"⇔ ⟺ \iff \leftrightarrow \Leftrightarrow \Longleftrightarrow "
        r"\impliedby \Leftarrow \Longleftarrow",
        ("OPEN", "("): r"( （ \lparen",
        ("OPEN", "["): r"[ \lbrack",
        ("OPEN", "{"): r"\{ \lbrace",
        ("OPEN", "|"): r"\lvert",
        ("OPEN", "‖"): r"\lVert",
        ("OPEN", "⟨"): r"⟨ \langle",
        ("CLOSE", "‖"): r"\rVert",
        ("CLOSE", "⟩"): r"⟩ \rangle",
        ("BAR", "‖"): r"‖ ∥ \| \Vert \parallel",
        ("OPEN", "⌊"): r"⌊ \lfloor",
        ("OPEN", "⌈"): r"⌈ \lceil",
        ("CLOSE", ")"): r") ） \rparen",
        ("CLOSE", "]"): r"] \rbrack",
        ("CLOSE", "}"): r"\} \rbrace",
        ("CLOSE", "|"): r"\rvert",
        ("CLOSE", "⌋"): r"⌋ \rfloor",
        ("CLOSE", "⌉"): r"⌉ \rceil",
        ("BAR", "|"): r"| \vert",
        ("COMMA", ","): r", ; ， ； \atop",
        ("COMMA", "∧"): r"∧ \wedge \land ∩ \cap",
        ("MID", "|"): r"∣ \mid",
        ("POSTFIX", "'"): r"' ′ ’ ´ \prime \'",
        ("POSTFIX", "!"): "!",
        ("DOTS", "⋯"): r"… ⋯ \dots \ldots \cdots \dotsb \dotsc \dotsi \dotso \dotsm \hdots \ddots ⋱",
        ("INFINITY", "∞"): r"∞ \infty \infin",
        ("NAME", "l"): r"\ell ℓ",
        ("NAME", "sigma"): r"\varsigma",
        ("NAME", "Delta"): r"∆ \varDelta \triangle \bigtriangleup \vartriangle",
        ("NAME", "E"): "𝔼",
        ("NAME", "𝟙"): "𝟙",
        ("NAME", "P"): r"\Pr ℙ",
        ("NAME", "⊤"): r"⊤ \top \intercal",
        ("OPERATOR", "nabla"): r"∇ \nabla \triangledown \bigtriangledown",
        ("OPERATOR", "partial"): r"∂ \partial \part",
        ("OPERATOR", "int"): r"∫ \int \iint",
        ("STOP", "."): "。",
        ("OPERATOR", "sum"): r"∑ Σ \sum",
        ("OPERATOR", "prod"): r"∏ \prod",
        ("OPERATOR", "max"): r"\max \sup",
        ("OPERATOR", "min"): r"\min \inf",
        ("OPERATOR", "argmax"): r"\argmax",
        ("OPERATOR", "argmin"): r"\argmin",
        ("OPERATOR", "arg"): r"\arg",
        ("OPERATOR", "lim"): r"\lim \limsup",
        ("OPERATOR", "log"): r"\log \ln",
        ("OPERATOR", "exp"): r"\exp",
        ("OPERATOR", "sqrt"): "√",
        ("TEXT", "†"): r"† \dagger",
        ("TEXT", "↑"): r"↑ \uparrow",
        ("TEXT", "↓"): r"↓ \downarrow",
        ("REMARK", "for all"): r"∀ \forall",
        ("REMARK", "so"): r"∴ ∵ \therefore \because \qed \qedhere \square \blacksquare \checkmark \Box",
        ("REMARK", "⋮"): r"⋮ \vdots",
        ("MID", ":"): r": \colon ：",
        ("TAB", "&"): "&",
        ("GAP", ""): r"\quad \qquad \hfill",
    }
)
TRIGONOMETRIC = ("sin", "cos", "tan", "tanh")
TOKENS |= {"\\" + name: ("OPERATOR", name) for name in TRIGONOMETRIC}
# Words that need no backslash, and what they stand for.
FUNCTIONS = {name: name for name in ("sqrt", "log", "exp", "max", "min", "abs", "sum", "root", "CRootOf")}
FUNCTIONS |= {name: name for name in ("arg", "argmax", "argmin", "lim", *TRIGONOMETRIC)} | {"Var": "var", "var": "var"}
FUNCTIONS |= {"ln": "log", "sup": "max", "Max": "max", "Min": "min", "Abs": "abs"}
DIGRAPHS = {":=": ("RELATION", ":="), "<=": ("RELATION", "≤"), ">=": ("RELATION", "≥"), "==": ("RELATION", "=")}
DIGRAPHS |= {"~=": ("RELATION", "≈"), "=>": ("ARROW", "⇒"), "=:": ("RELATION", "=:")}

SPACING = _commands(
    ", ; : ! > / thinspace medspace thickspace enspace enskip negthinspace space displaystyle textstyle scriptstyle "
    "limits nolimits nonumber notag allowbreak nobreak hline toprule midrule bottomrule strut mathstrut rm it cal sf "
    "tiny scriptsize small footnotesize large Large LARGE huge Huge bf boldmath normalsize protect relax "
    "centering mathrel mathbin mathop mathord ensuremath "
    "mathopen mathclose span bgroup egroup aftergroup mathinner mathpunct noindent bfseries xspace"
) | {"\\ ", "\\", "~", "\u200b", "\u2061", "\u2062", "\ufeff"}
KERNS = _commands("kern mkern hskip mskip")  # a length follows, with no braces
SIZES = _commands(
    "left right middle delimsize "
    + " ".join(size + side for size in ("big", "Big", "bigg", "Bigg") for side in ("", *"lrm"))
)
# Commands whose arguments say nothing, by how many there are.
SILENT = {
    command: count
    for count, names in enumerate(
        [
            "displaybreak MoveEqLeft numberthis",
            "label tag phantom hphantom vphantom hspace vspace color eqref ref cref cline footnote require "
            "marginpar marginnote sidenote index cite citep citet autoref "
            "stepcounter refstepcounter vdotswithin shortvdotswithin",
            "rule addtocounter",
            "discretionary",
        ]
    )
    for command in _commands(names)
}
# Commands that only dress their last argument, by how many come before it.
DRESSING = dict.fromkeys(
    _commands(
        "boxed underbrace overbrace underbracket overbracket cancel bcancel xcancel underline lefteqn smash mathclap "
        "mathllap mathrlap mathcal mathscr mathbb mathbbm Bbb mathds mathfrak shoveleft shoveright substack num bbox "
        "red green blue purple orange pink gray"
    ),
    0,
) | {r"\fcolorbox": 2, r"\textcolor": 1, r"\mathcolor": 1, r"\colorbox": 1}
# Beamer shows a formula bit by bit, and in the end all of it.
OVERLAYS = _commands("pause onslide uncover visible only alert")
WORDS = _commands("text textrm textit textbf textsf texttt textsc textnormal textup emph mbox hbox")
UPRIGHT = _commands("mathrm mathit mathsf mathtt operatorname")
BOLD = _commands("mathbf boldsymbol bold bm pmb vec")
BOLD_MARK = "\u20d7"  # on a letter in bold type, as an accent is
MADE_UP = "''''"  # on a variable that the checker brings in, since no text has so many primes
FRACTIONS = _commands("frac dfrac tfrac cfrac nicefrac sfrac")
BINOMIALS = _commands("binom dbinom tbinom")
ACCENTS = {r"\hat": "\u0302", r"\widehat": "\u0302", r"\bar": "\u0304", r"\overline": "\u0304"}
ACCENTS |= {r"\tilde": "\u0303", r"\widetilde": "\u0303", r"\dot": "\u0307", r"\ddot": "\u0308", r"\check": "\u030c"}
ACCENTS |= {
    r"\=": ACCENTS[r"\bar"],
    r"\Bar": ACCENTS[r"\bar"],
    r"\Hat": ACCENTS[r"\hat"],
    r"\Tilde": ACCENTS[r"\tilde"],
}

# How text spells a character that TeX would act on.
ESCAPES = {"\\" + c: c for c in "#$%&_{} "} | {r"\backslash": "\\", r"\textbackslash": "\\", "~": " ", r"\,": " "}
# In braces and beside text, these are characters of a label.
LABEL_SIGNS = {c: c for c in "<>|"} | {r"\sim": "~", r"\circ": "○", r"\pm": "±"}
LABEL_SIGNS |= {"\\" + name: sign for name, sign in {"approx": "≈", "leq": "≤", "geq": "≥", "neq": "≠"}.items()}
LABEL_SIGNS |= {"\\" + name: sign for name, sign in {"infty": "∞", "times": "×", "cdot": "·", "ldots": "…"}.items()}

DISPLAYS = ["equation", "align", "gather", "multline", "eqnarray", "flalign", "alignat", "displaymath"]
DISPLAYS += ["xalignat", "xxalignat", "IEEEeqnarray", "dmath", "empheq"]
UNREAD_DISPLAYS = ["numcases", "subnumcases", "dseries", "darray", "mathpar"]
LAYOUTS = {*DISPLAYS, "aligned", "alignedat", "gathered", "split", "multlined", "subequations", "math"}
TABLES = {"array", "tabular", "longtable"}
WITH_COLUMNS = {*TABLES, "alignat", "alignedat", "xalignat", "xxalignat", "IEEEeqnarray", "empheq"}
MATRICES = {"matrix", "bmatrix", "pmatrix", "smallmatrix"}
CASES = {"cases", "dcases"}

# What these commands usually mean, for notes whose own definitions are in another file.
USUAL_MACROS = r"""
\def\Ex{E} \def\Exp{E} \def\expect{E} \def\Expect{E} \def\Epi{E_\pi}
\def\underE#1#2{E_{\substack{#1}}[#2]} \def\Var{\operatorname{Var}} \def\Prob{P}
\def\pr{P} \def\Pb{P} \def\pderiv#1#2{\frac{\partial#1}{\partial#2}} \def\pdv{\pderiv}
\def\xlongequal#1{=}
\def\traj{\tau} \def\Traj{\tau} \def\diff{d} \def\dd{d} \def\xrightarrow#1{\to} \def\eps{\epsilon} \def\given{\mid}
\def\grad{\nabla} \def\norm#1{\lVert#1\rVert} \def\abs#1{\lvert#1\rvert} \def\1{\mathbb{1}} \def\ind{\mathbb{1}}
\def\trans{\top} \def\transpose{\top} \def\transposed{\top} \def\mat{\mathbf} \def\Ind{\ind} \def\indicator{\ind}
\def\EXP{E} \def\expval#1{E[#1]} \def\PR{P} \def\giventhat{\mid} \def\cond{\mid} \def\set#1{\{#1\}} \def\ones{\ind}
\def\ONES{\ind} \def\BELLMAN{B} \def\Bellman{B} \def\States{S} \def\Actions{A} \def\states{S} \def\actions{A}
""" + "".join(
    rf"\def\{command}{{{letter}}}"
    for letter in "SARPTEN"  # a standard letter in some typeface, as \cS and \bbE are
    for command in (*(face + letter for face in ("", letter, "b", "bb", "c", "cal", "m", "mc", "s")), letter + "cal")
)
