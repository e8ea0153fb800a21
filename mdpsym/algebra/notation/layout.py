"""Tokens, with what is only layout taken out: line breaks inside brackets, and a brace around a system."""

from collections.abc import Iterator

from mdpsym.algebra.notation.tokens import CLOSING, ENDS_OPERAND, OPENING, Token

BREAKS = ("ROW", "TAB", "GAP", "NEWLINE", "LAYOUT")
_BEFORE_A_BLOCK = ("ARROW", "ROW", "TAB", "GAP", "LAYOUT", "REMARK", "TEXT")
_BAR_LOOKAHEAD = 200


def top_level(tokens: list[Token]) -> Iterator[list[Token]]:
    """Each token outside all brackets on its own, and each outermost bracket as one list."""
    tokens = _without_frames(tokens)
    opened: list[Token] = []
    run: list[Token] = []
    layouts = 0  # that are open inside the brackets
    for i, token in enumerate(tokens):
        if token.kind == "BAR":
            token = token._replace(kind=_role_of_bar(tokens, i, run, opened))
        elif token.kind == "MID" and opened and opened[-1].text == token.text == "|":
            token = token._replace(kind="CLOSE")
        if opened and token.kind == "LAYOUT":
            layouts += 1 if token.text else -1
        parts_cells = opened and opened[-1].kind == "BEGIN" and token.kind in ("ROW", "TAB") and layouts <= 0
        if opened and token.kind in BREAKS and not parts_cells:
            continue
        if opened and opened[-1].text == "cases" and token.kind in ("STOP", "COMMA", "TEXT", "REMARK"):
            if token.text.strip() in ("if", "for", "when", "otherwise") and run[-1].kind != "TAB":
                run.append(token._replace(kind="TAB"))
            ends_cell = all(later.kind in (*BREAKS, "END") for later in tokens[i + 1 : i + 2])
            if token.text.strip(" ,.") in ("", "if", "for", "when") and (token.kind != "COMMA" or ends_cell):
                continue
            token = token._replace(kind="TEXT") if token.kind == "REMARK" else token
        elif opened and token.text in ("→", "←") and run[-1].kind in ("COMMA", "OPEN"):  # an action's name
            token = token._replace(kind="TEXT")
        while token.kind in ("END", "ROW") and run and run[-1].kind in ("ROW", "COMMA"):
            run.pop()
        run.append(token)
        if token.kind in OPENING:
            opened.append(token)
        elif token.kind in CLOSING and opened:
            opened.pop()
        if not opened:
            yield run
            run, layouts = [], 0
    if run:
        yield run


def _without_frames(tokens: list[Token]) -> list[Token]:
    """An array or cases that only stacks equations becomes layout, and loses the brace on its left."""
    tokens, begins, dropped = list(tokens), [], set()
    seen: list[int] = []  # the positions of the tokens that show
    for i, token in enumerate(tokens):
        before = tokens[seen[-1]] if seen else None
        is_braced = token.kind in ("BEGIN", "LAYOUT") and token.text and before and before[:2] == ("OPEN", "{")
        if is_braced and (len(seen) == 1 or tokens[seen[-2]].kind in _BEFORE_A_BLOCK):
            dropped.add(seen.pop())
            before = tokens[seen[-1]] if seen else None
        if token.kind == "BEGIN":
            stands_alone = not before or before.kind in _BEFORE_A_BLOCK
            begins.append(token.text != "matrix" and stands_alone and (token.text == "table" or _is_system(tokens, i)))
            if begins[-1]:
                tokens[i] = token._replace(kind="LAYOUT")
            elif token.text == "table":
                tokens[i] = token._replace(text="matrix")
        elif token.kind == "END" and begins and begins.pop():
            tokens[i] = token._replace(kind="LAYOUT", text="")
        if token.kind != "NEWLINE":
            seen.append(i)
    return [token for i, token in enumerate(tokens) if i not in dropped]


def _is_system(tokens: list[Token], begin: int) -> bool:
    """Whether the first cell ends in a relation, as that of an equation does and that of a case does not."""
    for i in range(begin + 1, len(tokens)):
        if tokens[i].kind in ("RELATION", "ROW", "END", "TAB"):
            return tokens[i].kind == "RELATION" or [token.kind for token in tokens[i + 1 : i + 2]] == ["RELATION"]
    return False


def _role_of_bar(tokens: list[Token], i: int, run: list[Token], opened: list[Token]) -> str:
    """A bare | opens or closes an absolute value, or means "given"."""
    if not opened or run[-1].kind not in ENDS_OPERAND:
        return "OPEN"
    if opened[-1].text == "|":
        return "CLOSE"
    later, depth = 0, 0
    for token in tokens[i + 1 : i + _BAR_LOOKAHEAD]:
        depth += (token.kind in OPENING) - (token.kind in CLOSING)
        if depth < 0:
            break
        later += token.kind == "BAR" and not depth
    return "OPEN" if later % 2 else "MID"
