"""Compacts more nodes than the device can hold at once.

A *junction* is the k - 1 bases at a node's end, and belongs to the bucket of its minimizer. A node waits in
the first bucket that has one of its junctions. So when a bucket's turn comes, all nodes that meet at its
junctions are in it. They are joined there, and each longer node moves on to the next bucket of its ends, or
is a unitig:

    junctions' buckets   1     0     0     2     1
    nodes                 --a-- --b-- --c-- --d--        a, b and c wait in bucket 0, and d in 1
    after bucket 0        -------abc------- --d--        abc moves to 1; after that, both move to 2
    after bucket 2        ---------abcd----------

Nodes that all fit are compacted as one bucket.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, U32, U64, atomic_min, helper, kernel
from sortig.graph.chains import LARGEST, first_kmer_hash
from sortig.graph.circles import opened_at
from sortig.graph.compaction import MAX_NODES, Nodes, find_following, join_nodes, spell_chains
from sortig.io.buckets import bucket_groups
from sortig.sequence.buckets import BUCKETS, SequenceBuckets, bucket_of
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import FORWARD, REVERSE, oriented, twin_of
from sortig.sequence.views import Sequences, cursor_of, join, pack, select

BYTES_PER_NODE = 100
"""Compaction's peak, beside the bases."""
TEXT_COPIES = 3
DEALING_BYTES_PER_NODE = 80
UNITIG, CIRCLE = BUCKETS, BUCKETS + 1
"""Where a node goes when no bucket is left for it."""


class Ends(NamedTuple):
    """What is known of the ends of each node, or of each chain of them."""

    least_hash: I64
    """Of the k-mers that it was joined at. `chains.py` opens a cycle at the least, and so must this."""
    is_open: U8
    """Whether an end is joined to nothing."""


def _cost(nodes: np.ndarray | int, words: np.ndarray | int) -> np.ndarray:
    return np.asarray(nodes * BYTES_PER_NODE + words * 8 * TEXT_COPIES)


