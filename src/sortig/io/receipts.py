"""A receipt says what made a job's files, and how to know them again.

Receipts hold paths and times, so they stand apart from the products, in `<outdir>/.sortig/<name>/`.
"""

import hashlib
import mmap
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from sortig.io.checksums import written_crc
from sortig.io.files import read_json, write_json
from sortig.io.inputs import InputFile, InputStamp, file_status, remembered_crc

RECEIPTS = ".sortig"
SAMPLES, SAMPLE_BYTES = 16, 1 << 14
ALWAYS_READ_BYTES, SECTOR_BYTES = 64 << 20, 512


class OutputStamp(NamedTuple):
    """A crash can leave a file its size and times, but not its data. Its CRC costs less than a sync."""

    size: int
    sample: str
    """A digest of evenly spaced samples."""
    crc: int
    boot: str
    """The boot of the machine whose cache may alone hold the data. Empty if the file was synced."""

    @classmethod
    def of(cls, path: Path, threads: int = 1, *, will_sync: bool = False) -> "OutputStamp":
        return cls(
            path.stat().st_size, _sample(path), written_crc(path, threads), "" if will_sync else _boot()
        )

    def matches(self, path: Path) -> bool:
        """Whether the file is as it was written. A large one is read whole only after another boot."""
        if not (status := file_status(str(path))) or status.size != self.size or _sample(path) != self.sample:
            return False
        is_trusted = self.size > ALWAYS_READ_BYTES and self.boot in ("", _boot())
        return is_trusted or remembered_crc(str(path), status, _boot()) == self.crc

    def is_torn(self, path: Path) -> bool:
        """Whether the file is as a crash leaves one: empty, or with sectors of zeros."""
        if not (status := file_status(str(path))) or status.size != self.size or not self.size:
            return bool(status and not status.size)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(bytes(min(SECTOR_BYTES, self.size))) >= 0 or data[-1] == 0


def _sample(path: Path) -> str:
    digest, last = hashlib.blake2b(digest_size=16), max(path.stat().st_size - SAMPLE_BYTES, 0)
    with path.open("rb", buffering=0) as file:
        for offset in sorted({last * sample // (SAMPLES - 1) for sample in range(SAMPLES)}):
            digest.update(os.pread(file.fileno(), SAMPLE_BYTES, offset))
    return digest.hexdigest()


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Receipt(NamedTuple):
    recipe: str
    """A digest of the settings of the job and of those before it. Empty if they are not known."""
    settings: dict[str, Any]
    inputs: dict[str, list[InputStamp]]
    """The files of each dataset that the result derives from."""
    outputs: dict[str, OutputStamp]
    """By their paths in the dataset's or the study's folder."""
    summary: dict[str, Any]
    outdated: str = ""
    """Why the last run found the result out of date, if it did."""

    def write(self, path: Path) -> None:
        write_json(path, self._asdict())

    def why_outdated(self) -> str:
        """As far as that shows without the config."""
        for stamps in self.inputs.values():
            plain = [stamp for stamp in stamps if stamp.status]
            if reason := why_changed(plain, [stamp.file for stamp in plain]):
                return reason
        return self.outdated


def receipt_path(outdir: Path, name: str, job: str) -> Path:
    return outdir / RECEIPTS / name / f"{job}.json"


def outcome_path(outdir: Path, name: str, job: str) -> Path:
    """The outcome's `status` is running, failed or ok. A job that ended adds its measurements."""
    return outdir / name / "logs" / f"{job}.json"


def read_receipt(outdir: Path, name: str, job: str) -> Receipt | None:
    """Of a job that left no such receipt, as in releases before 0.3.0, only the summary is known."""
    stored = read_json(receipt_path(outdir, name, job)) or read_json(outcome_path(outdir, name, job))
    if not isinstance(stored, dict) or "summary" not in stored or stored.get("status", "ok") != "ok":
        return None
    if stored.keys() != set(Receipt._fields):
        outdated = stored.get("superseded", "")
        return Receipt(outdated, {}, {}, {}, stored["summary"], outdated)
    inputs = {name: list(map(InputStamp.parse, stamps)) for name, stamps in stored["inputs"].items()}
    outputs = {name: OutputStamp(*stamp) for name, stamp in stored["outputs"].items()}
    return Receipt(**stored)._replace(inputs=inputs, outputs=outputs)


def read_receipts(outdir: Path, name: str, pattern: str = "*") -> dict[str, Receipt]:
    """A dataset's or a study's, by job."""
    jobs = sorted(path.stem for path in (outdir / RECEIPTS / name).glob(f"{pattern}.json"))
    return {job: receipt for job in jobs if (receipt := read_receipt(outdir, name, job))}


def why_changed(
    read: Sequence[InputStamp], files: Sequence[InputFile], packed: Sequence[InputStamp] = ()
) -> str:
    """How `files` differ from those that were `read`. One that is gone counts as it was last `packed`."""
    pairs = list(zip(files, read, strict=False))
    if len(files) != len(read) or any(a.role != b.file.role or not a.is_named_as(b.file) for a, b in pairs):
        return "the list of its files has changed"
    last = {stamp.file.path: stamp.crc for stamp in packed}
    for file, stamp in pairs:
        is_there = os.access(file.location, os.R_OK)
        if not (stamp.matches(file.location) if is_there else stamp.crc == last.get(file.path, stamp.crc)):
            return f"{file.path} has changed"
    return ""
