"""LASTZ's sequence specifiers, such as `genome.2bit/chr1[1,5000][multiple]`, and the records they name."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sortig.compute.engine import Engine
from sortig.errors import SortigError
from sortig.io import twobit
from sortig.io.chunks import ChunkReader
from sortig.io.compression import CompressionError
from sortig.io.inputs import InputFile
from sortig.io.parser import ASCII
from sortig.io.streams import ingest
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import compress

NAME_PATTERNS = {"": rb"[^\s|:]*", "darkspace": rb"\S*", "alphanum": rb"\w*"}
FILE_SUFFIX = re.compile(rb"\.(fa|fasta|nib|2bit|hsx)$")
NUMBER = r"(\d+(?:\.\d+)?[KM]|\d+)"
UNITS = {"K": 10**3, "M": 10**6}


@dataclass
class Specifier:
    text: str
    path: str
    record: bytes | None = None
    first: int = 0
    end: int | None = None
    subset: list[bytes] | None = None
    unmask: bool = False
    is_multiple: bool = False
    nameparse: str | None = None
    """None keeps a title's first word, and the empty text is LASTZ's own default."""
    nickname: str | None = None

    @property
    def is_whole_file(self) -> bool:
        """Whether its records are read as any input's are."""
        needs_titles = self.nameparse not in (None, *NAME_PATTERNS)
        return (self.record, self.first, self.end, self.subset) == (None, 0, None, None) and not (
            self.unmask or needs_titles
        )

    def name_of(self, title: bytes, number: int, mark: bytes = b"") -> bytes:
        """`mark` is the sign that the title follows in its file."""
        if self.nameparse == "full":
            return mark + title
        if self.nameparse is None:
            return b"".join(title.split()[:1])
        tag = self.nameparse.removeprefix("tag:").encode()
        if self.nameparse.startswith("tag:") and (found := re.search(re.escape(tag) + rb"(\w+)", title)):
            return found[1]
        word = re.findall(NAME_PATTERNS.get(self.nameparse, NAME_PATTERNS[""]), title.strip())[0]
        return FILE_SUFFIX.sub(b"", word) or b"seq%d" % (number + 1)


def parse_specifier(text: str, nameparse: str | None = None) -> Specifier:
    """A file that has this very name is meant as it is."""
    found = re.fullmatch(r"(?:([^:/]+)::)?(.+?)((?:\[[^][]*\])*)", text, re.DOTALL)
    if not found or os.path.lexists(text):
        return Specifier(text, text, nameparse=nameparse)
    own = Specifier(text, found[2], nameparse=nameparse, nickname=found[1])
    if os.path.isfile(file := own.path.rpartition("/")[0]):
        own.path, own.record = file, os.fsencode(own.path.rpartition("/")[2])
    for actions in re.findall(r"\[(.*?)\]", found[3]):
        for action in re.sub(rf"(^|,){NUMBER},{NUMBER}(?=,|$)", r"\1\2..\3", actions).split(","):
            _apply(own, action)
    return own


def _apply(own: Specifier, action: str) -> None:
    def number(text: str) -> int:
        return round(float(text[:-1]) * UNITS[text[-1]]) if text[-1] in UNITS else int(text)

    name, _, value = action.partition("=")
    if found := re.fullmatch(rf"{NUMBER}?\.\.{NUMBER}?|{NUMBER}#{NUMBER}", action):
        own.first = number(found[1] or found[3] or "1") - 1
        own.end = own.first + number(found[4]) if found[4] else number(found[2]) if found[2] else None
        if own.first < 0 or (own.end is not None and own.end <= own.first):
            raise SortigError(
                f"{own.text}: the subrange {action} must start at 1 or later, and not end before that"
            )
    elif action in ("multiple", "multi"):
        own.is_multiple = True
    elif action == "unmask":
        own.unmask = True
    elif name == "nameparse" and re.fullmatch("darkspace|alphanum|full|tag:.+", value):
        own.nameparse = value
    elif name == "nickname" and value.split() == [value]:
        own.nickname = value
    elif name == "subset" and value:
        lines = map(bytes.split, Path(value).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines())
        own.subset = [words[0] for words in lines if words and not words[0].startswith(b"#")]
        if not own.subset:
            raise SortigError(f"{value}: names no sequence; a subset has one name on each line")
    else:
        raise SortigError(
            f"{own.text}: [{action}] is no subrange, and no action that docs/alignment.md lists"
        )


