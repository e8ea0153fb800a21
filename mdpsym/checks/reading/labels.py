"""States and actions as a formula writes them, where s_1 is the state s1."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

from mdpsym.model.labels import Labels


class WrittenLabels:
    def __init__(self, labels: Labels) -> None:
        self._positions: list[dict[str, set[int]]] = [defaultdict(set) for _ in _SPELLINGS]
        for position, label in enumerate(labels):
            for text in {str(label), labels.name(position)}:
                for positions, spelling in zip(self._positions, _SPELLINGS, strict=True):
                    positions[spelling(text)].add(position)

    def find(self, text: str) -> set[int]:
        """The positions of those that are closest to the text. There are several if it cannot tell them apart."""
        found = (positions.get(spelling(text)) for positions, spelling in zip(self._positions, _SPELLINGS, strict=True))
        return next(filter(None, found), set())


def _without_marks(text: str) -> str:
    text = re.sub(r"[\s_]|,(?=\)$)", "", unicodedata.normalize("NFC", text)).replace("−", "-")
    return re.sub("['\"]", "", text)[1:-1] if text[:1] + text[-1:] == "()" else text


_SPELLINGS: list[Callable[[str], str]] = [str, _without_marks, lambda text: _without_marks(text).casefold()]
