"""Removes the reads of a host, by the sampled k-mers that they share with its genome.

A read is the host's if those k-mers together hold enough different words of five bases. A microsatellite or a
run of A and T has few such words however long it is, so it takes no microbe's read away. A read with
fewer words gets points for them and for its covered share. A pair leaves if its mates have enough together.
"""

from collections.abc import Sequence

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.kernel.language import (
    U16,
    U32,
    U64,
    atomic_max,
    helper,
    kernel,
    local,
    lsr,
    mulhi,
    uint32,
)
from sortig.errors import SortigError
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder, Product
from sortig.mapping.long_reads import MAX_READ_LENGTH
from sortig.mapping.seeds import SeedShape, seed_at
from sortig.sequence.bits import next_bit
from sortig.sequence.dataset import Dataset
from sortig.sequence.packed import SPARE_WORDS, word_at
from sortig.sequence.read_text import MOST_BATCH_BASES, ReadBases, Resident, TextReader, record_parts
from sortig.sequence.subset import subset

K, SAMPLING = 25, 3
SLOTS_PER_KMER, SPARE_SLOTS = 1.3, 1 << 12
WORD_BASES, LEAST_MIXED_WORDS = 5, 26
"""A mixed word has A or T, and C or G. The others are common to unrelated genomes of a skewed composition."""
LOW_BITS = 0x155
POINTS_IF_COVERED, HOST = 60, 143
"""A word is a point, and a mixed one two. Mates that are all one repeat of six bases stay just below HOST."""
LEAST_SHARE = 20
"""A long read must also have one base in so many covered."""
MOST_SHORT_RECORDS = 1000
"""A host may be a list of primers or of vectors. With more short records it is a read set."""
CHUNK = 256
TABLE_FILE = "kmers.npy"


@helper
def _fingerprint(code: int) -> int:
    """Its top bits choose the slot, and its lowest the sample. An empty slot is 0."""
    return max(int(uint32(lsr(code, 2))), 1)


@helper
def _next_slot(slots: U32, slot: int) -> int:
    return 0 if slot + 1 == len(slots) else slot + 1


@kernel
def insert_kmers(chunk: int, bases: U64, other: U64, size: int, slots: U32) -> None:
    """For each chunk of the host: enter its k-mers. The greater of two keeps a slot, in whatever order."""
    position, end = chunk * CHUNK, min((chunk + 1) * CHUNK, size)
    while position < end:
        stop = next_bit(other, position, end + K - 1)
        for start in range(position, stop - K + 1):
            _, code, _ = seed_at(SeedShape(K, SAMPLING, False), bases, start)
            slot, own = mulhi(code, len(slots)), 0 if code & SAMPLING else _fingerprint(code)
            while own:
                held = atomic_max(slots, slot, own)
                slot, own = _next_slot(slots, slot), 0 if held == own else min(held, own)
        position = stop + 1


@helper
def _holds(slots: U32, code: int) -> bool:
    slot, own = mulhi(code, len(slots)), _fingerprint(code)
    while slots[slot] > own:
        slot = _next_slot(slots, slot)
    return slots[slot] == own


