"""Typeset parts and scenes as a whole LaTeX document."""

import unicodedata
from collections.abc import Iterable

from mdpsym.render.pictures.shapes import Scene
from mdpsym.render.styles import Style
from mdpsym.render.tex_text import sentence_source, text_source
from mdpsym.render.tikz_pictures import tikz_source
from mdpsym.render.typesetting import Part

PAGE_WIDTH = 44  # em, with a little to spare

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper, margin=25mm]{geometry}
\usepackage{amsmath, booktabs, iftex, longtable, tikz}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\fi
\setlength{\parskip}{1ex plus 0.5ex}
\setlength{\emergencystretch}{12em}"""
_STAND_IN = r"""% pdflatex has no glyph for some characters; each of those gets a stand-in.
\newcommand{\standin}[3]{\ifPDFTeX\ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{#3}\fi\fi}"""
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        "`'^~=u.\"rHvdck",
        strict=True,
    )
)


def tex_page(title: str, subtitle: str, parts: Iterable[Part | Scene], style: Style) -> str:
    width = style.width
    heading = rf"{{\Large {sentence_source([title], width / 2)}\par}}" + f"\n{sentence_source([subtitle], width)}"
    sections = [f"\\begin{{center}}\n{heading}\n\\end{{center}}"]
    pending: list[Part] = []
    for part in parts:
        if isinstance(part, Scene):
            picture = tikz_source(part, width, style.notation)
            sections += text_source(pending, width), f"\\begin{{center}}\n{picture}\n\\end{{center}}"
            pending = []
        else:
            pending.append(part)
    sections.append(text_source(pending, width))
    body = "\n\n".join(sections)
    stand_ins = [_stand_in(character) for character in sorted(set(body)) if not character.isascii()]
    preamble = [_PREAMBLE, _STAND_IN, *stand_ins] if stand_ins else [_PREAMBLE]
    return "\n".join([*preamble, r"\begin{document}", body, "\\end{document}\n"])


def _stand_in(character: str) -> str:
    """A letter under TeX's own accents, or else the code point."""
    letter, *marks = list(unicodedata.normalize("NFD", character))
    code = f"{ord(character):04X}"
    if letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks):
        for mark in sorted(marks, key=unicodedata.combining, reverse=True):  # those above come first
            letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
    else:
        letter = rf"\mbox{{\tiny\ttfamily[U+{code}]}}"
    return rf"\standin{{{character}}}{{{code}}}{{{letter}}}"
