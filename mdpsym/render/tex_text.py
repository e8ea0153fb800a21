"""Typeset parts for the body of a LaTeX document, where they can run on across pages."""

from collections.abc import Iterable

from mdpsym.render.tex_breaking import broken
from mdpsym.render.tex_labels import runs_of
from mdpsym.render.tex_math import aligned_lines, lattice_source, table_lines
from mdpsym.render.tex_widths import atoms_of, width_of, words_width
from mdpsym.render.typesetting import MOST_UNBROKEN_ROWS, Aligned, Formula, Paragraph, Part, Tabular

_MOST_UNBROKEN_LINES = 6


def text_source(parts: Iterable[Part], room: float) -> str:
    """It needs amsmath, booktabs and longtable."""
    source, is_after_heading = "", False
    for part in parts:
        if isinstance(part, Paragraph):
            words = sentence_source(part.parts, room)
            source += f"\n\n\\subsection*{{{words}}}" if part.is_heading else _paragraph(words)
        elif isinstance(part, Aligned):
            if is_after_heading:  # a display that opens a paragraph has an empty line above it
                source += "\n\\vspace{-\\baselineskip}"
            source += f"\n{_display(part)}"
        else:
            source += "\n" + (_table(part) if isinstance(part, Tabular) else _centred(f"${lattice_source(part)}$"))
        is_after_heading = isinstance(part, Paragraph) and part.is_heading
    return source.strip()


def sentence_source(parts: Iterable[str | Formula], room: float) -> str:
    """TeX breaks the lines; what it could not break is cut into pieces for it."""

    def formula(tex: str) -> str:
        return r"\allowbreak ".join(f"${line}$" for line in broken(atoms_of(tex), room * 0.75))

    def words(run: str) -> str:
        spelled = (r"\allowbreak ".join(w) if words_width(w) > room / 2 else w for w in run.split(" "))
        return " ".join(spelled)

    return "".join(
        formula(part.tex)
        if isinstance(part, Formula)
        else "{}".join(f"${run}$" if is_math else words(run) for run, is_math in runs_of(part))
        for part in parts
    ).replace("$$", "${}$")


def _display(part: Aligned) -> str:
    source = "\\begin{align*}\n" + aligned_lines(part) + "\n\\end{align*}"
    is_long = len(part.lines) > _MOST_UNBROKEN_LINES or "cases" in source
    return f"\\begingroup\\allowdisplaybreaks\n{source}\n\\endgroup" if is_long else source


def _paragraph(words: str) -> str:
    """With pieces too long to hyphenate, it cannot be justified."""
    return f"\n\n{{\\raggedright {words}\\par}}" if r"\allowbreak" in words else f"\n\n\\noindent {words}"


def _table(table: Tabular) -> str:
    header, body = table_lines([table.header], "${}$"), table_lines(table.rows, "${}$")
    if body and r"\displaystyle" in body[0]:
        body[0] = r"\rule{0pt}{3.6ex}" + body[0]
    top = [r"\toprule", *header, r"\midrule"] if header else [r"\toprule"]
    columns = table.alignment.replace("|", r"@{\hspace{2.5em}}")
    if len(body) <= MOST_UNBROKEN_ROWS:
        return _centred("\n".join([rf"\begin{{tabular}}{{{columns}}}", *top, *body, r"\bottomrule", r"\end{tabular}"]))
    # An unprinted row of the widest cells lines the header up on the first run of LaTeX.
    widest = [max(column, key=width_of) for column in zip(*(line for row in table.rows for line in row), strict=True)]
    gauge = table_lines([[widest]], "${}$")[0].rpartition(r" \\")[0] + r" \kill"
    opening = [rf"\begin{{longtable}}{{{columns}}}", gauge, *top, r"\endhead"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{longtable}"])


def _centred(box: str) -> str:
    """It stays on the page of the words that lead to it, which the center environment would not."""
    return "\\par\\nopagebreak\\medskip{\\centering\n" + box + "\n\\par}\\medskip"
