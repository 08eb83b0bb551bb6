import csv
import gzip
import random

import numpy as np
import pytest
from forms import ingest_stream, lines, random_form, random_records, read_bases

from sortig import Engine, build_index, count_kmers, read_dataset
from sortig.errors import SortigError
from sortig.io import chunks, queries, records
from sortig.io.queries import read_queries
from sortig.io.streams import joined_bases


def written(path, data):
    path.write_bytes(data)
    return path


def test_mates_must_have_equal_counts_lane_by_lane(tmp_path):
    a, b, c, d = (written(tmp_path / str(i), n * lines(">r/AC")) for i, n in enumerate([2, 3, 3, 2]))
    assert read_dataset(r1=[a, b], r2=[d, c]).count == 10
    with pytest.raises(SortigError, match=r"/0 has 2 records but its mate .*/2 has 3"):
        read_dataset(r1=[a, b], r2=[c, d])


def test_interleaved_pairs_must_be_whole(tmp_path):
    assert read_dataset(interleaved=written(tmp_path / "even", 2 * lines(">r/AC"))).count == 2
    with pytest.raises(SortigError, match=r"odd: has an odd number of records \(3\)"):
        read_dataset(interleaved=written(tmp_path / "odd", 3 * lines(">r/AC")))


def test_a_dataset_needs_a_record(tmp_path, caplog):
    empty = written(tmp_path / "empty", b"")
    dataset = read_dataset([empty, written(tmp_path / "title", b">a")])
    assert caplog.messages == dataset.summary["warnings"] == [f"{empty}: holds no records"]
    with pytest.raises(SortigError, match="empty: no records"):
        count_kmers(empty)


def test_sequences_tsv(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_NAME_BYTES", 50)
    rng = random.Random(0)
    files = [random_records(rng, count, 300) for count in (98, 0, 40)]
    paths = [written(tmp_path / str(i), random_form(rng, file)) for i, file in enumerate(files)]
    build_index(paths, engine=Engine("cpu")).save(tmp_path)
    expected, start = [["name", "start", "length"]], 0
    for name, sequence in files[0] + files[2]:
        expected.append([name.decode("latin-1"), str(start), str(len(sequence))])
        start += len(sequence)
    with open(tmp_path / "index/sequences.tsv", encoding="latin-1", newline="") as table:
        assert list(csv.reader(table, delimiter="\t")) == expected


def test_kept_records_do_not_depend_on_threads_or_chunks(tmp_path, monkeypatch):
    rng = random.Random(1)
    path = written(tmp_path / "input", random_form(rng, random_records(rng, 300)))
    one = ingest_stream(path, tmp_path, threads=1)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    five = ingest_stream(path, tmp_path, threads=5)
    for name in records.NAMES_FILE, records.STARTS_FILE:
        assert (one / "records" / name).read_bytes() == (five / "records" / name).read_bytes()


def test_any_range_of_a_stream_and_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 16)
    bases = bytes(random.Random(2).choices(b"ACGT", k=300))
    stream = ingest_stream(written(tmp_path / "input", b">a\n" + bases), tmp_path)
    stored = joined_bases([stream])
    for start in range(1, 260):
        assert read_bases(stored, start, 41).tobytes() == bases[start : start + 41]
    assert read_bases(stored, 298, 4).tobytes() == bases[298:] + bytes(2)
    (stream / "bases.0").write_bytes(b"A")
    with pytest.raises(OSError, match=r"was cut short.*bases\.0"):
        read_bases(stored, 0, 300)


@pytest.mark.parametrize("limit", ["BATCH_QUERIES", "BATCH_BASES"])
@pytest.mark.parametrize("chunk_bytes", [3, 50, 2**16])
def test_queries_come_as_whole_records(tmp_path, monkeypatch, chunk_bytes, limit):
    monkeypatch.setattr(queries, limit, 2)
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
