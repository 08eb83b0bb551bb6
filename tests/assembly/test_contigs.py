import random
import re
import shutil
import subprocess
from statistics import mean, variance
from types import SimpleNamespace

import numpy as np
import pytest
from dna import canonical, random_bases, read_fasta, reverse_complement, write_fasta
from genomes import (
    FLANKS,
    GENOME,
    REPEAT,
    assemble_dataset,
    assemble_files,
    assemble_pairs,
    community,
    occurs_in,
    oriented,
    read_files,
    read_gfa,
    read_pairs,
    substitutions,
    write_pairs,
)
from support import scratch

from sortig.assembly import checkpoint as checkpoint_module
from sortig.assembly.checkpoint import Checkpoint
from sortig.assembly.survey import survey_counts
from sortig.assembly.walks import CONTIG_TAIL, walk_ends
from sortig.errors import SortigError
from sortig.graph.compaction import link
from sortig.sequence.views import Sequences


def assert_whole(assembly, genome):
    """One contig, which is right but for its ends, where coverage is low."""
    (contig,) = assembly.contigs
    assert occurs_in(contig[100:-100], genome)
    assert len(contig) > len(genome) - 200


@pytest.mark.parametrize(("length", "insert", "last_k"), [(50, 200, 59), (150, 400, 141), (300, 600, 141)])
def test_genome_comes_out_whole_at_any_read_length(tmp_path, engine, length, insert, last_k):
    assembly = assemble_pairs(tmp_path, read_pairs(GENOME, 40, length=length, insert=insert), engine)
    assert_whole(assembly, GENOME)
    assert assembly.table()[0]["name"] == f"k{last_k}_0"


def test_single_reads_and_the_longest_k(tmp_path, engine):
    reads = [read for pair in read_pairs(GENOME, 30, length=300, insert=400) for read in pair]
    assert_whole(
        assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine, k_list=[31, 127, 255]),
        GENOME,
    )


@pytest.mark.parametrize(("size", "depth"), [(5000, 30), (5000, 10), (700, 200)])
def test_plasmid_is_whole_once_and_flagged(tmp_path, engine, size, depth):
    plasmid = random_bases(9, size)
    assembly = assemble_pairs(
        tmp_path, read_pairs(GENOME, 30) + read_pairs(plasmid, depth, circular=True), engine
    )
    _, circle = assembly.contigs
    assert len(circle) == size
    assert occurs_in(circle, plasmid * 2)
    assert [row["circular"] for row in assembly.table()] == ["0", "1"]
    assert float(assembly.table()[1]["depth"]) == pytest.approx(depth, rel=0.03)
    assert read_gfa(tmp_path / "contigs.gfa")[1] == [("k119_1", "+", "k119_1", "+", 0)]


@pytest.mark.parametrize("repeat_length", [130, 250, 450, 1500])
@pytest.mark.parametrize("depth", [12, 50])
def test_repeat_longer_than_the_reads_is_never_joined_wrongly(tmp_path, engine, repeat_length, depth):
    repeat = REPEAT[:repeat_length]
    genome = FLANKS[0] + repeat + FLANKS[1] + reverse_complement(repeat) + FLANKS[2] + repeat + FLANKS[3]
    contigs = assemble_pairs(tmp_path, read_pairs(genome, depth), engine).contigs
    assert all(substitutions(contig, genome) <= 6 for contig in contigs)
    assert all(any(occurs_in(flank[300:-300], contig) for contig in contigs) for flank in FLANKS)


def test_mates_cross_a_repeat_that_no_read_spans(tmp_path, engine):
    genome = REPEAT[:170].join(FLANKS)
    assert_whole(assemble_pairs(tmp_path, read_pairs(genome, 50, insert=450), engine), genome)


