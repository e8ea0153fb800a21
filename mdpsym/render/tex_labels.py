"""Users' words, labels and symbols as LaTeX. They stay text, whatever characters they hold."""

import re
import unicodedata
from functools import lru_cache

from mdpsym.algebra.symbols import GREEK
from mdpsym.render.formulas import argument_texts, is_letter, split_application, split_name
from mdpsym.render.text_formulas import printable

_COMMANDS = {name: "o" if name == "omicron" else "\\" + name for name in GREEK}
# These are set as mathematics, outside \text, where LaTeX and MathJax agree on them.
_SPECIAL = {c: "\\" + c for c in "#$%&_{}"} | {"\\": r"{\backslash}", "^": r"{}^{\wedge}", "~": r"{\sim}"}
_SPECIAL |= {c: f"{{{c}}}" for c in "<>|"} | {GREEK[name]: f"{{{command}}}" for name, command in _COMMANDS.items()}
_SPECIAL |= {'"': "{}''", "−": "{-}"}
_SIGNS = {"↑": "uparrow", "→": "rightarrow", "↓": "downarrow", "←": "leftarrow", "○": "circ", "≈": "approx"}
_SIGNS |= {"≤": "leq", "≥": "geq", "≠": "neq", "∞": "infty", "×": "times", "·": "cdot", "…": "ldots", "±": "pm"}
_SPECIAL |= {sign: f"{{\\{command}}}" for sign, command in _SIGNS.items()}
# The empty matches keep TeX from joining -- into a dash, or !` into ¡.
_PIECES = re.compile("([" + re.escape("".join(_SPECIAL)) + "])|(?<=-)(?=-)|(?<=[!?`])(?=`)|(?<=')(?=')|(?<=,)(?=,)")
_ITEM = r"-?[0-9]+(?:\.[0-9]+)?|'[^'\\]*'|True|False|None"


def runs_of(text: str) -> list[tuple[str, bool]]:
    """Plain words, and between them the LaTeX of each special character, which is marked True."""
    pieces = _PIECES.split(printable(unicodedata.normalize("NFC", text)))
    return [(_SPECIAL.get(piece, piece), piece in _SPECIAL) for piece in pieces if piece]


def words_tex(text: str, command: str = "text") -> str:
    """Any text, for use in mathematics."""
    return "".join(run if is_math else rf"\{command}{{{run}}}" for run, is_math in runs_of(text)) or "{}"


@lru_cache(maxsize=4096)
def label_tex(label: str) -> str:
    """s1 as s_{1}; numbers, letters and tuples of them as mathematics; anything else as text."""
    if indexed := re.fullmatch(r"([A-Za-z])_?([0-9]+)", label):
        return f"{indexed[1]}_{{{indexed[2]}}}"
    item = r"(?:-?[0-9]+|[A-Za-z]'?)"
    if re.fullmatch(rf"{item}(, {item})*|\({item}(, {item})*,?\)", label):
        return label
    if re.fullmatch(rf"\((?:{_ITEM})(?:, (?:{_ITEM}))+\)", label):
        return "(" + ", ".join(label_tex(part.strip("'")) for part in re.findall(_ITEM, label)) + ")"
    return words_tex(label)


@lru_cache(maxsize=4096)
def name_tex(name: str, notation: str) -> str:
    head, argument = split_application(name)
    if not (parts := split_name(head)):
        return words_tex(name)
    if argument is None:
        return _letter_tex(*parts)
    return f"{function_tex(*parts, notation)}({label_tex(argument_texts([argument])[0])})"


def function_tex(stem: str, prime: str, subscript: str, notation: str) -> str:
    if notation == "V^pi" and stem in ("v", "q"):
        if subscript in ("pi", "*"):
            return f"{stem.upper()}{prime}^{{{_part_tex(subscript)}}}"
        stem = stem.upper()
    return _letter_tex(stem, prime, subscript)


def _letter_tex(stem: str, prime: str, subscript: str) -> str:
    return _part_tex(stem) + prime + (f"_{{{_part_tex(subscript)}}}" if subscript else "")


def _part_tex(part: str) -> str:
    return _COMMANDS.get(part, part) if is_letter(part) or re.fullmatch("[0-9]+|[*]", part) else words_tex(part)
