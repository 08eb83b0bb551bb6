"""A sample's sorted and indexed BAM file."""

import gzip
import re
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64
from sortig.errors import SortigError
from sortig.io.bam_index import BamIndex
from sortig.io.bgzf import BgzfWriter
from sortig.io.folders import Folder
from sortig.io.pages import Page
from sortig.io.records import Records
from sortig.io.sorted_rows import ByteRows, RowSorter
from sortig.mapping.bam_records import MOST_NAME_BYTES, BamBatch, measure_record, write_record
from sortig.mapping.libraries import load_records
from sortig.mapping.matrices import Masked
from sortig.mapping.read_alignments import align_reads
from sortig.mapping.reads import Reads
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.read_text import TextReader, find_lines
from sortig.version import __version__

BAD_CONTIG_NAME = re.compile(rb"(?m)^(?:[*=].*|.*[^0-9A-Za-z!#$%&*+./:;=?@^_|~\n-].*|)\n")


def contig_names(target: Dataset) -> bytes:
    """One a line, once SAM is seen to allow each record."""
    names, path = b"".join(map(b"".join, target.name_lines(max(target.count, 1)))), target.files[0].path
    if found := BAD_CONTIG_NAME.search(names):
        raise SortigError(
            f"{path}: SAM does not allow the name {found[0].decode(errors='replace').strip()!r}; "
            "a name must not be empty, start with * or =, or hold a bracket, a quote, a comma or a backslash"
        )
    for empty in np.flatnonzero(np.diff(target.bounds) == 0):
        raise SortigError(
            f"{path}: SAM does not allow {names.split()[empty].decode()}, which has no bases; remove it"
        )
    return names


class BamFile:
    def __init__(
        self,
        device: Device,
        target: Dataset,
        contigs: Masked,
        sample: Dataset,
        reads: Reads,
        excluded: Exclusions,
    ) -> None:
        self._device, self._contigs, self._sample, self._reads, self._excluded = (
            device,
            contigs,
            sample,
            reads,
            excluded,
        )
        self._names, self._lengths = contig_names(target), np.diff(target.bounds)
        self._shared = (
            find_lines(device, device.upload(np.frombuffer(self._names, np.uint8))),
            device.upload(target.bounds),
            device.upload(np.frombuffer(sample.name.encode(), np.uint8)),
        )
        self._readers = {file: TextReader(device, sample, file) for file in sample.files}
        self._key_bits = (2 * target.bases).bit_length()
        self._sorter = RowSorter(device, self._key_bits, allowance=device.room() // 3)

    def add(self, number: int, hits: I64) -> None:
        """A batch's hits. The batches must come in order."""
        device, (at, part), stage = self._device, self._reads.parts[number], self._device.recorder.stage
        library = self._reads.libraries[at]
        with stage("gaps", items=len(part)):
            records = load_records(device, self._sample.packed, library, part, self._excluded)
            found = align_reads(device, records, self._contigs, hits)
        with stage("text", items=len(part)):
            texts = [self._readers[file].text(part) for file in library.files]
        batch = BamBatch(
            records, found, texts[0], texts[-1], len(texts) == 2, library.fused_at, *self._shared
        )
        with stage("records", items=len(records.records.start)):
            self._sorter.add(self._records(batch, library.files[0]))

    def _records(self, batch: BamBatch, file: Records) -> ByteRows:
        device, count = self._device, 2 * len(batch.records.records.start)
        keys, bad_name, none = (
            device.empty(count, np.uint64),
            device.full(1, count, np.int64),
            device.empty(0, np.int64),
        )
        page = Page(device.empty(0, np.uint8), 0, none, none)
        sizes = device.column(measure_record, count, np.int32, batch, page, keys, bad_name)
        if (bad := device.item(bad_name, 0)) < count:
            name = (
                device.download(batch.first.titles.text).tobytes().split(b"\n")[bad].decode(errors="replace")
            )
            raise SortigError(
                f"{file.path}: SAM does not allow the read name {''.join(name.split()[:1])[:300]!r}; "
                f"it must be 1 to {MOST_NAME_BYTES} printable ASCII characters, without @"
            )
        slots = device.nonzero(sizes)
        keys, slots = device.sort(device.take(keys, slots), slots.view(np.uint64), high_bit=self._key_bits)
        places, size = device.offsets(device.take(sizes, slots))
        page = page._replace(text=device.empty(size, np.uint8), places=places)
        device.run(write_record, len(keys), batch, slots, page)
        return ByteRows(keys, places, page.text)

    def write(self, folder: Folder) -> None:
        name, index = f"{self._sample.name}.bam", BamIndex(self._device, self._lengths)
        with folder.create(name) as file, BgzfWriter(file, self._header()) as writer:
            for rows in self._sorter:
                index.add(rows)
                with self._device.recorder.stage("compress", bytes=len(rows.data)):
                    writer.append(self._device, rows.data)
                del rows
        with self._device.recorder.stage("index"), folder.create(f"{name}.{index.suffix}") as file:
            index.write(file, writer)

    def _header(self) -> bytes:
        contigs, group = (
            list(zip(self._names.split(), self._lengths.tolist(), strict=True)),
            self._sample.name,
        )
        text = b"@HD\tVN:1.6\tSO:coordinate\n" + b"".join(b"@SQ\tSN:%b\tLN:%d\n" % own for own in contigs)
        text += f"@RG\tID:{group}\tSM:{group}\tLB:{group}\tPL:ILLUMINA\n".encode()
        text += f"@PG\tID:sortig\tPN:sortig\tVN:{__version__}\n".encode()
        listed = (
            struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name, length) for name, length in contigs
        )
        return b"".join(
            [b"BAM\1", struct.pack("<i", len(text)), text, struct.pack("<i", len(contigs)), *listed]
        )


def is_own_bam(path: Path) -> bool:
    """Whether its header ends with sortig's line."""
    with suppress(OSError, EOFError, struct.error, zlib.error), gzip.open(path) as file:
        magic, size = struct.unpack("<4sI", file.read(8))
        return magic == b"BAM\1" and file.read(size).rpartition(b"@")[2].startswith(b"PG\tID:sortig\t")
    return False
