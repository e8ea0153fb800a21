"""What is shown of checked claims and derivations."""

from mdpsym.checks.verdict import ClaimVerdict, DerivationVerdict, Step, Verdict
from mdpsym.render.documents import Blocks, blocks_of
from mdpsym.render.tables import PREVIEW_ROWS, Line, Names, Table, counted

_MOST_EXPLAINED = 10


@blocks_of.register
def _(step: Step, brief: bool) -> Blocks:
    if step.status in ("proved", "wrong", "undecided"):
        return blocks_of.dispatch(Verdict)(step, brief)
    return [(f"{step.status.capitalize()}: {step.text}.",), *step.lines]


@blocks_of.register
def _(verdict: DerivationVerdict, brief: bool) -> Blocks:
    steps = list(enumerate(verdict.steps))
    if brief and len(steps) > PREVIEW_ROWS:
        steps = [(i, step) for i, step in steps if step.holds is not True][:PREVIEW_ROWS]
    lines: list[Line] = []
    for i, step in steps:
        place = f"{verdict.path}:{step.line}:" if verdict.path else f"Step {i}:"
        lines.append((f"{place} {step.status}: {step.text}",))
        lines += [("  ", *line) for line in step.lines]
        lines += [(f"  Reason: {step.reason}.",)] if step.reason else []
    lines += [(f"{verdict.path or 'line'}:{line}: skipped, as its comment asks",) for line in verdict.skipped]
    counts = verdict.counts
    tally = [f"{counts['proved']:,} proved, {counts['wrong']:,} refuted, {counts['undecided']:,} undecided"]
    tally += [counted(counts[kind], kind) for kind in ("definition", "assumption", "update") if counts[kind]]
    heading, *rest = blocks_of.dispatch(Verdict)(verdict, brief)
    is_explained = (verdict.path and verdict.holds is not None) or counts["undecided"] or counts["wrong"]
    return [*lines, heading, *([] if is_explained else rest), (f"Steps: {', '.join(tally)}.",)]


@blocks_of.register
def _(verdict: ClaimVerdict, brief: bool) -> Blocks:
    if not verdict.entries:
        return blocks_of.dispatch(Verdict)(verdict, brief)
    entries = list(verdict.entries.items())

    def row(i: int) -> Line:
        key, entry = entries[i]
        return Names((_key_text(key),)), entry.claim, entry.status

    blocks = [*blocks_of.dispatch(Verdict)(verdict, brief), Table(["entry", "claim", "status"], len(entries), row)]
    failing = [(key, entry) for key, entry in entries if entry.holds is not True]
    for key, entry in failing[: _MOST_EXPLAINED if brief else None]:
        blocks += (
            [(Names((_key_text(key),)), f" is {entry.status}. ", *entry.lines[0]), *entry.lines[1:]]
            if entry.lines
            else []
        )
        blocks += [(Names((_key_text(key),)), f" is undecided: {entry.reason}.")] if entry.reason else []
    return blocks


def _key_text(key: object) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
