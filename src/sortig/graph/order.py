"""Numbers and orients unitigs by their bases alone, so that neither depends on how they were compacted."""

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import U32, U64, kernel
from sortig.graph.chains import first_kmer_hash
from sortig.graph.compaction import Nodes, empty_nodes, link
from sortig.graph.links import Graph
from sortig.sequence.cursors import canonical, compare_bases, read_word
from sortig.sequence.packed import top_bases
from sortig.sequence.strands import REVERSE, number_of, oriented
from sortig.sequence.views import Sequences, cursor_of, length_of, pack
from sortig.sort.substrings import order_rows


@kernel
def key_by_hash(unitig: int, unitigs: Sequences, k: int, keys: U64, order: U32) -> None:
    """For each unitig: the lesser hash of its two strands' first k-mers, and that strand."""
    forward = first_kmer_hash(unitigs, oriented(unitig), k)
    reverse = first_kmer_hash(unitigs, oriented(unitig, REVERSE), k)
    keys[unitig] = min(forward, reverse)
    order[unitig] = oriented(unitig, reverse < forward)


@kernel
def key_by_end_kmer(unitig: int, unitigs: Sequences, k: int, keys: U64, strands: U32) -> None:
    """For each unitig: the lesser canonical k-mer of its two ends, and the strand that starts there."""
    text, start, words = unitigs.text, cursor_of(unitigs, oriented(unitig)), (k + 31) >> 5
    first = canonical(text, start, k)
    last = canonical(text, cursor_of(unitigs, oriented(unitig, REVERSE)), k)
    order = compare_bases(text, last, text, first, k)
    strands[unitig] = oriented(unitig, order < 0 or (order == 0 and first != start))
    for word in range(words):
        mask = top_bases(min(k - 32 * word, 32))
        keys[unitig * words + word] = read_word(text, (last if order < 0 else first) + 32 * word) & mask


@kernel
def view_oriented(item: int, unitigs: Nodes, order: U32, out: Nodes) -> None:
    """For each unitig in the new order: its bases and its weight."""
    x = order[item]
    out.sequences.start[item] = cursor_of(unitigs.sequences, x)
    out.sequences.length[item] = length_of(unitigs.sequences, x)
    out.weight[item] = unitigs.weight[number_of(x)]


def numbered_by_hash(device: Device, unitigs: Nodes, k: int) -> Graph:
    """For assembly, whose later steps break ties by number."""
    count = len(unitigs.weight)
    keys, order = device.empty(count, np.uint64), device.empty(count, np.uint32)
    device.run(key_by_hash, count, unitigs.sequences, k, keys, order)
    order = device.sort(keys, order)[1]
    del keys
    unitigs = _in_order(device, unitigs, order)
    return link(device, *unitigs, k)


def numbered_by_end_kmer(device: Device, unitigs: Nodes, k: int) -> Graph:
    """For the product `unitigs`."""
    count, words = len(unitigs.weight), -(-k // 32)
    keys, strands = device.empty(count * words, np.uint64), device.empty(count, np.uint32)
    device.run(key_by_end_kmer, count, unitigs.sequences, k, keys, strands)
    order = device.take(strands, order_rows(device, keys, count, words))
    del keys, strands
    unitigs = _in_order(device, unitigs, order)
    return link(device, *unitigs, k)


def _in_order(device: Device, unitigs: Nodes, order: U32) -> Nodes:
    out = empty_nodes(device, unitigs.sequences.text, len(order))
    device.run(view_oriented, len(order), unitigs, order, out)
    return Nodes(pack(device, out.sequences), out.weight)
