"""A folder's arrays, held in host memory, where no later process needs them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.backlog import Backlog
from sortig.compute.device.base import Array, Device
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder
from sortig.io.inputs import QUALITIES_FILE
from sortig.io.records import NAMES_FILE, STARTS_FILE


class HeldArray(AbstractContextManager["HeldArray"]):
    """It grows as an `ArrayWriter` does. Pages that are never written take no memory."""

    def __init__(self, most_bytes: int, dtype: DTypeLike) -> None:
        self._bytes, self._dtype, self._end = np.zeros(most_bytes, np.uint8), dtype, 0

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def values(self) -> np.ndarray:
        return self._bytes[: self._end].view(self._dtype)

    def _claim(self, array: Array) -> np.ndarray:
        start, self._end = self._end, self._end + array.nbytes
        if self._end > len(self._bytes):
            raise MemoryError
        return self._bytes[start : self._end]

    def append(self, device: Device, array: Array) -> None:
        device.download_into(array, self._claim(array))

    def skip(self, array: Array) -> None:
        self._claim(array)

    def append_host(self, values: np.ndarray) -> None:
        self._claim(values)[:] = values.view(np.uint8)


class HeldFolder(Folder):
    def __init__(self, most_bytes: int) -> None:
        super().__init__("memory")
        self._most_bytes, self._arrays = most_bytes, dict[str, HeldArray]()

    def writer(self, name: str, dtype: DTypeLike) -> HeldArray:
        return self._arrays.setdefault(name, HeldArray(self._most_bytes, dtype))

    def seal(self, kind: str, **facts: Any) -> Self:
        self.facts = facts
        return self

    def array(self, name: str, dtypes: tuple[str, ...], *shape: int | None) -> np.ndarray:
        return self._arrays[name].values

    def size(self, name: str) -> int:
        return self._arrays[name].values.nbytes

    def view(self, name: str, dtype: DTypeLike, first: int, count: int) -> np.ndarray:
        return self._arrays[name].values[first : first + count]


def writer(folder: Folder, name: str, dtype: DTypeLike) -> AbstractContextManager[ArrayWriter | HeldArray]:
    return folder.writer(name, dtype) if isinstance(folder, HeldFolder) else ArrayWriter(folder / name, dtype)


def dataset_folders(parent: Path | None, files: int, held_bytes: int) -> tuple[Folder, Folder, list[Folder]]:
    """For a reference, its records, and those of each file. Each held array has `held_bytes`."""
    if held_bytes:
        return HeldFolder(held_bytes), HeldFolder(0), [HeldFolder(held_bytes) for _ in range(files)]
    reference, records = Folder.temporary(parent), Folder.temporary(parent)
    for at in range(files):
        (records / str(at)).mkdir()
    return reference, records, [Folder(records / str(at)) for at in range(files)]


@contextmanager
def record_writers(
    device: Device, folder: Folder, keeps_text: bool
) -> Iterator[Callable[[Array, Array, Array], None]]:
    """It appends some records' starts, names and qualities."""
    with ExitStack() as stack:
        files = [(STARTS_FILE, np.int64), (NAMES_FILE, np.uint8), *[(QUALITIES_FILE, np.uint8)] * keeps_text]
        writers = [stack.enter_context(writer(folder, *own)) for own in files]
        backlog = stack.enter_context(Backlog())

        def append(*arrays: Array) -> None:
            for own, array in zip(writers, arrays, strict=False):
                own.append(device, array)

        yield lambda *arrays: backlog.add(device, partial(append, *arrays))