class Excerpt(Dataset):
    """Its alignments are written with these names, and in the coordinates of the whole records."""

    names: list[bytes]
    skipped = 0
    sizes: np.ndarray
    is_multiple = False

    @staticmethod
    def extents(records: Dataset) -> tuple[bytes, np.ndarray, np.ndarray]:
        """Of any dataset: the names, one a line; each record's bases before its part; and its whole size."""
        if isinstance(records, Excerpt):
            return b"\n".join([*records.names, b""]), np.full(records.count, records.skipped), records.sizes
        names = b"".join(map(b"".join, records.name_lines(max(records.count, 1))))
        return names, np.zeros(records.count, np.int64), np.diff(records.bounds)


def read_excerpt(own: Specifier, engine: Engine) -> Excerpt:
    names, sizes = list[bytes](), list[int]()
    fasta = None if own.is_whole_file else _fasta(own, names, sizes)
    try:
        stream = ingest(InputFile("files", own.path, own.path), engine, fasta)
    except CompressionError as error:
        raise SortigError(f"{own.path}: {error}") from None
    packed = compress("excerpt", [stream], ["files"], engine)
    excerpt = Excerpt(packed.name, packed.reference, packed.records, packed.files)
    excerpt.refuse_blank()
    if own.is_whole_file:
        names = [own.name_of(title, at) for at, title in enumerate(Excerpt.extents(packed)[0].splitlines())]
    excerpt.names = [os.fsencode(own.nickname)] * len(names) if own.nickname else names
    excerpt.sizes = np.array(sizes) if sizes else np.diff(packed.bounds)
    excerpt.skipped, excerpt.is_multiple = own.first, own.is_multiple
    return excerpt


def _fasta(own: Specifier, names: list[bytes], sizes: list[int]) -> Iterator[bytes]:
    """The parts of the chosen records. It notes each one's name and whole size."""
    wanted = dict.fromkeys([own.record] if own.record else own.subset or ())
    for number, (mark, title, open_record) in enumerate(_records(own.path)):
        name = own.name_of(title, number, mark)
        if (own.record or own.subset) and not (name in wanted or title in wanted):
            continue
        wanted.pop(name if name in wanted else title, None)
        record = open_record()
        if own.first >= max(record.length, 1) or (own.end or 0) > record.length:
            raise SortigError(
                f"{own.text}: the subrange runs past the {record.length:,} bases of {os.fsdecode(name)}"
            )
        names.append(name)
        sizes.append(record.length)
        yield b">%d\n" % number
        for letters in record.letters(own.first, own.end or record.length):
            yield letters.upper() if own.unmask else letters
        yield b"\n"
        if own.record:
            return
    if wanted:
        raise SortigError(f"{own.path}: has no sequence named {os.fsdecode(next(iter(wanted)))}")


def _records(path: str) -> Iterator[tuple[bytes, bytes, Callable[[], twobit.Record]]]:
    """Each one's sign and title, and what opens it. A 2bit file is read only where it is asked for."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if order := twobit.BYTE_ORDERS.get(file.peek()[:4]):
                yield from ((b"", *own) for own in twobit.list_records(file.fileno(), order))
                return

    def record(parts: list[np.ndarray]) -> twobit.Record:
        letters = np.concatenate(parts)
        return twobit.Record(len(letters), lambda first, end: iter([letters[first:end].tobytes() + b"\n"]))

    def finished() -> tuple[bytes, bytes, Callable[[], twobit.Record]]:
        title = bytes(titles[: titles.index(b"\n")])
        del titles[: len(title) + 1]
        return b">", title, partial(record, parts)

    titles, parts = bytearray(), list[np.ndarray]()
    with ThreadPoolExecutor(1) as pool:
        for chunk in ChunkReader(path, pool, 1, keeps_text=True):
            titles += chunk.names.data
            rest, *later = np.split(chunk.bases & ASCII, chunk.starts)
            parts += [rest] if parts else []
            for start in later:
                if parts:
                    yield finished()
                parts = [start]
    if parts:
        yield finished()