@pytest.mark.parametrize(("repeat_length", "length", "insert"), [(130, 100, 300), (160, 150, 400)])
@pytest.mark.parametrize("seed", range(4))
def test_one_copy_of_a_repeat_in_sixteen_keeps_its_own_base(
    tmp_path, engine, repeat_length, length, insert, seed
):
    repeat, middle = random_bases(seed, repeat_length), repeat_length // 2
    rare = repeat[:middle] + reverse_complement(repeat[middle]) + repeat[middle + 1 :]
    *flanks, last = (random_bases(100 * seed + 10 + number, 1000) for number in range(17))
    pairs = read_pairs(repeat.join(flanks) + rare + last, 30, length=length, insert=insert, seed=seed)
    contigs = assemble_pairs(tmp_path, pairs, engine).contigs
    assert any(occurs_in(flanks[-1][-200:] + rare + last[:200], contig) for contig in contigs)


def test_walk_leaves_out_the_tail_that_one_read_covers(tmp_path, engine, monkeypatch):
    paths = []

    def note_paths(device, graph, groups):
        (gathered,) = groups
        walks = walk_ends(device, graph, gathered, CONTIG_TAIL)
        text, starts, lengths = map(device.download, walks.paths)
        bases = "".join("ACGT"[word >> shift & 3] for word in text.tolist() for shift in range(62, -1, -2))
        paths.extend(bases[start : start + length] for start, length in zip(starts, lengths, strict=True))
        return graph

    monkeypatch.setattr("sortig.assembly.assembler.bridge", note_paths)
    genome = FLANKS[0] + REPEAT + FLANKS[1] + REPEAT + FLANKS[2]
    # No read from the first flank runs over 240 bases into the repeat, but for one whose end is wrong.
    reads = [
        genome[start : start + 300] for start in range(0, len(genome) - 299, 2) if not 2940 < start < 3000
    ]
    reads.append(genome[2970:3250] + reverse_complement(genome[3250:3270]))
    assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine)
    assert any(REPEAT[145:230] in path for path in paths)
    assert all(occurs_in(path, genome) for path in paths)


def test_low_coverage_region_is_bridged_by_one_read(tmp_path, engine):
    halves = [GENOME[i : i + 100] for i in range(0, 11_901, 4) if i + 100 <= 6000 or i >= 6020]
    for name, reads, expected in ("apart", halves, 2), ("bridged", [*halves, GENOME[5960:6060]], 1):
        contigs = assemble_files(
            tmp_path / name, [write_fasta(tmp_path / f"{name}.fa", reads)], engine
        ).contigs
        assert len(contigs) == expected
        assert all(occurs_in(contig, GENOME) for contig in contigs)


def test_low_coverage_region_is_bridged_by_mates_that_overlap_by_less_than_k(tmp_path, engine):
    def pair(start):
        return GENOME[start : start + 100], reverse_complement(GENOME[start + 200 : start + 300])

    starts = [s for s in range(0, 11_701, 5) if all(at + 100 <= 6000 or at >= 6130 for at in (s, s + 200))]
    assert_whole(assemble_pairs(tmp_path, [pair(start) for start in (*starts, 5784, 5868)], engine), GENOME)


def test_order_strand_and_layout_of_reads_do_not_matter(tmp_path, engine):
    pairs = community()
    expected = assemble_pairs(tmp_path / "plain", pairs, engine).products
    shuffled = [pair[:: random.Random(n).choice([1, -1])] for n, pair in enumerate(pairs)]
    random.Random(1).shuffle(shuffled)
    assert assemble_pairs(tmp_path / "shuffled", shuffled, engine).products == expected
    flipped = [tuple(map(reverse_complement, pair)) for pair in pairs]
    assert assemble_pairs(tmp_path / "flipped", flipped, engine).products == expected
    interleaved = write_fasta(tmp_path / "both.fa", [read for pair in pairs for read in pair])
    assert (
        assemble_files(tmp_path / "interleaved", {"interleaved": [interleaved]}, engine).products == expected
    )


def test_several_libraries_and_single_reads_all_contribute(tmp_path, engine):
    one, two = (
        write_pairs(tmp_path / "a", read_pairs(GENOME[:4500], 30)),
        write_pairs(tmp_path / "b", read_pairs(GENOME[4000:8500], 30, insert=450)),
    )
    single = write_fasta(tmp_path / "single.fa", [one for one, _ in read_pairs(GENOME[8000:], 60)])
    files = {"r1": one["r1"] + two["r1"], "r2": one["r2"] + two["r2"], "files": [single]}
    assert_whole(assemble_files(tmp_path, files, engine), GENOME)