class Compactor:
    def __init__(self, device: Device, k: int, *, room: int, allowance: int) -> None:
        """`room` is what `finish` will have. Up to `allowance` bytes of waiting nodes stay on the device."""
        self._device, self._k, self._room = device, k, room
        self._held: list[tuple[Nodes, bool]] = []
        self._is_dealing = False
        # Single k-mers are most of the nodes, so they are stored in fewer bytes.
        self._kmers = SequenceBuckets(device, [np.uint32], allowance, length=k)
        self._longer = SequenceBuckets(device, [np.int64] * 2, room // 8)

    def add(self, nodes: Nodes, *, single_kmers: bool) -> None:
        """The nodes' text should hold little else."""
        self._held.append((nodes, single_kmers))
        del nodes
        count = sum(len(nodes.weight) for nodes, _ in self._held)
        words = sum(len(nodes.sequences.text) for nodes, _ in self._held)
        self._is_dealing |= count > MAX_NODES or bool(_cost(count, words) > self._room)
        while self._is_dealing and self._held:
            with self._device.recorder.stage("deal", items=len(self._held[-1][0].weight)):
                self._deal_new(*self._held.pop())

    def finish(self) -> Nodes:
        """The unitigs, forward and in the order of their text."""
        device, k = self._device, self._k
        if not self._is_dealing:
            nodes = join_nodes(device, [self._held.pop(0)[0] for _ in range(len(self._held))])
            return spell_chains(device, nodes, k, find_following(device, nodes.sequences, k))

        def costs() -> np.ndarray:
            counts = self._kmers.counts + self._longer.counts
            cost = _cost(counts, (self._kmers.bases + self._longer.bases) // 32 + counts)
            return np.maximum(cost, counts * (device.room() // MAX_NODES + 1))

        unitigs: list[Nodes] = []
        for buckets in bucket_groups(device, costs):
            with device.recorder.stage("buckets", items=len(buckets)):
                unitigs += self._move_on(*self._join_within(buckets), buckets.stop)
        return join_nodes(device, unitigs)

    def _deal_new(self, nodes: Nodes, single_kmers: bool) -> None:
        device = self._device
        bytes_per_node = DEALING_BYTES_PER_NODE + self._k // 4
        for part in device.slices(len(nodes.weight), bytes_per_node):
            sequences, weight = nodes.part(part)
            buckets = device.column(find_next_bucket, len(weight), np.uint64, sequences, self._k, 0)
            narrow, overflow = device.empty(len(weight), np.uint32), device.zeros(1, np.uint8)
            device.run(narrow_weights, len(weight), weight, narrow, overflow)
            if single_kmers and not device.item(overflow, 0):
                self._kmers.deal(sequences, [narrow], buckets)
            else:
                self._longer.deal(sequences, [weight, device.full(len(weight), LARGEST, np.int64)], buckets)

    def _join_within(self, buckets: range) -> tuple[Nodes, Ends]:
        device, k = self._device, self._k
        kmers, (counts,) = self._kmers.take(buckets)
        longer, (weight, least_hash) = self._longer.take(buckets)
        nodes = Nodes(join(device, [longer, kmers]), device.concatenate([weight, counts]))
        least_hash = device.concatenate([least_hash, device.full(len(counts), LARGEST, np.int64)])
        del kmers, counts, longer, weight
        count, first, end = len(nodes.weight), buckets.start, buckets.stop
        ends = Ends(least_hash, device.empty(count, np.uint8))
        following = find_following(device, nodes.sequences, k, loops=True)
        device.run(keep_own_junctions, count, nodes.sequences, k, first, end, following, ends)
        owners = device.empty(count, np.int32)
        chains = spell_chains(device, nodes, k, following, owners)
        size = len(chains.weight)
        joined = Ends(device.full(size, LARGEST, np.int64), device.zeros(size, np.uint8))
        device.run(gather_ends, count, owners, ends, joined)
        return chains, joined

    def _move_on(self, chains: Nodes, ends: Ends, first_bucket: int) -> list[Nodes]:
        """Deal the chains that wait for a later bucket, and return the others."""
        device, count = self._device, len(chains.weight)
        buckets = device.column(find_next_bucket, count, np.uint64, chains.sequences, self._k, first_bucket)
        device.run(set_circles_apart, count, ends.is_open, buckets)
        buckets, order = device.sort(buckets, device.arange(count, np.uint32), high_bit=CIRCLE.bit_length())
        bounds = device.search(buckets, np.arange(CIRCLE + 1))
        del buckets
        waiting, linear, circular = (order[a:b] for a, b in pairwise([0, *bounds[UNITIG:], count]))
        values = [device.take(chains.weight, waiting), device.take(ends.least_hash, waiting)]
        self._longer.put(select(device, chains.sequences, waiting), values, bounds[: BUCKETS + 1])
        hashes = device.take(ends.least_hash, circular)
        circles = opened_at(device, select(device, chains.sequences, circular), hashes, self._k)
        return [
            Nodes(pack(device, select(device, chains.sequences, linear)), device.take(chains.weight, linear)),
            Nodes(circles, device.take(chains.weight, circular)),
        ]


@helper
def junction_bucket(nodes: Sequences, x: int, k: int) -> int:
    """Of the junction that the oriented node starts with."""
    return bucket_of(nodes.text, cursor_of(nodes, x), k - 1)


@kernel
def find_next_bucket(node: int, nodes: Sequences, k: int, first_bucket: int, buckets: U64) -> None:
    """For each node: the first bucket from `first_bucket` on that has one of its junctions, or UNITIG."""
    least = UNITIG
    for strand in range(FORWARD, REVERSE + 1):
        bucket = junction_bucket(nodes, oriented(node, strand), k)
        if bucket >= first_bucket:
            least = min(least, bucket)
    buckets[node] = least


@kernel
def narrow_weights(node: int, weight: I64, narrow: U32, overflow: U8) -> None:
    """For each node: its weight in 32 bits, or a flag that one needs more."""
    narrow[node] = weight[node]
    if weight[node] >> 32:
        overflow[0] = 1


@kernel
def keep_own_junctions(
    node: int, nodes: Sequences, k: int, first: int, end: int, following: I32, ends: Ends
) -> None:
    """For each node: undo its joins at junctions of other buckets, where more nodes may meet."""
    ends.is_open[node] = 0
    for strand in range(FORWARD, REVERSE + 1):
        x = oriented(node, strand)
        if following[twin_of(x)] != NONE and first <= junction_bucket(nodes, x, k) < end:
            ends.least_hash[node] = min(ends.least_hash[node], first_kmer_hash(nodes, x, k))
        else:
            following[twin_of(x)] = NONE
            ends.is_open[node] = 1


@kernel
def gather_ends(node: int, owners: I32, nodes: Ends, chains: Ends) -> None:
    """For each node: tell its chain of its ends."""
    chain = owners[node]
    if nodes.least_hash[node] < chains.least_hash[chain]:
        atomic_min(chains.least_hash, chain, nodes.least_hash[node])
    if nodes.is_open[node]:
        chains.is_open[chain] = 1


@kernel
def set_circles_apart(chain: int, is_open: U8, buckets: U64) -> None:
    """For each chain: send it to CIRCLE if both its ends were joined."""
    if not is_open[chain]:
        buckets[chain] = CIRCLE
