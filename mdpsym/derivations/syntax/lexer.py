"""LaTeX or plain text as tokens."""

import re
import unicodedata
from collections.abc import Container
from functools import cache

from mdpsym.algebra.expressions.symbols import GREEK, canonical_name
from mdpsym.derivations.syntax import vocabulary as words
from mdpsym.derivations.syntax.latex_commands import CommandReader
from mdpsym.derivations.syntax.macros import Macro, Piece, Stream, Unclosed, shallow, spelled
from mdpsym.derivations.syntax.tokens import ENDS_OPERAND, Token

_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱᵏᵗᵐʲᵀ", "0123456789+-()niktmjT", strict=True))
_LOWERED = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋₌ₙᵢₖₜₘⱼₛₐ", "0123456789+-=niktmjsa", strict=True))
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:(?:\{,\}|\\,)[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")
_COMMA_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")
# TeX prints no space in 0. 2 5, which is how scanned books come.
_SPACED_NUMBER = re.compile(r"(?=[0-9.]+ (?:\. ?)?[0-9])[0-9]+(?: [0-9]+)*(?: ?\. ?[0-9]+(?: [0-9]+)*)?")
_IN_A_NUMBER = (".", "e", "E", ",", "{", r"\,", " ")
_DECIMAL_COMMA = re.compile(r"[0-9]+\{,\}[0-9]+")
_TIMES_TEN = re.compile(r" *10[\^⁻⁰¹²³⁴-⁹]")
_LETTERS_OF_FORMULAS = [[word] for word in ("LATIN", "GREEK", "MATHEMATICAL", "SCRIPT", "DOUBLE-STRUCK", "MICRO")]
_SPACES = ("\\ ", r"\;", r"\,", r"\:", "~", r"\space")
_A_SET = re.compile(r"\s*(?:[SAR]|\\mathcal ?\{[SAR]\})(?:\(s'?\))?\s*\}")
_TRACE = re.compile(r"_(?:[t0]|\{[t0](?: ?- ?1)?\})\s*(?:\\left)?\([sS](?:, ?[aA])?(?:\\right)?\)")
_WIDE_GAP = re.compile(r"(?:(?:\\[ ;,:]|~|\\space)\s*){3}")
_COLOURED_LABEL = re.compile(r"\\color\{\w+\}\s*\((?:[A-Z]|[0-9]+|\*+)\)")
# So that the star before one is no product.
_NO_FACTORS = ("", "}", ")", "]", "=", r"\|", r"\le", r"\leq", r"\ge", r"\geq", r"\right", r"\rVert")
_TAKE_ARGUMENTS = {*words.WORDS, *words.UPRIGHT, *words.BOLD, *words.ACCENTS, *words.FRACTIONS, *words.DRESSING}
_LATER = re.compile(r"(>|≥|\\g[et]|\\geq)\s*(t)")
_DIFFERENTIALS = re.compile(r"(d[sarxyu]){2,}")
_APPLIED = re.compile(r"(log|ln|exp|max|min)([pPqQvVf])")  # as in logp(x), which has lost a space
_SHORTEST_WORD = 4  # fewer letters in a row are a product


def is_plain(text: str) -> bool:
    """Then γ^10 and r_max are read whole, where TeX would take one character."""
    return not re.search(r"[\\$]", text)


def tokens_of(
    text: str, start: int, end: int, macros: dict[str, Macro], plain: bool = False, names: Container[str] = ()
) -> list[Token]:
    """Of `text[start:end]`. `names` are words to keep whole, however short."""
    lexer = _Lexer(text, Stream(text, start, end, macros, plain, _usual_macros()), plain, names)
    try:
        with shallow():
            lexer.read_all()
    except Unclosed as error:
        lexer.tokens.append(Token("UNKNOWN", "this is never closed", error.args[0], end))
    return lexer.tokens


@cache
def _usual_macros() -> dict[str, Macro]:
    stream = Stream(words.USUAL_MACROS, 0, len(words.USUAL_MACROS), {})
    while stream.take().text:
        pass
    return stream.macros


class _Lexer(CommandReader):
    def read(self, piece: Piece) -> None:
        text, stream = piece.text, self.stream
        if text.isspace():
            if "\n" in text:
                self.tokens.append(Token("NEWLINE", "", piece.start, piece.end))
        elif text[0] in "0123456789.":
            self.number(piece)
        elif text.isascii() and text.isalpha():
            self.letters(piece)
        elif text in "^_" or (text == r"\_" and self._has_escaped_scripts):
            self.script("SUB" if text[-1] == "_" else "SUP", piece)
        elif text == "*" and any(map(self.follows, (*ENDS_OPERAND, "BAR"))) and stream.accept("*"):
            self.script("SUP", piece)
        elif text in ":<>=~" and text + stream.peek()[0] in words.DIGRAPHS:
            self.add(*words.DIGRAPHS[text + stream.take().text], piece)
        elif text == "!" and self.text[piece.start - 1 : piece.start].isspace() and stream.accept("="):
            self.add("RELATION", "≠", piece)
        elif text in ("|", r"\vert", r"\lvert", r"\rvert") and stream.accept(text):
            self.add("BAR", "‖", piece)
        elif text == "|" and self.follows("BAR") and self.text[piece.start - 2 : piece.start] == "|{":
            self.tokens[-1] = self.tokens[-1]._replace(text="‖", end=piece.end)  # as equation editors write |{|_∞}
        elif text in ("*", r"\*", r"\ast", r"\star") and self.follows("NAME") and self._lacks_a_factor():
            self.starred("SUP", piece)
        elif text == r"\approx" and any(self.ruled) and self._opens_a_cell():
            pass  # it marks a rounded entry, and does not compare it with the cell before
        elif text == r"\epsilon" and _A_SET.match(self.text, piece.end) and self._follows_a_member():
            self.add("RELATION", "∈", piece)
        elif text == "(" and stream.accept(r"\#", "eq", ":"):  # the label of an equation in bookdown
            stream.until(")")
        elif text in words.TOKENS:
            self.add(*words.TOKENS[text], piece)
        elif text == "{":
            self.braces(piece)
        elif text in words.SPACING or text == r"\*":
            self.space(piece)
        elif text in ("%", r"\%") and self.follows("NUMBER"):
            self.add("POSTFIX", "%", piece)
        elif text in _RAISED or text in _LOWERED:
            small = _RAISED if text in _RAISED else _LOWERED
            run = [piece]
            while stream.peek()[0] in small:
                run.append(stream.take())
            self.add("SUP" if small is _RAISED else "SUB", "", piece)
            self.group(
                [Piece(t, piece.start, run[-1].end) for t in re.findall(r"\d+|.", "".join(small[p.text] for p in run))],
                piece,
            )
        elif unicodedata.decomposition(text[0]).startswith("<fraction>"):
            top, _, bottom = unicodedata.normalize("NFKC", text).partition("⁄")
            self.fraction("frac", [piece._replace(text=top)], [piece._replace(text=bottom)], piece)
        elif text.isalpha() and unicodedata.name(text[0], "").split()[:1] not in _LETTERS_OF_FORMULAS:
            self.add("TEXT", text, piece)  # a word in a script that formulas do not use
        elif text == "π" and self.follows("NAME") and self.text[piece.start - 1] in "vVqQ":  # a pasted v_π
            self.add("SUB", "", piece)
            self.group([piece._replace(text=r"\pi")], piece)
        elif (name := canonical_name(unicodedata.normalize("NFKC", text))) in GREEK or name.isalpha():
            self.add("NAME", name, piece)
        elif unicodedata.combining(text[0]) and self.follows("NAME"):
            letter = self.tokens[-1]
            self.tokens[-1] = letter._replace(text=GREEK.get(letter.text, letter.text) + text, end=piece.end)
        elif text in words.ESCAPES:
            self.add("TEXT", words.ESCAPES[text], piece)
        else:
            self.command(piece)

    @property
    def _has_escaped_scripts(self) -> bool:
        """Markdown's v\\_\\pi is a subscript, unless the underscore is part of a label in \\text."""
        return self.follows("NAME") or not (self.follows("TEXT") or self.stream.peek()[0] in words.WORDS)

    def _lacks_a_factor(self) -> bool:
        self.stream.skip_spaces()
        if self.tokens[-1].text in "vVqQ" and self.stream.peek()[0] in ("+", "-"):
            return True
        return self.stream.peek()[0] in _NO_FACTORS or "".join(self.stream.peek(3)).startswith(
            ("(s)", "(s'", "(s,", "||")
        )

    def _follows_a_member(self) -> bool:
        """As in Σ_{s′ ε S}, where the letter is typed for the sign."""
        return bool(self.tokens) and self.tokens[-1].text in ("s", "a", "r", "'")

    def _opens_a_cell(self) -> bool:
        return next(x.kind for x in reversed(self.tokens) if x.kind != "NEWLINE") in ("TAB", "ROW", "BEGIN")

    def space(self, piece: Piece) -> None:
        """Several spaces in a row set off what follows, as \\quad does."""
        if self.ruled and piece.text in (r"\hline", r"\toprule", r"\midrule"):
            self.ruled[-1] = True
        if piece.text == r"\*":
            self.add("TIMES", "*", piece)
        elif piece.text in _SPACES and _WIDE_GAP.match(self.text, piece.start) and not self.follows("GAP"):
            self.add("GAP", "", piece)

    def starred(self, kind: str, piece: Piece) -> None:
        self.add(kind, "", piece)
        self.group([piece._replace(text=r"\text"), piece._replace(text="*")], piece)

    def number(self, piece: Piece) -> None:
        stream = self.stream
        if piece.text == "." and stream.accept(".", "."):
            while stream.accept("."):
                pass
            return self.add("DOTS", "⋯", piece)
        if piece.text == "." and not stream.peek()[0].isdecimal():
            return self.add("STOP", ".", piece)
        ahead = stream.peek(24) if stream.peek()[0] in _IN_A_NUMBER or piece.text == "." else []
        coming = piece.text + "".join(ahead[: ahead.index("")] if "" in ahead else ahead)
        found = _THOUSANDS.match(coming) or (not self.brackets and _COMMA_THOUSANDS.match(coming))
        found = found or (not self.plain and _SPACED_NUMBER.match(coming))
        written = (found or _DECIMAL_COMMA.match(coming) or _NUMBER.match(coming))[0]  # type: ignore[index]
        taken = piece.text
        while taken != written:
            taken += stream.take().text
        self.add("NUMBER", re.sub(r"[{},\\ ]", "", written) if found else written.replace("{,}", "."), piece)

    def letters(self, piece: Piece) -> None:
        stream, word = self.stream, piece.text
        if word in words.FUNCTIONS and word not in self.names:
            return self.add("OPERATOR", words.FUNCTIONS[word], piece)
        if word not in self.names and (joined := _APPLIED.fullmatch(word)) and stream.peek()[0] in ("(", "_", "^"):
            self.add("OPERATOR", words.FUNCTIONS[joined[1]], piece)
            return self.add("NAME", joined[2], piece)
        if word == "x" and self.plain and _TIMES_TEN.match(self.text, piece.end) and self.follows("NUMBER"):
            return self.add("TIMES", "*", piece)
        if word == "Pr" and word not in self.names:
            return self.add("NAME", "P", piece)
        if word == "E" and _TRACE.match(self.text, piece.end):  # an eligibility trace, which other books call e
            return self.add("NAME", "e", piece)
        if word in ("Gt", "St", "At", "Rt") and word not in self.names:  # its underscore was lost
            self.add("NAME", word[0], piece)
            self.add("SUB", "", piece)
            return self.group([piece._replace(text="t")], piece)
        if word in ("oo", "inf"):
            return self.add("INFINITY", "∞", piece)
        if word not in self.names and word in ("for", "if", "and", "so", "when", "where", "with", "since", "then"):
            return self.add("REMARK", word, piece)
        is_word = word in self.names or canonical_name(word) in GREEK or len(word) >= _SHORTEST_WORD
        is_word = (is_word or word in ("LHS", "RHS")) and not _DIFFERENTIALS.fullmatch(word)
        for name in [canonical_name(word)] if is_word else word:
            self.add("NAME", name, piece)
        if stream.peek()[0].isdecimal() and self.text[piece.end - 1 : piece.end + 1].isalnum():  # s1 is s_1
            self.add("SUB", "", piece)
            self.group([stream.take()], piece)

    def script(self, kind: str, piece: Piece) -> None:
        stream = self.stream
        stream.skip_spaces()
        stream.accept(r"\ensuremath")
        first = stream.peek()[0]
        if self.plain and first == "(":
            stream.take()
            argument = stream.until(")")
        elif self.plain and first != "{":
            argument = [stream.take()] if first in ("-", "−", "+") else []
            argument.append(stream.take())
            while kind == "SUB" and stream.accept("_"):  # r_max_1
                argument.append(stream.take())
            if kind == "SUP" and argument[-1].text.isdecimal() and re.match(r"\.\d", "".join(stream.peek(2))):
                argument += [stream.take(), stream.take()]
        else:
            argument = stream.argument()
            if first in _TAKE_ARGUMENTS:
                for _ in range(1 + (first in words.FRACTIONS)):
                    argument += [piece._replace(text="{"), *stream.argument(), piece._replace(text="}")]
        written = spelled(argument).strip()
        if not written and first == "{":
            return
        if kind == "SUB" and (later := _LATER.fullmatch(written)):  # τ_{≥t} is τ_{t:T}
            times = (later[2], *["+", "1"] * (later[1] in (">", r"\gt")), ":", "T")
            argument = [piece._replace(text=text) for text in times]
        if kind == "SUP" and re.fullmatch(r"(\\prime\s*|['’′]\s*)+", written):
            for _ in re.findall(r"prime|['’′]", written):
                self.add("POSTFIX", "'", piece)
        elif kind == "SUP" and written in ("+", "-"):
            self.add("POSTFIX", written, piece)
        elif written in ("*", r"\*", r"\ast", r"\star", "∗"):
            self.starred(kind, piece)
        else:
            # TeX raises only the 1 of \gamma^10, which is worth saying if the step turns out wrong.
            is_cut = first.isdecimal() and first != written and not self.plain
            self.add(kind, "cut" if is_cut else "", piece)
            self.group(argument, piece)

    def braces(self, piece: Piece) -> None:
        stream = self.stream
        inside = stream.until("}")
        written = spelled(inside).strip()
        if _COLOURED_LABEL.fullmatch(written) and not self.follows("NAME"):
            return None
        beside_text = stream.peek()[0] in words.WORDS or self.follows("TEXT")
        if not written and beside_text and (stream.accept("^", "{", r"\wedge", "}") or stream.accept("'", "'")):
            return self.add("TEXT", "^" if self.text[stream.reached - 1] == "}" else '"', piece)
        if written in words.LABEL_SIGNS and beside_text:
            return self.add("TEXT", words.LABEL_SIGNS[written], piece)
        is_after_a_mean = self.follows("NAME") and self.tokens[-1].text in ("E", "P")
        if is_after_a_mean and self.text[piece.start - 1].isalpha() and re.search(r"[-+|=(]|\\mid|\\vert", written):
            return self.splice([piece._replace(text="["), *inside, piece._replace(text="]")])  # as in \E{G \mid s}
        if written in (r"\rightarrow", r"\leftarrow"):
            return self.add("TEXT", words.TOKENS[written][1], piece)
        depth = 0
        for i, part in enumerate(inside):
            depth += (part.text == "{") - (part.text == "}")
            if part.text in (r"\over", r"\choose") and not depth:
                return self.fraction("frac" if part.text == r"\over" else "binom", inside[:i], inside[i + 1 :], piece)
        if stream.peek()[0] == "^" and "^" in written and not re.search(r"[-+]", written):
            return self.group(inside, piece)
        self.splice(inside)  # braces show nothing: 2{a + b} is 2a + b
