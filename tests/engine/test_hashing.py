"""The CPU's hash tables against brute force."""

import random
from collections import Counter
from itertools import pairwise

import pytest
from dna import random_bases
from strict_device import BoundedDevice
from test_sort import as_files, awkward_records, number, windows_of

from sortig import Engine, read_dataset
from sortig.sort import hashing, tiles
from sortig.sort.blocks import sorted_blocks
from sortig.sort.budget import BlockSizes
from sortig.sort.keys import KeyRange
from sortig.sort.kmers import count_block
from sortig.sort.table import TableSettings
from sortig.sort.windows import Windows

READS = [record for seed in [*range(3)] * 4 + [3] for record in awkward_records(seed)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(hashing, "LEAST_WINDOWS", 1)


def hashed_blocks(folder, records, table, capacity=10**6, is_resident=True):
    """Check the counts of five ranges, and tell for each block whether it was hashed."""
    reference = read_dataset(as_files(folder, records), engine=Engine("cpu")).packed
    expected = Counter(number(key) for key, _ in windows_of(records, table))
    edges = [0, *sorted(random.Random(1).sample(sorted(expected)[1:], 4)), 4**table.k]
    ranges = [KeyRange(low, end - 1) for low, end in pairwise(edges)]
    device, found, histogram, were_hashed = BoundedDevice(1 << 26, 3), [], Counter(), []
    windows = Windows(device, reference, table, BlockSizes(is_resident, 1 << 17, capacity))
    for block in sorted_blocks(windows, ranges):
        own = [key for key in expected if block.keys.low <= key <= block.keys.high]
        assert block.items == sum(map(expected.get, own))
        assert block.found == ((min(own), max(own)) if own else None)
        were_hashed.append(block.hashed is not None)
        keys, counts = map(device.download, count_block(device, table, block, histogram))
        found += zip((keys >> 64 - 2 * table.k).tolist(), counts.tolist(), strict=True)
    least = table.min_count if table.keep_kmers else 10**9
    assert found == sorted(entry for entry in expected.items() if entry[1] >= least)
    assert histogram == Counter(expected.values())
    return were_hashed


@pytest.mark.parametrize("is_canonical", [True, False])
@pytest.mark.parametrize(("k", "min_count"), [(5, 1), (9, 300), (21, 2), (31, 1), (32, 5)])
def test_reads_are_hashed(tmp_path, k, min_count, is_canonical):
    table = TableSettings("counts", k, is_canonical, min_count=min_count)
    assert hashed_blocks(tmp_path, READS, table) == [True] * 5


def test_a_histogram_of_a_streamed_genome_is_hashed(tmp_path):
    table = TableSettings("counts", 21, keep_kmers=False)
    assert all(hashed_blocks(tmp_path, [random_bases(1, 300_000)], table, is_resident=False))


def test_a_range_that_overflows_is_split(tmp_path):
    were_hashed = hashed_blocks(tmp_path, READS, TableSettings("counts", 21, min_count=2), capacity=20_000)
    assert sum(were_hashed) > 5


def test_blocks_that_keep_most_of_their_kmers_are_sorted(tmp_path):
    assert not hashed_blocks(tmp_path, [random_bases(1, 500_000)], TableSettings("counts", 21))[-1]


def test_a_block_whose_kmers_crowd_into_one_bucket_is_sorted(tmp_path):
    def key_of(code):
        scrambled = code * tiles.UNSCRAMBLE % 2**64
        return "".join("ACGT"[(scrambled ^ scrambled >> 32) >> shift & 3] for shift in range(62, -1, -2))

    records = [key_of(code) for code in range(1, 20_000)]
    assert not all(hashed_blocks(tmp_path, records, TableSettings("counts", 32, min_count=2)))
