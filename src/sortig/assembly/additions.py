"""The k-mers that the next graph gains, collected as stretches of sequence until they are needed.

Stretches that all fit the device are one bucket. Otherwise they are cut where the bucket of their k-mers
changes, so that every occurrence of a k-mer lands in the same one.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sortig.assembly.found import append, collect
from sortig.assembly.kmers import distinct_kmers, distinct_stretches
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows
from sortig.compute.kernel.language import I64, U64, kernel
from sortig.graph.compaction import Nodes, join_nodes, select_nodes
from sortig.io.buckets import bucket_groups
from sortig.sequence.buckets import BUCKET_BITS, BUCKETS, SequenceBuckets, bucket_of
from sortig.sequence.views import at_least, chunk_offsets, pack

BYTES_PER_OCCURRENCE = 80
"""To find the distinct k-mers, and then to look for them in the graph."""
DEALING_BYTES_PER_OCCURRENCE = 48
KMERS_PER_RUN = 3
"""Fewer than usually share a bucket in a row."""


@kernel
def split_by_bucket(stretch: int, found: Rows, stretches: Nodes, k: int) -> None:
    """For each stretch: append its runs of k-mers of one bucket, tagged with the depth and the bucket."""
    text, first = stretches.sequences.text, stretches.sequences.start[stretch]
    end = first + stretches.sequences.length[stretch] - k + 1
    bucket = bucket_of(text, first, k)
    for cursor in range(first + 1, end + 1):
        following = bucket_of(text, cursor, k) if cursor < end else BUCKETS
        if following != bucket:
            append(found, first, cursor - first + k - 1, stretches.weight[stretch] << BUCKET_BITS | bucket)
            first, bucket = cursor, following


@kernel
def split_tags(run: int, tags: I64, buckets: U64) -> None:
    """For each run: move the bucket out of its tag, which leaves the depth."""
    buckets[run] = tags[run] & BUCKETS - 1
    tags[run] >>= BUCKET_BITS


class _Stretches:
    """Of one kind: some held as they came, the rest dealt."""

    def __init__(self, device: Device, k: int, allowance: int) -> None:
        self._device, self._k = device, k
        self.held: list[Nodes] = []
        self._occurrences: list[int] = []
        self.dealt = SequenceBuckets(device, [np.int64], allowance)

    def hold(self, stretches: Nodes) -> None:
        self.held.append(stretches._replace(sequences=pack(self._device, stretches.sequences)))
        self._occurrences.append(chunk_offsets(self._device, stretches.sequences.length, 1, self._k - 1)[1])

    def release(self) -> Nodes:
        self._occurrences.clear()
        return join_nodes(self._device, [self.held.pop() for _ in range(len(self.held))])

    def take(self, buckets: range) -> Nodes:
        runs, (depth,) = self.dealt.take(buckets)
        return Nodes(runs, depth)

    def held_cost(self) -> int:
        size = sum(array.nbytes for part in self.held for array in (*part.sequences, part.weight))
        return BYTES_PER_OCCURRENCE * sum(self._occurrences) + 3 * size

    def dealt_costs(self) -> np.ndarray:
        counts, bases = self.dealt.counts, self.dealt.bases
        return BYTES_PER_OCCURRENCE * (bases - counts * (self._k - 1)) + 2 * (bases // 4 + 28 * counts)

    def deal(self) -> None:
        device, k = self._device, self._k
        self._occurrences.clear()
        while self.held:
            stretches = self.held.pop()
            offsets, _ = chunk_offsets(device, stretches.sequences.length, 1, k - 1)
            for part, occurrences in device.slices_by(offsets, DEALING_BYTES_PER_OCCURRENCE):
                some, count = stretches.part(part), part.stop - part.start
                expected = count + occurrences // KMERS_PER_RUN
                text = some.sequences.text
                runs, tags = collect(device, split_by_bucket, count, text, some, k, expected=expected)
                buckets = device.column(split_tags, len(tags), np.uint64, tags)
                self.dealt.deal(runs, [tags], buckets)


class Additions:
    """A k-mer's depth is the greatest among its paths and the sum of its reads."""

    def __init__(self, device: Device, k: int) -> None:
        self._device, self.k, self._room = device, k, device.room()
        self._reads, self._paths = (_Stretches(device, k, self._room // 8) for _ in range(2))
        self._is_dealing = False

    def add_reads(self, batches: Iterable[Nodes]) -> None:
        """Deep reads repeat the same stretches, so these are merged whenever the new outgrow the old."""
        device, reads = self._device, self._reads
        for stretches in batches:
            reads.hold(distinct_stretches(device, self._with_kmers(stretches)))
            del stretches
            if sum(len(part.weight) for part in reads.held[1:]) > len(reads.held[0].weight):
                reads.hold(distinct_stretches(device, reads.release()))
            self._make_room()

    def add_paths(self, batches: Iterable[Nodes]) -> None:
        for stretches in batches:
            self._paths.hold(self._with_kmers(stretches))
            del stretches
            self._make_room()

    def _with_kmers(self, stretches: Nodes) -> Nodes:
        return select_nodes(self._device, stretches, at_least(self._device, stretches.sequences, self.k))

    def _make_room(self) -> None:
        if self._reads.held_cost() + self._paths.held_cost() > self._room * 3 // 4:
            self._deal()

    def _deal(self) -> None:
        self._is_dealing = True
        with self._device.recorder.stage("deal"):
            self._reads.deal()
            self._paths.deal()

    def distinct(self) -> Iterator[Nodes]:
        """Each k-mer once, with its depth, for one run of buckets after another."""
        device, reads, paths = self._device, self._reads, self._paths
        if not self._is_dealing:
            yield distinct_kmers(device, reads.release(), paths.release(), self.k)
            return
        self._deal()
        for buckets in bucket_groups(device, lambda: reads.dealt_costs() + paths.dealt_costs()):
            yield distinct_kmers(device, reads.take(buckets), paths.take(buckets), self.k)
