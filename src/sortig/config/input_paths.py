"""The files that a config's paths stand for: globs expanded, and mates paired by name."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sortig.errors import SortigError
from sortig.io.inputs import InputFile, Role

MATE_TAGS = {"1": "2", "F": "R", "f": "r", "fwd": "rev", "FWD": "REV", "forward": "reverse", "left": "right"}
EXTENSIONS = re.compile(
    r"(\.(f(ast|n|s)?[aq]|fas|ffn|seq|txt|2bit|u?bam))?(\.(b?gz|bz2|xz|zst))?$", re.IGNORECASE
)
WILDCARD = re.compile(r"[*?[]")
STANDARD_INPUT = "/dev/stdin"
OWN_STREAM = re.compile(r"-|/dev/stdin|/(dev|proc/self)/fd/\d+")
"""What only the process that the user started can read."""


class Match(NamedTuple):
    path: str
    name: str
    """The path below the folder that the glob starts in."""


def list_files(given: Mapping[Role, Sequence[str]], *, allows_pipes: bool = False) -> list[InputFile]:
    """In the order given, which is the order of positions."""
    for text in (text for texts in given.values() for text in texts if not allows_pipes):
        if OWN_STREAM.fullmatch(text):
            raise SortigError(
                f"{text}: is a pipe or standard input, which a job cannot read; save it to a file"
            )
    r1, r2 = expand_mates(given.get("r1", []), given.get("r2", []))
    if same := next((first for first, second in zip(r1, r2, strict=True) if first == second), None):
        raise SortigError(f"r1 and r2 are both {same}; put pairs in one file under interleaved")
    mates = {"r1": r1, "r2": r2}
    files = [InputFile(role, path, path) for role in given for path in mates.get(role) or expand(given[role])]
    if not files:
        raise SortigError("has no input; give files, r1 and r2, or interleaved")
    return files


def default_name(files: Sequence[InputFile]) -> str:
    """The first file's name, less its extensions, its mate's tag and what a name may not hold."""
    name = "pipe" if OWN_STREAM.fullmatch(files[0].path) else os.path.basename(files[0].path)
    mate = next((os.path.basename(file.path) for file in files if file.role == "r2"), "")
    if (at := dict(mate_names(name)).get(mate)) is not None:
        name = re.sub(r"([._-](R|r|read)?|R|^r)$", "", name[:at]) or name
    letters = unicodedata.normalize("NFKD", EXTENSIONS.sub("", name, count=1)).encode("ascii", "ignore")
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", letters.decode()).strip("._-")[:190]
    return name if name.lower() not in ("", "reports") else "dataset"


def _matches(text: str) -> list[Match]:
    """Sorted. Empty if a file has that very name, or if nothing matches."""
    path = Path(os.path.expanduser(text))
    if os.path.lexists(path) or not WILDCARD.search(text):
        return []
    # A folder that exists is meant as it is spelled, brackets and all.
    root = next(folder for folder in path.parents if os.path.isdir(folder))
    names = sorted(set(glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)))
    return [Match(str(root / name), name) for name in names if not (root / name).is_dir()]


def _as_written(text: str) -> list[Match]:
    path = Path(STANDARD_INPUT if text == "-" else os.path.expanduser(text))
    return [Match(str(path), path.name)]


def expand(texts: Sequence[str]) -> list[str]:
    """A glob without a match stays as it is, to be reported as any missing file is."""
    return [match.path for text in texts for match in _matches(text) or _as_written(text)]


def expand_mates(r1: Sequence[str], r2: Sequence[str]) -> tuple[list[str], list[str]]:
    """Paths that are written out pair in their order, and the matches of globs by their names."""
    groups = [([one], [two]) for one, two in zip(r1, r2, strict=True)] if len(r1) == len(r2) else [(r1, r2)]
    pairs: list[tuple[str, str]] = []
    for firsts, seconds in groups:
        globbed = {text: _matches(text) for text in (*firsts, *seconds)}
        ones, twos = (
            [match for text in side for match in globbed[text] or _as_written(text)]
            for side in (firsts, seconds)
        )
        if ones and twos and any(globbed.values()):
            pairs += _pair_by_name(ones, twos)
        elif len(ones) == len(twos):
            pairs += [(one.path, two.path) for one, two in zip(ones, twos, strict=True)]
        else:
            raise SortigError(
                f"r1 lists {len(ones)} and r2 {len(twos)} files; put unpaired reads under files"
            )
    return [one for one, _ in pairs], [two for _, two in pairs]


def mate_names(name: str) -> Iterator[tuple[str, int]]:
    """What the second mate's file may be called, with the place of the tag. Lanes are numbered first."""
    for at in reversed(range(len(name))):
        for first, second in MATE_TAGS.items():
            if name.startswith(first, at):
                yield name[:at] + second + name[at + len(first) :], at


def _pair_by_name(ones: list[Match], twos: list[Match]) -> list[tuple[str, str]]:
    if both := {one.path for one in ones} & {two.path for two in twos}:
        raise SortigError(f"{min(both)}: matches both r1 and r2; tell them apart, as in *_R1.fq and *_R2.fq")
    waiting: dict[str, list[str]] = {}
    for two in twos:
        waiting.setdefault(two.name, []).append(two.path)
    pairs = []
    for one in ones:
        names = [one.name, *(name for name, _ in mate_names(one.name))]
        if (name := next(filter(waiting.get, names), None)) is None:
            raise _lacks_mate(one.path, "r2")
        pairs.append((one.path, waiting[name].pop(0)))
    if left := [path for paths in waiting.values() for path in paths]:
        raise _lacks_mate(left[0], "r1")
    return pairs


def _lacks_mate(path: str, side: str) -> SortigError:
    return SortigError(
        f"{path}: has no mate in {side}, whose name would differ only as R1 does from R2; "
        "add that file, or list the pairs one by one"
    )
