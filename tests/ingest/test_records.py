import csv
import gzip
import random

import numpy as np
import pytest
from forms import ingest_bytes, lines, random_form, random_records, read_spool

from sortig.errors import SortigError
from sortig.io import chunks
from sortig.io import records
from sortig.io.queries import read_queries
from sortig.io.spool import Spool
from sortig.sort.table import Source


def source(folder, role, data, threads=2):
    folder.mkdir()
    ingest_bytes(data, folder, threads)
    return Source(role, folder / "records")


def test_mates_must_have_equal_counts_lane_by_lane(tmp_path):
    counts = [("r1", 2), ("r1", 3), ("r2", 3), ("r2", 2)]
    a, b, c, d = (source(tmp_path / str(i), role, n * lines(">r/AC")) for i, (role, n) in enumerate(counts))
    records.check_sources([a, b, d, c])
    with pytest.raises(SortigError, match=r"0/input has 2 records but its mate .*2/input has 3"):
        records.check_sources([a, b, c, d])


def test_interleaved_pairs_must_be_whole(tmp_path):
    records.check_sources([source(tmp_path / "even", "interleaved", 2 * lines(">r/AC"))])
    with pytest.raises(SortigError, match=r"odd/input: has an odd number of records \(3\)"):
        records.check_sources([source(tmp_path / "odd", "interleaved", 3 * lines(">r/AC"))])


def test_a_dataset_needs_a_record(tmp_path, caplog):
    empty = source(tmp_path / "empty", "files", b"")
    records.check_sources([empty, source(tmp_path / "title", "files", b">a")])
    assert caplog.messages == [f"{tmp_path}/empty/input: holds no records"]
    with pytest.raises(SortigError, match="empty/input: no records"):
        records.check_sources([empty])


def test_sequences_tsv(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_NAME_BYTES", 50)
    rng = random.Random(0)
    files = [random_records(rng, count, 300) for count in (98, 0, 40)]
    sources = [source(tmp_path / str(i), "files", random_form(rng, file)) for i, file in enumerate(files)]
    records.write_sequences_tsv(sources, tmp_path / "sequences.tsv")
    expected, start = [["name", "start", "length"]], 0
    for name, sequence in files[0] + files[2]:
        expected.append([name.decode("latin-1"), str(start), str(len(sequence))])
        start += len(sequence)
    with open(tmp_path / "sequences.tsv", encoding="latin-1", newline="") as table:
        assert list(csv.reader(table, delimiter="\t")) == expected


def test_kept_records_do_not_depend_on_threads_or_chunks(tmp_path, monkeypatch):
    rng = random.Random(1)
    data = random_form(rng, random_records(rng, 300))
    one = source(tmp_path / "one", "files", data, threads=1)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    five = source(tmp_path / "five", "files", data, threads=5)
    for name in records.NAMES_FILE, records.STARTS_FILE:
        assert (one.records / name).read_bytes() == (five.records / name).read_bytes()


def test_any_range_of_a_stream_and_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 16)
    bases = bytes(random.Random(2).choices(b"ACGT", k=300))
    ingest_bytes(b">a\n" + bases, tmp_path)
    spool = Spool(tmp_path / "stream", "bases")
    for start in range(1, 260):
        assert read_spool(spool, start, 41).tobytes() == bases[start : start + 41]
    (tmp_path / "stream/bases.0").write_bytes(b"A")
    with pytest.raises(SortigError, match=r"bases\.0 is cut short"):
        read_spool(spool, 0, 300)


@pytest.mark.parametrize("chunk_bytes", [3, 50, 2**16])
def test_queries_come_as_whole_records(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    rng = random.Random(chunk_bytes)
    for count in 0, 1, 30:
        expected, found = random_records(rng, count, 120), []
        (tmp_path / "queries").write_bytes(gzip.compress(random_form(rng, expected)))
        for batch in read_queries(tmp_path / "queries"):
            assert batch.ends[-1] == len(batch.text)
            for name, text in zip(batch.names, np.split(batch.text, batch.ends[:-1]), strict=True):
                found.append((name.encode(errors="surrogateescape"), text.tobytes()))
        assert found == expected
