r"""LaTeX or plain text as tokens that say what a reader sees.

Sizes, spacing, labels and braces that only group are gone, and each argument stands between LBRACE and RBRACE.
What cannot be read is a token of the kind UNKNOWN, whose text says why.
"""

import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

from mdpsym.algebra.notation import vocabulary as words
from mdpsym.algebra.notation.macros import Macro, Piece, Stream, Unclosed, require_shallow, shallow, spelled
from mdpsym.algebra.symbols import GREEK, canonical_name

_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱᵏᵗᵐʲᵀ", "0123456789+-()niktmjT", strict=True))
_LOWERED = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋₌ₙᵢₖₜₘⱼₛₐ", "0123456789+-=niktmjsa", strict=True))
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:(?:\{,\}|\\,)[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")
_COMMA_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?")
_SHORTEST_WORD = 4  # fewer letters in a row are a product
OPENING, CLOSING = ("OPEN", "LBRACE", "BEGIN"), ("CLOSE", "RBRACE", "END")
ENDS_OPERAND = ("NUMBER", "NAME", "TEXT", "DOTS", "INFINITY", "POSTFIX", *CLOSING)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def is_plain(text: str) -> bool:
    """Then γ^10 and r_max are read whole, where TeX would take one character."""
    return not re.search(r"[\\$]", text)


def tokens_of(
    text: str, start: int, end: int, macros: dict[str, Macro], plain: bool = False, names: Container[str] = ()
) -> list[Token]:
    """Of `text[start:end]`. `names` are words to keep whole, however short."""
    lexer = _Lexer(text, Stream(text, start, end, macros, plain), plain, names)
    try:
        with shallow():
            lexer.read_all()
    except Unclosed as error:
        lexer.tokens.append(Token("UNKNOWN", "this is never closed", error.args[0], end))
    return lexer.tokens


class _Lexer:
    def __init__(self, text: str, stream: Stream, plain: bool, names: Container[str]) -> None:
        self.text, self.stream, self.plain, self.names = text, stream, plain, names
        self.tokens: list[Token] = []
        self.brackets = 0

    def read_all(self) -> None:
        while (piece := self.stream.take()).text:
            first = len(self.tokens)
            self.read(piece)
            if len(self.tokens) > first and piece.text[0] in "{\\":  # quoted, it keeps its command and braces
                self.tokens[first] = self.tokens[first]._replace(start=min(piece.start, self.tokens[first].start))
                self.tokens[-1] = self.tokens[-1]._replace(end=max(self.stream.reached, self.tokens[-1].end))

    def add(self, kind: str, text: str, piece: Piece) -> None:
        end, last = max(piece.end, self.stream.reached), self.tokens[-1] if self.tokens else None
        if kind == "TEXT" and last and last.kind == "TEXT" and not self.text[last.end : piece.start].strip():
            self.tokens[-1] = Token(kind, last.text + text, last.start, end)
            return
        if kind == "OPERATOR" and text in ("max", "min") and last and last[:2] == (kind, "arg"):
            self.tokens[-1] = Token(kind, "arg" + text, last.start, end)
            return
        self.brackets += (kind in OPENING) - (kind in CLOSING)
        if kind in OPENING:
            require_shallow(self.brackets)
        self.tokens.append(Token(kind, text, piece.start, end))

    def splice(self, pieces: list[Piece]) -> None:
        """Read just these, as if they stood here."""
        self.stream.push([*pieces, Piece("", self.stream.reached, self.stream.reached)])
        self.read_all()

    def group(self, pieces: list[Piece], at: Piece) -> None:
        self.add("LBRACE", "{", at)
        self.splice(pieces)
        self.add("RBRACE", "}", at)

    def read(self, piece: Piece) -> None:
        text, stream = piece.text, self.stream
        if text.isspace():
            if "\n" in text:
                self.tokens.append(Token("NEWLINE", "", piece.start, piece.end))
        elif text[0] in "0123456789.":
            self.number(piece)
        elif text.isascii() and text.isalpha():
            self.letters(piece)
        elif text in "^_" or (text == "*" and stream.accept("*")):
            self.script("SUB" if text == "_" else "SUP", piece)
        elif text in ":<>=~" and text + stream.peek()[0] in words.DIGRAPHS:
            self.add(*words.DIGRAPHS[text + stream.take().text], piece)
        elif text in words.TOKENS:
            self.add(*words.TOKENS[text], piece)
        elif text == "{":
            self.braces(piece)
        elif text in words.SPACING:
            pass
        elif text in ("%", r"\%") and self.tokens and self.tokens[-1].kind == "NUMBER":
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
        elif (name := canonical_name(unicodedata.normalize("NFKC", text))) in GREEK or name.isalpha():
            self.add("NAME", name, piece)
        elif text in words.ESCAPES:
            self.add("TEXT", words.ESCAPES[text], piece)
        else:
            self.command(piece)

    def number(self, piece: Piece) -> None:
        stream = self.stream
        if piece.text == "." and stream.accept(".", "."):
            while stream.accept("."):
                pass
            return self.add("DOTS", "⋯", piece)
        if piece.text == "." and not stream.peek()[0].isdecimal():
            return self.add("STOP", ".", piece)
        ahead = stream.peek(12) if stream.peek()[0] in (".", "e", "E", ",", "{", r"\,") or piece.text == "." else []
        coming = piece.text + "".join(ahead[: ahead.index("")] if "" in ahead else ahead)
        found = _THOUSANDS.match(coming) or (not self.brackets and _COMMA_THOUSANDS.match(coming))
        written, taken = (found or _NUMBER.match(coming))[0], piece.text  # type: ignore[index]
        while taken != written:
            taken += stream.take().text
        self.add("NUMBER", re.sub(r"[{},\\]", "", written), piece)

    def letters(self, piece: Piece) -> None:
        stream, word = self.stream, piece.text
        if word in words.FUNCTIONS and word not in self.names:
            return self.add("OPERATOR", words.FUNCTIONS[word], piece)
        if word in ("oo", "inf"):
            return self.add("INFINITY", "∞", piece)
        if self.plain and word in ("for", "if", "and", "so", "when", "where", "with", "since", "then"):
            return self.add("REMARK", word, piece)
        is_word = word in self.names or canonical_name(word) in GREEK or len(word) >= _SHORTEST_WORD
        for name in [canonical_name(word)] if is_word else word:
            self.add("NAME", name, piece)
        if stream.peek()[0].isdecimal() and self.text[piece.end - 1 : piece.end + 1].isalnum():  # s1 is s_1
            self.add("SUB", "", piece)
            self.group([stream.take()], piece)

    def script(self, kind: str, piece: Piece) -> None:
        stream = self.stream
        stream.skip_spaces()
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
            if first in words.WORDS | words.UPRIGHT | words.FRACTIONS or first in words.DRESSING:
                for _ in range(1 + (first in words.FRACTIONS)):
                    argument += [piece._replace(text="{"), *stream.argument(), piece._replace(text="}")]
        written = spelled(argument).strip()
        if kind == "SUP" and re.fullmatch(r"(\\prime\s*)+", written):
            for _ in range(written.count("\\")):
                self.add("POSTFIX", "'", piece)
        elif written in ("*", r"\ast", r"\star", "∗"):
            self.add(kind, "", piece)
            self.group([piece._replace(text=r"\text"), piece._replace(text="*")], piece)
        else:
            # TeX raises only the 1 of \gamma^10, which is worth saying if the step turns out wrong.
            is_cut = first.isdecimal() and first != written and not self.plain
            self.add(kind, "cut" if is_cut else "", piece)
            self.group(argument, piece)

    def braces(self, piece: Piece) -> None:
        stream = self.stream
        inside = stream.until("}")
        written = spelled(inside).strip()
        beside_text = stream.peek()[0] in words.WORDS or (self.tokens and self.tokens[-1].kind == "TEXT")
        if not written and beside_text and (stream.accept("^", "{", r"\wedge", "}") or stream.accept("'", "'")):
            return self.add("TEXT", "^" if self.text[stream.reached - 1] == "}" else '"', piece)
        if written in words.LABEL_SIGNS and beside_text:
            return self.add("TEXT", words.LABEL_SIGNS[written], piece)
        if written in (r"\rightarrow", r"\leftarrow"):
            return self.add("TEXT", words.TOKENS[written][1], piece)
        depth = 0
        for i, part in enumerate(inside):
            depth += (part.text == "{") - (part.text == "}")
            if part.text in (r"\over", r"\choose") and not depth:
                self.add("FRACTION", "frac" if part.text == r"\over" else "binom", piece)
                self.group(inside[:i], piece)
                return self.group(inside[i + 1 :], piece)
        if stream.peek()[0] == "^" and "^" in written and not re.search(r"[-+]", written):
            return self.group(inside, piece)
        self.splice(inside)  # braces show nothing: 2{a + b} is 2a + b

    def command(self, piece: Piece) -> None:
        text, stream = piece.text, self.stream
        if text in words.SIZES:
            self.delimiter(piece)
        elif text in words.FRACTIONS or text in words.BINOMIALS:
            self.add("FRACTION", "frac" if text in words.FRACTIONS else "binom", piece)
            self.group(stream.argument(), piece)
            self.group(stream.argument(), piece)
        elif text == r"\sqrt":
            self.add("FRACTION", "root", piece)
            self.group(stream.option() or [piece._replace(text="2")], piece)
            self.group(stream.argument(), piece)
        elif text in words.WORDS:
            self.words(stream.argument(), piece, "TEXT")
        elif text in (r"\intertext", r"\shortintertext"):
            self.add("ROW", "", piece)
            self.words(stream.argument(), piece, "REMARK")
            self.add("ROW", "", piece)
        elif text in words.UPRIGHT or text in words.BOLD or text in words.ACCENTS:
            stream.accept("*")
            self.styled(text, stream.argument(), piece)
        elif text in (r"\\", r"\newline", r"\cr"):
            stream.accept("*")
            if (option := stream.option()) and not re.fullmatch(r"[-\d. ]*([a-z]{2}|\\[a-z]+)", spelled(option)):
                stream.push([piece._replace(text="["), *option, piece._replace(text="]")])
            self.add("ROW", "", piece)
        elif text in words.SILENT:
            stream.accept("*")
            stream.option()
            for _ in range(words.SILENT[text]):
                stream.argument()
        elif text in words.DRESSING:
            self.splice([stream.argument() for _ in range(words.DRESSING[text] + 1)][-1])
            if "brac" in text:  # its caption is a remark
                stream.skip_spaces()
                if stream.accept("_") or stream.accept("^"):
                    stream.argument()
        elif text in (r"\overset", r"\stackrel", r"\underset"):
            self.stacked(stream.argument(), stream.argument(), piece)
        elif text in (r"\begin", r"\end"):
            self.environment(spelled(stream.argument()).strip(" *"), piece)
        else:
            self.add("UNKNOWN", f"{text} is not understood", piece)

    def delimiter(self, size: Piece) -> None:
        self.stream.skip_spaces()
        if self.stream.accept("."):
            return
        if self.stream.accept("|") or self.stream.accept(r"\vert"):
            side = "l" if size.text == r"\left" else "r" if size.text == r"\right" else size.text[-1]
            self.add({"l": "OPEN", "r": "CLOSE", "m": "MID", "e": "MID"}.get(side, "BAR"), "|", size)
        else:
            self.stream.push([self.stream.take()._replace(start=size.start)])

    def words(self, pieces: list[Piece], at: Piece, kind: str) -> None:
        """Text, in which dollar signs go back to mathematics."""
        runs: list[list[Piece]] = [[]]
        for piece in pieces:
            if piece.text in ("$", r"\(", r"\)"):
                runs.append([])
            else:
                runs[-1].append(piece)
        for i, run in enumerate(runs):
            if i % 2:
                self.splice(run)
            elif run or len(runs) == 1:
                letters = (words.ESCAPES.get(p.text, p.text) for p in run if p.text not in ("{", "}"))
                self.add("REMARK" if len(runs) > 1 else kind, "".join(letters), at)

    def styled(self, command: str, argument: list[Piece], at: Piece) -> None:
        written, first = spelled(argument).strip(), len(self.tokens)
        if command in words.UPRIGHT and (function := words.FUNCTIONS.get(re.sub(r"\\[,;]|\s", "", written))):
            self.add("OPERATOR", function, at)
        elif command in words.UPRIGHT and re.fullmatch(r"[A-Za-z]([A-Za-z ~]|\\[ ,_])+", written):
            self.words(argument, at, "TEXT")
        elif command in words.BOLD and written != "E" and not re.fullmatch(r"-?[0-9]+\.?[0-9]+", written):
            self.add("UNKNOWN", "vectors and matrices are read only when their entries are written out", at)
        else:
            self.splice(argument)
            if command in words.ACCENTS:
                kinds = [token.kind for token in self.tokens[first : first + 2]]
                if kinds not in (["NAME"], ["NAME", "SUB"]):
                    return self.add("UNKNOWN", f"{command} is read only on a letter", at)
                letter = self.tokens[first]
                accented = GREEK.get(letter.text, letter.text) + words.ACCENTS[command]
                self.tokens[first] = Token("NAME", accented, at.start, self.stream.reached)

    def stacked(self, caption: list[Piece], base: list[Piece], at: Piece) -> None:
        first = len(self.tokens)
        self.splice(base)
        kinds = [token.kind for token in self.tokens[first:]]
        if kinds == ["OPERATOR"] and at.text == r"\underset":
            self.add("SUB", "", at)
            self.group(caption, at)
        elif kinds not in (["RELATION"], ["ARROW"]):
            self.add("UNKNOWN", f"{at.text} is read only on a relation", at)
        elif self.tokens[first].text == "=" and re.search(r"def|Delta|triangle", spelled(caption)):
            self.tokens[first] = Token("RELATION", ":=", at.start, self.stream.reached)

    def environment(self, name: str, at: Piece) -> None:
        is_begin = at.text == r"\begin"
        if is_begin and (name in words.TABLES or name.endswith("ed")):
            option = self.stream.option()
            if option and spelled(option) not in ("t", "b", "c"):
                self.stream.push([at._replace(text="["), *option, at._replace(text="]")])
        if is_begin and name in words.WITH_COLUMNS:
            self.stream.argument()
        if name in words.LAYOUTS:
            self.add("LAYOUT", name if is_begin else "", at)
        elif name in words.TABLES | words.MATRICES | words.CASES:
            kind = "cases" if name in words.CASES else "table" if name in words.TABLES else "matrix"
            self.add("BEGIN" if is_begin else "END", kind, at)
        else:
            self.add("UNKNOWN", f"the environment {name} is not understood", at)