def test_products_agree_with_each_other(tmp_path, engine):
    assembly = assemble_pairs(tmp_path, community(), engine, contig_prefix="gut.", min_contig_length=300)
    records, contigs = read_fasta(tmp_path / "contigs.fa"), assembly.contigs
    names = [f"gut.k119_{number}" for number in range(len(contigs))]
    assert contigs == sorted(contigs, key=lambda contig: (-len(contig), contig))
    assert len(contigs[-1]) >= 300
    for name, (title, contig) in zip(names, records.items(), strict=True):
        assert re.fullmatch(rf"{name} flag=[013] multi=\d+\.\d{{4}} len={len(contig)}", title)

    segments, links = read_gfa(tmp_path / "contigs.gfa")
    assert segments == dict(zip(names, contigs, strict=True))
    assert any(link[4] for link in links)
    for one, strand, other, other_strand, overlap in links:
        assert oriented(segments[one], strand).endswith(oriented(segments[other], other_strand)[:overlap])

    rows = zip(names, contigs, assembly.table(), assembly.table("contigs.depth.tsv"), strict=True)
    for name, contig, row, depths in rows:
        assert (
            (row["name"], row["length"])
            == (depths["contigName"], depths["contigLen"])
            == (name, str(len(contig)))
        )
        assert float(row["gc"]) == pytest.approx(mean(base in "GC" for base in contig), abs=1e-4)
        assert row["depth"] == depths["totalAvgDepth"] == depths["sample"]

    summary, total = assembly.recorder.summary, sum(map(len, contigs))
    assert (summary["contigs"], summary["contig_bases"], summary["contig_longest"]) == (
        len(contigs),
        total,
        len(contigs[0]),
    )
    assert summary["contig_n50"] == max(
        len(c) for c in contigs if 2 * sum(len(d) for d in contigs if len(d) >= len(c)) >= total
    )
    assert {"k21/count", "k21/mercy", "k59/clean", "k59/extend", "k119/clean", "polish"} <= set(
        assembly.recorder.stages
    )


def test_depth_is_that_of_the_reads(tmp_path, engine):
    genome, rng = GENOME[:3000], random.Random(3)
    starts = [0, 0, 0, 2900, 2900, 2900, *(rng.randrange(2901) for _ in range(900))]
    reads = [genome[start : start + 100] for start in starts] + [
        random_bases(seed, 100) for seed in range(50, 144)
    ]
    assembly = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine)
    depths = [sum(start <= position < start + 100 for start in starts) for position in range(75, 2925)]
    (row,) = assembly.table("contigs.depth.tsv")
    assert assembly.contigs == [canonical(genome)]
    assert (float(row["sample"]), float(row["sample-var"])) == pytest.approx(
        (mean(depths), variance(depths)), abs=0.001
    )
    assert assembly.recorder.summary["reads_mapped"] == 0.906


@pytest.mark.skipif(not shutil.which("metabat2"), reason="needs metabat2")
def test_metabat_bins_contigs_by_genome(tmp_path, engine):
    kinds = {6: (3, 1, 1, 3), 14: (1, 3, 3, 1)}
    pieces = {
        depth: [random_bases(100 * depth + n, 4000, weights) for n in range(15)]
        for depth, weights in kinds.items()
    }
    pairs = [
        pair for depth in kinds for piece in pieces[depth] for pair in read_pairs(piece, 2 * depth, errors=0)
    ]
    assemble_pairs(tmp_path, pairs, engine, k_list=[31])
    command = "metabat2 -i contigs.fa -a contigs.depth.tsv -o bins/bin -m 1500 -s 10000 --seed 1 -t 1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    bins = [read_fasta(path).values() for path in (tmp_path / "bins").glob("*.fa")]
    sources = [
        {depth for depth in kinds for contig in contigs if occurs_in(contig, " ".join(pieces[depth]))}
        for contigs in bins
    ]
    assert sorted(set(map(tuple, sources))) == [(6,), (14,)]


