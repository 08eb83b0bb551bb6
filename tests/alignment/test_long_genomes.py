"""Genomes of more than 2^32 bases. Each case needs 8 GB of disk."""

import gzip
import os
import shutil

import pytest
from related import align, read_paf, related_genomes

pytestmark = pytest.mark.skipif(not os.environ.get("SORTIG_LARGE_TESTS"), reason="set SORTIG_LARGE_TESTS=1")
GAP = 2**32 - 2000
MEMBER = 2**26


def write_after_gap(path, records, gap):
    """The first record starts with so many Ns. Repeated gzip members keep the file small."""
    (name, first), *others = records.items()
    rest = "N" * (gap % MEMBER) + first + "\n" + "".join(f">{title}\n{bases}\n" for title, bases in others)
    members = [gzip.compress(b"N" * MEMBER)] * (gap // MEMBER)
    path.write_bytes(b"".join([gzip.compress(f">{name}\n".encode()), *members, gzip.compress(rest.encode())]))
    return path


@pytest.mark.parametrize("side", ["target", "query"])
def test_a_gap_of_4_gbp_only_moves_the_alignments(tmp_path, engine, side, request):
    request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    genomes = dict(zip(("target", "query"), related_genomes(0), strict=True))

    def aligned_after(gap):
        padded = genomes | {side: write_after_gap(tmp_path / f"{gap}.fa.gz", genomes[side], gap)}
        return read_paf(align(tmp_path, **padded, engine=engine, shards=2).read_text())

    def moved(one, by):
        # On the minus strand a query's start is counted from its end, which the gap does not move.
        if side == "target":
            return one._replace(target_start=one.target_start + by * (one.target == "t1"))
        return one._replace(query_start=one.query_start + by * (one.query == "q1" and one.strand == "+"))

    expected = [moved(one, GAP - 1000) for one in aligned_after(1000)]
    assert {one.strand for one in expected} == {"+", "-"}
    assert any(2**32 in column[1:] for one in expected for column in one.columns())
    assert aligned_after(GAP) == expected
