"""More than 2^32 positions, windows and copies of one k-mer. These need a large GPU and 45 GB of disk."""

import os
import shutil

import numpy as np
import pytest
from support import build

from sortig import Engine
from sortig.sort.table import TableSettings

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not os.environ.get("SORTIG_LARGE_TESTS"), reason="set SORTIG_LARGE_TESTS=1"),
]
K, RECORD, RECORDS = 31, 110_000_000, 40
CHUNK = 1 << 28


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def test_the_index_holds_every_window_in_order(folder, monkeypatch):
    import cupy

    monkeypatch.delenv("SORTIG_CHECK_BOUNDS", raising=False)
    codes, letters = cupy.empty((RECORDS, RECORD), cupy.uint8), cupy.array(list(b"ACGT"), cupy.uint8)
    with (folder / "in.fa").open("wb") as file:
        for record in range(RECORDS):
            codes[record] = cupy.random.default_rng(record % 30).integers(0, 4, RECORD, dtype=cupy.int32)
            file.writelines([b">r\n", letters[codes[record]].get().data, b"\n"])
    dataset = build(folder, [folder / "in.fa"], TableSettings("index", K), Engine("gpu", tmp_dir=folder))
    permutation = np.load(dataset / "index" / "permutation.npy", mmap_mode="r")
    assert permutation.dtype == np.uint64
    assert len(permutation) == RECORDS * (RECORD - K + 1) > 2**32

    # That many valid positions, in strictly ascending order, can only be all of them.
    source = f"key = 0; for (int j = 0; j < {K}; j++) key = key << 2 | (&codes[0])[position + j]"
    key_at = cupy.ElementwiseKernel("uint64 position, raw uint8 codes", "uint64 key", source)
    for start in range(0, len(permutation), CHUNK):
        positions = cupy.asarray(permutation[start : start + CHUNK + 1])
        assert ((positions % RECORD <= RECORD - K) & (positions < codes.size)).all()
        keys = key_at(positions, codes.ravel())
        assert ((keys[:-1] < keys[1:]) | (keys[:-1] == keys[1:]) & (positions[:-1] < positions[1:])).all()


def test_a_count_is_never_capped(folder, monkeypatch):
    monkeypatch.delenv("SORTIG_CHECK_BOUNDS", raising=False)
    (folder / "in.fa").write_bytes(b">r\n" + b"G" * RECORD + b"\n>s\nAACCGT\n")
    table = TableSettings("counts", 5, canonical=True)
    counts = build(folder, [folder / "in.fa"] * RECORDS, table, Engine("gpu", tmp_dir=folder)) / "counts"
    assert np.load(counts / "counts.npy").tolist() == [RECORDS, RECORDS, RECORDS * (RECORD - 4)]
    assert (counts / "histogram.tsv").read_text().endswith(f"{RECORDS * (RECORD - 4)}\t1\n")