@kernel
def judge_read(read: int, reads: ReadBases, slots: U32, verdicts: U16) -> None:
    """For each read: its points, which are HOST if it is the host's by itself."""
    position, end = reads.bounds[read] + reads.shift, reads.bounds[read + 1] + reads.shift
    length, seen = end - position, local(4**WORD_BASES // 64)
    least = min(LEAST_MIXED_WORDS, 2 * max(length - WORD_BASES, 2) // 3)
    words = mixed = covered = covered_to = stop = 0
    while position + K <= end and not (mixed >= least and LEAST_SHARE * covered >= length):
        stop = next_bit(reads.other, position, end) if position >= stop else stop
        _, code, _ = seed_at(SeedShape(K, SAMPLING, False), reads.bases, position)
        if code & SAMPLING == 0 and position + K <= stop and _holds(slots, code):
            for part in range(0 if covered else 4**WORD_BASES // 64):
                seen[part] = 0
            for start in range(max(position, covered_to), position + K - WORD_BASES + 1):
                word = lsr(word_at(reads.bases, start), 64 - 2 * WORD_BASES)
                is_new, strong = ~seen[word >> 6] >> (word & 63) & 1, (word ^ word >> 1) & LOW_BITS
                words, mixed, covered = words + is_new, mixed + is_new * (0 < strong < LOW_BITS), covered + 1
                seen[word >> 6] |= 1 << (word & 63)
            covered_to = position + K - WORD_BASES + 1
        position += 1
    points = HOST if mixed >= least else words + mixed + POINTS_IF_COVERED * covered // max(length, 1)
    verdicts[read] = points if LEAST_SHARE * covered >= length else 0


def prepare_host(genome: Dataset, engine: Engine) -> Product:
    """Rule `host`: a hash table of the genome's sampled k-mers."""
    for file in genome.files:
        is_short = file.longest <= MAX_READ_LENGTH and file.count > MOST_SHORT_RECORDS
        if file.is_fastq or file.role != "files" or is_short:
            raise SortigError(
                f"{file.path}: holds reads, but a host must be a genome; give its assembly as FASTA"
            )
    packed, count = genome.packed, int(SLOTS_PER_KMER * genome.bases / (SAMPLING + 1)) + SPARE_SLOTS

    def work(device: Device) -> Folder:
        folder, slots = Folder.temporary(engine.tmp_dir), device.zeros(count, np.uint32)
        with engine.recorder.stage("insert", items=packed.size):
            for part in device.slices(packed.size // 64 + 1, 24):
                end = part.stop + SPARE_WORDS // 2
                bases, other = map(
                    device.upload, (packed.bases[2 * part.start : 2 * end], packed.other[part.start : end])
                )
                size = min(64 * part.stop, packed.size) - 64 * part.start
                device.run(insert_kmers, -(-size // CHUNK), bases, other, size, slots)
        with (
            engine.recorder.stage("write", bytes=slots.nbytes),
            ArrayWriter(folder / TABLE_FILE, np.uint32) as writer,
        ):
            writer.append(device, slots)
        return folder.seal("host", k=K)

    table = engine.for_job("host", packed.size).run(work, LEAST_WANTED + 4 * count + packed.size // 2)
    return Product({"host/": table}, engine.recorder.summary)


def remove_host(dataset: Dataset, hosts: Sequence[Folder], engine: Engine, held_bytes: int = 0) -> Dataset:
    """A pair leaves if either mate is any host's."""
    tables, recorder = [host.array(TABLE_FILE, ("uint32",), None) for host in hosts], engine.recorder
    packed, table_bytes = dataset.packed, max(table.nbytes for table in tables)
    packed_bytes = packed.bases.nbytes + packed.other.nbytes

    def work(device: Device) -> Dataset:
        with recorder.stage("host", items=dataset.bases):
            resident: Resident = None
            if 2 * packed_bytes + table_bytes < device.room():
                resident = device.upload(packed.bases), device.upload(packed.other)
            verdicts = [np.zeros(file.count, np.uint16) for file in dataset.files]
            for table in tables:
                _judge(device, dataset, table, verdicts, resident)
            _add_mates(dataset, verdicts)
        with recorder.stage("subset", items=dataset.bases):
            return subset(device, dataset, [own < HOST for own in verdicts], engine, held_bytes, resident)

    wanted = 2 * (table_bytes + packed_bytes) + min(8 * dataset.bases, 8 * MOST_BATCH_BASES)
    kept = engine.for_job("host", dataset.bases).run(work, LEAST_WANTED + wanted)
    recorder.summary["reads_removed"] = round(1 - kept.count / dataset.count, 4) if dataset.count else 0.0
    if dataset.count and not kept.count:
        recorder.summary["empty"] = True
        recorder.warn("every read is the host's, so none is left")
    return kept


def _judge(
    device: Device, dataset: Dataset, table: np.ndarray, verdicts: list[np.ndarray], resident: Resident
) -> None:
    slots = device.upload(table)
    for file, own in zip(dataset.files, verdicts, strict=True):
        reader = TextReader(device, dataset, file, resident)
        for part in record_parts(file, min(device.room(), MOST_BATCH_BASES)):
            found = device.column(judge_read, len(part), np.uint16, reader.bases(part), slots)
            np.maximum(some := own[part.start : part.stop], device.download(found), out=some)
            device.recorder.advance(part.stop, file.count)


def _add_mates(dataset: Dataset, verdicts: list[np.ndarray]) -> None:
    first, second, both = (
        [own for file, own in zip(dataset.files, verdicts, strict=True) if file.role == role]
        for role in ("r1", "r2", "interleaved")
    )
    for one, two in [*zip(first, second, strict=True), *((own[::2], own[1::2]) for own in both)]:
        two[:] = np.add(one, two, out=one)
