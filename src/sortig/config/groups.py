"""Which studies the rows of a sample sheet join, by their study or group cells."""

import unicodedata
from collections.abc import Collection, Iterable

from sortig.config.schema import nearest, split_list
from sortig.errors import SortigError

Lane = tuple[str, list[str]]
"""Where a row stands, and its cells that name studies."""


class Groups:
    def __init__(self, lanes: dict[str, list[Lane]], studies: Collection[str]) -> None:
        self._studies = studies
        self._labels = {name: self._agreed(own) for name, own in lanes.items()}

    def _agreed(self, lanes: list[Lane]) -> set[str]:
        """A lane with no label goes with the others."""
        agreed: set[str] = set()
        for where, cells in lanes:
            labels = {label for cell in cells for label in self._labels_in(cell)}
            if labels and agreed and labels != agreed:
                raise SortigError(
                    f"{where}: group is {_quoted(labels)} here but {_quoted(agreed)} above; lanes must agree"
                )
            agreed |= labels
        return agreed

    def _labels_in(self, cell: str) -> list[str]:
        parts = split_list(cell)
        return parts if all(part in self._studies for part in parts) else [cell]

    def members(self, study: str) -> list[str]:
        """`Gut` for `gut` is surely a slip, so it is refused."""
        for name, labels in self._labels.items():
            for label in labels:
                if label not in self._studies and _letters(label) == _letters(study):
                    raise SortigError(
                        f"study {study}: the sheet's row for {name} says {label!r}; spell them alike"
                    )
        return [name for name, labels in self._labels.items() if study in labels]

    def undeclared(self) -> list[str]:
        """The labels that are no study."""
        labels = (label for own in self._labels.values() for label in sorted(own))
        return [label for label in dict.fromkeys(labels) if label not in self._studies]

    def why_in_none(self, name: str) -> tuple[str, str]:
        """The study that the row comes nearest to, and the reason that it joins none."""
        labels = self._labels[name]
        study = nearest(" ".join(sorted(labels)), self._studies, cutoff=0) or ""
        cause = f"its group {_quoted(labels)} is no study" if labels else "it names no group"
        return study, f"{cause} (the nearest study is {study!r})"


def _quoted(labels: Iterable[str]) -> str:
    return " and ".join(map(repr, sorted(labels)))


def _letters(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip("._-")
