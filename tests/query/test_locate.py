import gzip
import random

import numpy as np
import pytest
from dna import random_bases, reverse_complement, write_fasta
from oracles import awkward_records, command, first_genomes, occurrences
from support import build, reseal

import sortig
from sortig import Engine
from sortig.index import occurrences as locating
from sortig.index import search
from sortig.index.bed import locate_bed
from sortig.index.matches import POSITION_BITS, QUERY_SHIFT
from sortig.index.spill import sorted_chunks
from sortig.sort.table import NAMED_SEEDS, TableSettings

CPU = Engine("cpu", threads=2)


def indexed(tmp_path, records, k=31, **settings):
    reference = write_fasta(tmp_path / "reference.fa", records)
    return build(tmp_path, [reference], TableSettings("index", k, **settings), CPU)


def awkward_queries(records, k, shortest=1):
    rng = random.Random(k)
    joined = "".join(records.values())
    texts = ["", "N", "GAATTC", "gaauuc", "ACGT" * 12, "A" * 40, "T" * 300, random_bases(rng, 40)]
    lengths = sorted({max(shortest, n) for n in (1, 3, 12, 20, 31, 32, 33, 65, k - 1, k, k + 1, 2 * k, 290)})
    for length in lengths:
        # Cut from the joined records, so that some cross the end of one, or an N that is packed as A.
        for start in rng.sample(range(len(joined) - length), 3):
            texts += [joined[start : start + length], reverse_complement(joined[start : start + length])]
        for sequence in list(records.values())[:5]:
            texts += [sequence[:length], sequence[-length:], sequence[-length - 2 : -2]]
        for edge in len(next(iter(records.values()))), max(joined.find("N"), length):
            texts.append(joined[edge - length // 2 : edge + length // 2 + 1].replace("N", "A"))
    texts += [text[:-1] + ("C" if text[-1] in "Aa" else "A") for text in texts[::3] if text]
    return {f"q{number}": text for number, text in enumerate(texts)}


def search_lines(device, index, queries, memory):
    text = np.frombuffer("".join(queries.values()).encode(), np.uint8)
    bounds = np.cumsum([0, *map(len, queries.values())])
    keys = np.sort(np.concatenate(list(search.Search(device, index, memory).hits(text, bounds))))
    rows, starts = index.resolve(keys >> 1 & (1 << POSITION_BITS) - 1)
    records, names = index.sequences()["name"].tolist(), list(queries)
    return [
        f"{records[row]}\t{start}\t{start + len(queries[names[query]])}\t{names[query]}\t0\t{'+-'[strand]}"
        for row, start, query, strand in zip(rows, starts, keys >> QUERY_SHIFT, keys & 1, strict=True)
    ]


def frame_lines(frame):
    return [f"{r.chrom}\t{r.start}\t{r.end}\t{r.name}\t0\t{r.strand}" for r in frame.itertuples()]


def bed_lines(index, path, engine):
    return b"".join(locate_bed(index, path, engine)).decode().splitlines()


@pytest.mark.parametrize("k", [1, 5, 31, 32, 33, 70, 255])
def test_search_equals_brute_force(tmp_path, device, k):
    records = awkward_records(k)
    index, queries = sortig.open_index(indexed(tmp_path, records, k=k)), awkward_queries(records, k)
    assert search_lines(device, index, queries, search.ample_search_bytes(index)) == occurrences(
        records, queries
    )


def test_permutation_and_queries_pass_through_a_small_device_in_parts(tmp_path, device, monkeypatch):
    records = awkward_records(1, size=150_000)
    queries = awkward_queries(records, 31, shortest=4)
    queries |= {f"tile{start}": records["chr1"][start : start + 900] for start in range(0, 150_000, 1500)}
    index = sortig.open_index(indexed(tmp_path, records))
    assert index.permutation.nbytes > 2 * search.MIN_WORK_BYTES
    allocate, memory = device.empty, search.least_bytes(index)

    def allocate_within_memory(size, dtype):
        array = allocate(size, dtype)
        assert device.budget - device.available() <= memory
        return array

    monkeypatch.setattr(device, "empty", allocate_within_memory)
    assert search_lines(device, index, queries, memory) == occurrences(records, queries)


@pytest.mark.parametrize("gpu_memory", [None, 4 << 20, 1 << 19])
def test_real_genome_whatever_the_memory(tmp_path, engine, gpu_memory):
    [genome] = first_genomes(1)
    sequence = next(iter(genome.values()))
    records = {"left": sequence[:500_000], "right": sequence[500_000:1_000_000].lower()}
    queries = awkward_queries(records, 31, shortest=8)
    index, path = sortig.open_index(indexed(tmp_path, records)), write_fasta(tmp_path / "q.fa", queries)
    assert bed_lines(index, path, engine.but(gpu_memory=gpu_memory)) == occurrences(records, queries)


def test_many_batches_and_more_hits_than_are_held(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(locating, "HELD_HITS", 500)
    monkeypatch.setattr(locating, "BATCH_QUERIES", 48)
    monkeypatch.setattr(search, "MAX_CANDIDATES", 700)
    records = awkward_records(2)
    queries = awkward_queries(records, 31, shortest=2)
    frame = sortig.open_index(indexed(tmp_path, records)).locate(queries, backend=engine.backend)
    assert frame_lines(frame) == occurrences(records, queries)


def test_auto_turns_to_the_gpu_once_the_queries_are_many(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(locating, "BATCH_QUERIES", 48)
    monkeypatch.setattr(locating, "GPU_START_QUERIES", 100)
    asked, open_device = [], Engine.device

    def open_recorded(chosen, wanted):
        asked.append(chosen.backend)
        return open_device(engine if chosen.backend == "auto" else chosen, wanted)

    records = awkward_records(9)
    index, queries = sortig.open_index(indexed(tmp_path, records)), awkward_queries(records, 31, shortest=8)
    monkeypatch.setattr(Engine, "device", open_recorded)
    index.locate(["GAATTC"])
    assert asked == ["cpu"]
    assert frame_lines(index.locate(queries)) == occurrences(records, queries)
    assert asked == ["cpu", "cpu", "auto"]


def test_positions_past_32_bits(tmp_path, engine):
    """Puts a record of 2^32 Ns, as a hole in the file, before a small index."""
    records, gap = awkward_records(8), 2**32
    folder = indexed(tmp_path, records) / "index"
    small = sortig.open_index(folder)
    rows = small.sequences().to_numpy()
    for name in "permutation.npy", "runs.npy":
        np.save(folder / name, np.load(folder / name).astype(np.uint64) + gap)
    words = np.load(folder / "bases.npy")
    np.lib.format.open_memmap(folder / "bases.npy", "w+", np.uint64, (gap // 32 + len(words),))[
        gap // 32 :
    ] = words
    lines = "".join(f"{name}\t{start + gap}\t{length}\n" for name, start, length in rows)
    (folder / "sequences.tsv").write_text(f"name\tstart\tlength\nunknown\t0\t{gap}\n{lines}")
    reseal(folder, "index", bases=small.bases + gap, records=len(rows) + 1)
    queries = awkward_queries(records, 31, shortest=8)
    found = bed_lines(sortig.open_index(folder), write_fasta(tmp_path / "q.fa", queries), engine)
    assert found == occurrences(records, queries)


@pytest.mark.parametrize("count", [0, 99, 100, 1000, 1234])
def test_spilled_keys_come_back_sorted_in_bounded_chunks(count):
    keys = np.random.default_rng(count).integers(0, 500, count)
    chunks = list(sorted_chunks(np.array_split(keys, 50), 100))
    assert [key for chunk in chunks for key in chunk] == sorted(keys)
    assert all(len(chunk) <= 100 for chunk in chunks)


def test_command_keeps_odd_names_and_warns_of_degenerate_queries(tmp_path, capfd, caplog):
    names = ['"a"', 'b"c', '"', "é<i>", "007", "NA", ""]
    dataset = indexed(tmp_path, dict.fromkeys(names, "CCGAATTCAA"), k=8)
    queries = tmp_path / "queries"
    queries.write_bytes(
        gzip.compress(b"@site EcoRI\r\ngaattc\r\n+\r\nIIIIII\r\n@w\r\nGAWTTC\r\n+\r\nIIIIII\r\n")
    )
    assert command("locate", dataset, queries) == 0
    expected = [f"{name or '.'}\t2\t8\tsite\t0\t{strand}" for name in names for strand in "+-"]
    assert capfd.readouterr().out.splitlines() == expected
    assert "query 'w' cannot match" in caplog.text
    assert sortig.open_index(dataset).sequences()["name"].tolist() == names
    assert command("locate", dataset, write_fasta(queries, {})) == 0
    assert "holds no queries" in caplog.text


def test_an_index_without_windows_still_answers_short_queries(tmp_path):
    index = sortig.open_index(indexed(tmp_path, {"a": "AACCG", "b": "NN"}))
    assert index.locate(["ACC", "A" * 40]).to_numpy().tolist() == [["a", 1, 4, "ACC", "+"]]
    assert list(index.locate([]).columns) == ["chrom", "start", "end", "name", "strand"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seed": NAMED_SEEDS["12of19"]}, "`seed: 1110"),
        ({"step": 2}, "`step: 2`"),
        ({"skip_lowercase": True}, "`softmask: skip`"),
    ],
)
def test_an_index_that_omits_windows_is_refused(tmp_path, settings, cause):
    dataset = indexed(tmp_path, awkward_records(3), **settings)
    with pytest.raises(sortig.SortigError, match=cause):
        command("locate", dataset, write_fasta(tmp_path / "q.fa", {"q": "ACGT"}))
