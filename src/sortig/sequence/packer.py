"""Rule `compress`: a dataset's characters become its packed reference."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sortig.compute.device.backlog import Backlog
from sortig.compute.device.base import Device
from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64, U8, U64, byte_swap, helper, kernel, lsr
from sortig.compute.telemetry import Recorder
from sortig.errors import SortigError
from sortig.io.folders import Folder
from sortig.io.held import HeldFolder, writer
from sortig.io.inputs import COMPRESSED, InputFile, InputStamp, Role
from sortig.io.parser import EACH_BYTE
from sortig.io.records import Records, check_files
from sortig.io.streams import ingest, joined_bases
from sortig.sequence.dataset import Dataset
from sortig.sequence.packed import SPARE_WORDS, mix
from sortig.sequence.reference import MASKS

MAX_BASES = 2**42
SEGMENT_CHARACTERS = 1 << 29


class Packed(NamedTuple):
    bases: U64
    other: U64
    lower: U64
    first: U64


def _empty_packed(device: Device, words: int) -> Packed:
    return Packed(device.empty(2 * words, np.uint64), *(device.empty(words, np.uint64) for _ in MASKS))


class ReferenceWriter:
    """The caller puts the next characters into `characters`, and calls `add`."""

    def __init__(self, device: Device, folder: Folder, files: ExitStack, most: int) -> None:
        self._device, self._folder, words = device, folder, most // 64 + 2
        self._writers = [
            files.enter_context(writer(folder, f"{name}.npy", np.uint64)) for name in Packed._fields
        ]
        self._backlog, self._characters = (
            files.enter_context(Backlog()),
            device.empty(8 * words, np.uint64),
        )
        self._words = self._left = self._fingerprint = 0
        self._empty_masks = list(MASKS)

    @property
    def characters(self) -> U8:
        return self._characters.view(np.uint8)[self._left :]

    def add(self, size: int) -> None:
        """Pack the whole words, and keep the rest for the next."""
        device, (count, self._left) = self._device, divmod(self._left + size, 64)
        with device.recorder.stage("pack", items=64 * count):
            packed, hashes = _empty_packed(device, count), device.empty(count, np.int64)
            device.run(_pack, count, self._characters, self._words, packed, hashes)
            self._fingerprint += device.offsets(hashes)[1]
            device.copy(self._characters[8 * count :][:8], self._characters)
            self._words += count
        with device.recorder.stage("write", bytes=40 * count):
            blank = [name for name in MASKS if not device.maximum(getattr(packed, name).view(np.uint32))]
            self._empty_masks = [name for name in self._empty_masks if name in blank]
            self._backlog.add(device, partial(self._write, packed, blank))

    def _write(self, packed: Packed, blank: list[str]) -> None:
        for name, own, array in zip(Packed._fields, self._writers, packed, strict=True):
            if name in blank:
                own.skip(array)
            else:
                own.append(self._device, array)

    def finish(self) -> None:
        """At least one position lies past the end. It is no base, so it stops the last windows."""
        self._device.copy(self._device.zeros(64 - self._left, np.uint8), self.characters)
        self.add(64 - self._left)
        self._backlog.wait()
        for own in self._writers:
            own.append_host(np.zeros(SPARE_WORDS, np.uint64))

    def seal(self, summary: dict[str, int]) -> Folder:
        """Once its files are closed."""
        fingerprint = f"{self._fingerprint % 2**64:016x}"
        return self._folder.seal(
            "reference", **summary, fingerprint=fingerprint, empty_masks=self._empty_masks
        )


def summarise(files: Sequence[Records], recorder: Recorder) -> dict[str, int]:
    """Check that the files fit together, and record their totals and warnings."""
    check_files(files)
    for file in files:
        for warning in file.warnings:
            recorder.warn(warning)
    summary = {
        "records": sum(file.count for file in files),
        "bases": sum(file.bases for file in files),
        "skipped_bases": sum(file.skipped_bases for file in files),
    }
    if summary["bases"] > MAX_BASES:
        raise SortigError(
            f"{files[0].path}: its dataset has {summary['bases']:,} bases, "
            f"and the limit is {MAX_BASES:,}; split it"
        )
    recorder.summary |= summary
    return summary


def compress(
    name: str, streams: Sequence[Folder], roles: Sequence[Role], engine: Engine, held_bytes: int = 0
) -> Dataset:
    """Pack the streams' bases. Their records are moved into the dataset, so the streams are used up.

    The reference stays in memory if it fits `held_bytes` at a byte a base.
    """
    recorder = engine.recorder
    files = list(map(Records, (Folder(own / "records", "records") for own in streams), roles))
    summary, text = summarise(files, recorder), joined_bases(streams)
    if text.size != summary["bases"]:
        raise streams[0].damaged(f"the streams hold {text.size} bases, not {summary['bases']}")
    array_bytes = 8 * (text.size // 32 + 2 + SPARE_WORDS)

    def work(device: Device) -> Folder:
        most = max(64, min(text.size, SEGMENT_CHARACTERS, device.budget // 4))
        with recorder.stage("compress", items=text.size, bytes=text.size), ExitStack() as stack:
            folder = HeldFolder(array_bytes) if text.size < held_bytes else Folder.temporary(engine.tmp_dir)
            packer = ReferenceWriter(device, folder, stack, most)
            for start in range(0, text.size, most):
                with recorder.stage("read", bytes=(size := min(most, text.size - start))):
                    device.fill(packer.characters[:size], partial(text.read, origin=start))
                packer.add(size)
                recorder.progress(f"compress: {(start + size) / text.size:.0%}")
            packer.finish()
        return packer.seal(summary)

    reference = engine.for_job("compress", text.size).run(work, 4 * min(text.size, SEGMENT_CHARACTERS))
    records = Folder.temporary(engine.tmp_dir)
    for number, file in enumerate(files):
        shutil.move(file.folder.path, records / str(number))
    dataset = Dataset.open(name, reference, records, roles)
    dataset.summary = recorder.summary
    dataset.stamps = [InputStamp.parse(own.facts["input"]) for own in streams]
    return dataset


def check_records(dataset: Dataset, engine: Engine, *, may_be_blank: bool) -> None:
    """Warn of each file that has no records."""
    if not may_be_blank:
        dataset.refuse_blank()
    for file in dataset.files:
        if not file.count:
            engine.recorder.warn(f"{file.path}: holds no records")
    if not dataset.count:
        engine.recorder.summary["empty"] = True
        for given, status, _ in dataset.stamps:
            if status and not status.size and given.path.lower().endswith(COMPRESSED):
                raise SortigError(f"{given.path}: is truncated: it has no bytes, not even a header")


def pack_contigs(name: str, fasta: Path, engine: Engine) -> Dataset:
    """Rule `target`: ingest and compress in one job, on the CPU."""
    file = InputFile("files", str(fasta), str(fasta))
    return compress(name, [ingest(file, engine)], ["files"], engine.but(backend="cpu"))


def pack_characters(device: Device, characters: U64) -> tuple[U64, U64]:
    """The packed bases of some multiple of 64 characters, and the mask of their non-bases."""
    words = len(characters) // 8
    packed = _empty_packed(device, words)
    device.run(_pack, words, characters, 0, packed, device.empty(words, np.int64))
    return packed.bases, packed.other


@helper
def _differs(letters: int, letter: int) -> int:
    """Sets the top bit of each 5-bit byte that is not `letter`."""
    return (letters ^ letter * EACH_BYTE) + 0x7F * EACH_BYTE


@helper
def _gather_bits(flags: int) -> int:
    """The lowest bit of each byte, as one byte."""
    return lsr((flags & EACH_BYTE) * 0x0102040810204080, 56)


@helper
def _gather_codes(codes: int) -> int:
    """Eight bytes of 0 to 3 as 16 bits, the first on top."""
    codes = byte_swap(codes)
    codes = (codes | codes >> 6) & 0x000F000F000F000F
    codes = (codes | codes >> 12) & 0x000000FF000000FF
    return (codes | codes >> 24) & 0xFFFF


@kernel
def _pack(word: int, characters: U64, words_before: int, out: Packed, hashes: I64) -> None:
    """For each word of 64 characters: pack it, eight at a time. For each character c this is:

    other = chr(c & 0x7F) not in "ACGTUacgtu";  lower = c & 0x20;  first = c & 0x80
    code = 0 if other else (c >> 1 ^ c >> 2) & 3
    """
    earlier = later = other = lower = first = 0
    for octet in range(8):
        eight = characters[8 * word + octet]
        letters = eight & 0x1F * EACH_BYTE
        no_base = _differs(letters, 1) & _differs(letters, 3) & _differs(letters, 7)
        no_base = (no_base & _differs(letters | EACH_BYTE, 21)) >> 7 & EACH_BYTE
        codes = (eight >> 1 ^ eight >> 2) & 3 * (no_base ^ EACH_BYTE)
        earlier, later = earlier << 16 | lsr(later, 48), later << 16 | _gather_codes(codes)
        other |= _gather_bits(no_base) << 8 * octet
        lower |= _gather_bits(eight >> 5 & ~no_base) << 8 * octet
        first |= _gather_bits(eight >> 7) << 8 * octet
    out.bases[2 * word], out.bases[2 * word + 1] = earlier, later
    out.other[word], out.lower[word], out.first[word] = other, lower, first
    hashes[word] = mix(mix(mix(mix(mix(mix(words_before + word) + earlier) + later) + other) + lower) + first)
