"""The product `distances`: exact k-mer similarities between every pair of datasets."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from sortig.compute.device.cpu import CpuDevice
from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I32, I64, helper, kernel
from sortig.counts.slabs import TableReader, slabs
from sortig.counts.table import CountTable
from sortig.counts.threshold import solid_count
from sortig.errors import SortigError
from sortig.io.folders import Folder, Product
from sortig.io.text import write_rows

COLUMNS = (
    "a b kmers_a kmers_b shared jaccard containment_a containment_b ani bray_curtis min_count_a min_count_b"
)
TALLY_CELLS = 1 << 25
"""The most cells in all copies of the tally. Each thread has its own copy, as far as they fit."""


class Member(NamedTuple):
    name: str
    table: CountTable
    """Its canonical counts."""
    min_count: int | Literal["auto"]


class Overlaps(NamedTuple):
    """For each thread, a triangle with a cell for each pair a <= b. A dataset's own totals are at a = b."""

    kmers: I64
    lesser_counts: I64
    """The sum of the lesser count of each shared k-mer."""


@helper
def pair_cell(a: int, b: int) -> int:
    return (b * (b + 1) >> 1) + a


@kernel
def tally_pairs(thread: int, threads: int, starts: I64, tables: I32, counts: I64, overlaps: Overlaps) -> None:
    """For each thread's share of a slab's distinct keys: tally the pairs of tables that hold them."""
    keys, own = len(starts) - 1, thread * (len(overlaps.kmers) // threads)
    for key in range(keys * thread // threads, keys * (thread + 1) // threads):
        for b in range(starts[key], starts[key + 1]):
            for a in range(starts[key], b + 1):
                cell = own + pair_cell(tables[a], tables[b])
                overlaps.kmers[cell] += 1
                overlaps.lesser_counts[cell] += min(counts[a], counts[b])


def compare_counts(members: Sequence[Member], k: int, engine: Engine) -> Product:
    recorder, threads, folder = engine.recorder, engine.threads, Folder.temporary(engine.tmp_dir)
    names, least = [own.name for own in members], [_threshold(own, k) for own in members]
    readers = list(map(TableReader, (own.table for own in members), least))
    cells = pair_cell(0, len(names))
    copies = max(1, min(threads, TALLY_CELLS // cells))
    tallies = Overlaps(*(np.zeros(copies * cells, np.int64) for _ in Overlaps._fields))
    with (
        recorder.stage("distances", items=sum(reader.size for reader in readers)),
        CpuDevice(0, threads, recorder) as device,
    ):
        for slab in slabs(device, readers):
            device.run(tally_pairs, copies, copies, slab.starts, slab.tables, slab.counts, tallies)
    overlaps = Overlaps(*(tally.reshape(copies, cells).sum(axis=0) for tally in tallies))

    with recorder.stage("write", items=cells - len(names)), folder.create("distances.tsv") as file:
        pairs = combinations(range(len(names)), 2)
        write_rows(file, [COLUMNS.split()])
        write_rows(
            file, ([names[a], names[b], *_measures(overlaps, a, b, k), least[a], least[b]] for a, b in pairs)
        )
    for at, name in enumerate(names):
        if not overlaps.kmers[pair_cell(at, at)]:
            recorder.warn(f"no {k}-mer occurs {least[at]} or more times in {name}")
    recorder.summary["dataset_pairs"] = cells - len(names)
    if len(names) < 2:
        recorder.warn(f"no distances: the study's only dataset is {names[0]}")
        recorder.summary["empty"] = True
    return Product({"": folder}, recorder.summary)


def _threshold(member: Member, k: int) -> int:
    table = member.table
    least = solid_count(table.spectrum, k) if member.min_count == "auto" else member.min_count
    if table.k != k or table.min_count > least:
        raise SortigError(
            f"{member.name} was counted with another k, or a higher min_count; set them in the config"
        )
    return least


def _measures(overlaps: Overlaps, a: int, b: int, k: int) -> list[int | str]:
    """A share of nothing is 0, so a dataset without k-mers is unlike all others."""
    cells = [pair_cell(a, a), pair_cell(b, b), pair_cell(a, b)]
    (kmers_a, kmers_b, shared), (total_a, total_b, lesser) = (tally[cells].tolist() for tally in overlaps)
    containments = shared / max(kmers_a, 1), shared / max(kmers_b, 1)
    jaccard = shared / max(kmers_a + kmers_b - shared, 1)
    total = max(total_a + total_b, 1)
    ratios = jaccard, *containments, max(containments) ** (1 / k), (total - 2 * lesser) / total
    return [kmers_a, kmers_b, shared, *(f"{ratio:.10g}" for ratio in ratios)]