@pytest.fixture
def interrupted(tmp_path, engine, monkeypatch):
    """The reads of a job in `tmp_path / "job"` that died after saving k = 39."""
    dataset = read_files(write_pairs(tmp_path, community()), engine)
    save = Checkpoint.save

    def save_and_die(checkpoint, device, graph, survey):
        save(checkpoint, device, graph, survey)
        if graph.k == 39:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_die)
        assemble_dataset(tmp_path / "job", dataset, engine)
    return dataset


@pytest.mark.parametrize("fault", [None, "flipped byte", "truncated", "other settings", "other reads"])
def test_resumes_only_from_a_sound_checkpoint(tmp_path, engine, interrupted, fault):
    (saved,) = (tmp_path / "job" / "checkpoints").iterdir()
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= fault == "flipped byte"
    saved.write_bytes(content[: -50 if fault == "truncated" else None])
    settings = {"assembly_min_count": 3 if fault == "other settings" else 2}
    if fault == "other reads":
        interrupted = read_files(write_pairs(tmp_path / "new", community()[::-1]), engine)

    resumed = assemble_dataset(tmp_path / "job", interrupted, engine, **settings)
    assert ("k29/clean" in resumed.recorder.stages) == (fault is not None)
    assert resumed.products == assemble_dataset(tmp_path / "clean", interrupted, engine, **settings).products
    assert not saved.parent.exists()


def test_a_large_graph_is_saved_only_once_there_is_work_to_protect(tmp_path, device, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(checkpoint_module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(checkpoint_module, "FREE_BYTES", 0)
    monkeypatch.setattr(checkpoint_module, "BYTES_PER_SECOND_OF_WORK", 100)
    unitigs = Sequences(device.zeros(120, np.uint64), device.zeros(1, np.int64), device.full(1, 99, np.int32))
    saved = []
    with Checkpoint(tmp_path / "graph.npz") as checkpoint:
        for k in 21, 29, 39, 59, 79:
            now[0] += 6
            checkpoint.save(device, link(device, unitigs, device.zeros(1, np.int64), k), survey_counts({}))
            saved.append((found := checkpoint.restore(device)) and found[0].k)
    assert saved == [None, 29, 29, 59, 59]


@pytest.mark.parametrize("reads", [["", "ACGT", "N" * 80], [GENOME[:100]] * 5], ids=["no k-mer", "too short"])
def test_no_contig_gives_empty_valid_products(tmp_path, engine, reads):
    assembly = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine)
    assert assembly.contigs == assembly.table() == assembly.table("contigs.depth.tsv") == []
    assert read_gfa(tmp_path / "contigs.gfa") == ({}, [])
    assert assembly.recorder.summary["empty"]


def test_long_reads_are_refused(tmp_path, engine):
    with pytest.raises(SortigError, match=r"long\.fa: has a record of 12,000 bases.*up to 1,000.*unitigs"):
        assemble_files(tmp_path, [write_fasta(tmp_path / "long.fa", [GENOME])], engine)


@pytest.mark.parametrize("gpu_memory", [None, 4_000_000])
def test_co_assembly_is_that_of_the_same_files_in_one_dataset(tmp_path, engine, gpu_memory):
    pairs = community()
    paired = [write_pairs(scratch(tmp_path), part) for part in (pairs[::2], pairs[1::2])]
    # One member ends on a word of the masks, and one is shorter than a word.
    singles = [{"files": [write_fasta(scratch(tmp_path) / "s.fa", [GENOME[:size]])]} for size in (128, 30)]
    members = [read_files(files, engine) for files in (singles[0], paired[0], singles[1], paired[1])]
    tuned = engine.but(gpu_memory=gpu_memory)
    pooled = assemble_dataset(scratch(tmp_path), members, tuned, k_list=[21, 41])
    files = {
        role: [own[role][0] for own in paired + singles if role in own] for role in ("r1", "r2", "files")
    }
    assert pooled.products == assemble_files(scratch(tmp_path), files, engine, k_list=[21, 41]).products
