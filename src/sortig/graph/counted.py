"""The unitigs of a dataset's counted k-mers."""

from collections import Counter

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import kernel
from sortig.graph.compaction import Nodes
from sortig.graph.compactor import Compactor
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.pool import Pooled
from sortig.sequence.views import Sequences, views
from sortig.sort.budget import ample_bytes, size_blocks
from sortig.sort.kmers import count_kmers
from sortig.sort.table import TableSettings
from sortig.sort.tallies import Counted
from sortig.sort.windows import Windows

WANTED_BYTES_PER_BASE = 12
"""For reads, most of whose k-mers repeat or are dropped. It is modest, so that small jobs share a GPU."""


@kernel
def view_rows(item: int, nodes: Sequences, k: int) -> None:
    """For each counted k-mer: a view of its row of keys."""
    nodes.start[item] = item * ((k + 31) & ~31)
    nodes.length[item] = k


def counted_unitigs(
    device: Device, packed: Pooled, table: TableSettings, histogram: Counter[int], excluded: Exclusions
) -> Nodes:
    """Every k-mer is added to the `histogram`, whatever its count."""
    room = device.room()
    # Most of the room is for counting. The k-mers that it gives wait in the rest, and in the margin.
    counting = min(room * 7 // 8, ample_bytes(table, packed.size))
    compactor = Compactor(device, table.k, room=room, allowance=min(room * 9 // 8 - counting, room * 5 // 8))
    with device.recorder.stage("count", items=packed.size):
        sizes, kmers = size_blocks(table, packed.size, counting), 0
        for counted in count_kmers(Windows(device, packed, table, sizes, excluded), histogram):
            kmers += len(counted.counts)
            nodes = [_as_nodes(device, counted, table.k)]
            del counted
            compactor.add(nodes.pop(), single_kmers=True)
    with device.recorder.stage("compact", items=kmers):
        return compactor.finish()


def _as_nodes(device: Device, counted: Counted, k: int) -> Nodes:
    text = device.concatenate([counted.keys, device.zeros(SPARE_WORDS, np.uint64)])
    kmers = views(device, text, len(counted.counts))
    device.run(view_rows, len(counted.counts), kmers, k)
    return Nodes(kmers, counted.counts)
