"""Folders of results: written whole or not at all, and checked against their manifest when opened."""

import filecmp
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from sortig.errors import SortigError
from sortig.io.files import MANIFEST, naming, peek_manifest, publishing, remove
from sortig.version import __version__

StrPath = str | os.PathLike[str]

FORMAT_VERSION = 1
UNSIGNED = ("uint32", "uint64")
ANY_COUNT = range(2**63)


class Folder:
    """Kernels trust the shapes of stored arrays, so a reader checks each fact as it takes it."""

    def __init__(self, path: StrPath, kind: str | None = None) -> None:
        """With a `kind`, its manifest, its format version and its files' sizes must be right."""
        self.path = Path(path)
        self.facts: dict[str, Any] = self._read_manifest(kind) if kind else {}

    @classmethod
    def temporary(cls, parent: Path | None) -> Self:
        """A new, empty folder, which is deleted with the object."""
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        folder = cls(tempfile.mkdtemp(prefix="sortig-", dir=parent))
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
        return folder

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        with naming(self / name), (self / name).open("wb") as file:
            yield file

    def write_array(self, name: str, values: np.ndarray) -> None:
        with self.create(name) as file:
            # NumPy's own writer would not say why a write failed.
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(values))
            file.write(values.ravel().data)

    def seal(self, kind: str, **facts: Any) -> Self:
        """Write the manifest. Call it last: it records the size of every file."""
        sizes = {name: path.stat().st_size for name, path in self.files().items() if "/" not in name}
        header = {"kind": kind, "format_version": FORMAT_VERSION, "sortig_version": __version__}
        self.facts = header | facts | {"files": sizes}
        with self.create(MANIFEST) as file:
            file.write(json.dumps(self.facts, indent=2).encode() + b"\n")
        return self

    def files(self, prefix: str = "") -> dict[str, Path]:
        """All that it holds, by their paths within it. Once sealed, only what sortig put there."""
        names = [*self.facts["files"], MANIFEST] if self.facts else []
        paths = [self / name for name in names] or self.path.rglob("*")
        return {f"{prefix}{path.relative_to(self.path)}": path for path in sorted(paths) if path.is_file()}

    def move_to(self, path: Path, *, sync: bool = False) -> None:
        """Replace whatever is at `path`. The folder is then no longer temporary."""
        with publishing({path: self.path}, sync=sync):
            self.path = path

    def _read_manifest(self, kind: str) -> dict[str, Any]:
        try:
            manifest = json.loads((self / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise SortigError(
                    f"{self.path}: has format version {manifest['format_version']}, but sortig {__version__} "
                    f"reads up to version {FORMAT_VERSION}; upgrade sortig"
                )
            if manifest["kind"] != kind:
                raise SortigError(f"{self.path}: holds {manifest['kind']}, not {kind}")
            for name, size in manifest["files"].items():
                if (found := (self / name).stat().st_size) != size:
                    raise self.damaged(f"{name} has {found} bytes, not {size}")
        except (FileNotFoundError, NotADirectoryError) as error:
            missing = Path(error.filename).name
            raise SortigError(f"{self.path}: holds no whole {kind}: {missing} is missing") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self.damaged(f"{MANIFEST} cannot be read ({error!r})") from None
        return manifest

    def damaged(self, cause: str) -> SortigError:
        return SortigError(f"{self.path}: is damaged: {cause}")

    def fact(self, key: str, kind: type | tuple[type, ...]) -> Any:
        if key not in self.facts:
            raise self.damaged(f"{MANIFEST} has no `{key}`")
        if not isinstance(self.facts[key], kind):
            raise self.bad_fact(key)
        return self.facts[key]

    def number(self, key: str, valid: range = ANY_COUNT) -> int:
        if (value := self.fact(key, int)) not in valid:
            raise self.bad_fact(key)
        return value

    def bad_fact(self, key: str) -> SortigError:
        return self.damaged(f"{MANIFEST} has {self.facts[key]!r} for `{key}`")

    def file(self, name: str) -> Path:
        """A file whose size the manifest has vouched for."""
        if name not in self.facts["files"]:
            raise self.damaged(f"{MANIFEST} does not list {name}")
        return self / name

    def read(self, name: str, dtype: DTypeLike, first: int, count: int) -> np.ndarray:
        """Up to `count` values of a file without a header, as a view."""
        left = self.size(name) // np.dtype(dtype).itemsize - first
        return self.view(name, dtype, first, max(min(count, left), 0))

    def size(self, name: str) -> int:
        return (self / name).stat().st_size

    def view(self, name: str, dtype: DTypeLike, first: int, count: int) -> np.ndarray:
        """Exactly `count` values, mapped."""
        offset = first * np.dtype(dtype).itemsize
        return np.asarray(np.memmap(self / name, dtype, "r", offset, count) if count else np.empty(0, dtype))

    def array(self, name: str, dtypes: tuple[str, ...], *shape: int | None) -> np.ndarray:
        """Map an array. None in `shape` stands for any length."""
        try:
            array = np.lib.format.open_memmap(self.file(name), mode="r")
        except (ValueError, TypeError, SyntaxError, TokenError, OverflowError):
            raise self.damaged(f"the header of {name} cannot be read") from None
        sizes = zip(shape, array.shape, strict=False)
        fits = array.ndim == len(shape) and all(wanted in (None, found) for wanted, found in sizes)
        fills_file = array.offset + array.nbytes == self.facts["files"][name]
        if not (fits and fills_file and array.dtype in dtypes and array.flags.c_contiguous):
            raise self.damaged(f"{name} holds {array.dtype} {array.shape}, which {MANIFEST} contradicts")
        return np.asarray(array)


class Product:
    """What a stage made for its user: some files, each with its place in a dataset's or a study's folder."""

    def __init__(self, folders: Mapping[str, Folder], summary: dict[str, Any]) -> None:
        """`folders` are named by what goes before their files' names."""
        self.folders = folders
        self.summary = summary
        """Its figures of `datasets.tsv`, and its `warnings`."""

    @property
    def files(self) -> dict[str, Path]:
        return {name: path for at, own in self.folders.items() for name, path in own.files(at).items()}

    def save(self, folder: StrPath) -> None:
        """Write the files that the workflow writes for this product under `<name>/`."""
        files = {Path(folder, name): path for name, path in self.files.items()}
        earlier = [
            manifest.with_name(name)
            for manifest in files
            if manifest.name == MANIFEST and (facts := peek_manifest(manifest.parent))
            for name in (*facts["files"], MANIFEST)
        ]
        # Text files have no manifest. An earlier result shows by the header of the table that came with them.
        if not any(_header(path) == _header(files[path]) for path in files if path.name in OWN_TABLES):
            for path in filter(os.path.lexists, files.keys() - earlier):
                if path.is_file() and filecmp.cmp(path, files[path], shallow=False):
                    continue
                raise SortigError(f"{path}: was not made by sortig; move it away, or save to another folder")
        with publishing(files, copy=True, sync=True):
            for path in earlier:
                remove(path)


OWN_TABLES = ("contigs.tsv", "mapping.tsv", "alignments.tsv")


def _header(table: Path) -> bytes:
    if not table.is_file():
        return b""
    with table.open("rb") as file:
        return file.readline(1000)
