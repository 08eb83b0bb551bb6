"""Reads as they come off the machine, and samples that are not one haploid genome at an even depth."""

import random
import re
from collections import Counter

import pytest
from dna import canonical, random_bases, reverse_complement, write_fasta
from genomes import (
    FLANKS,
    GENOME,
    REPEAT,
    assemble_files,
    assemble_pairs,
    occurs_in,
    read_pairs,
    substitutions,
    with_errors,
    write_pairs,
)

TRUSEQ = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
NEXTERA = "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC", "CTGTCTCTTATACACATCTGACGCTGCCGACGA"
UNLISTED = random_bases(77, 34), random_bases(78, 34)


def sequenced(rng, fragment, adapters=TRUSEQ, length=100):
    strands = fragment, reverse_complement(fragment)
    reads = (
        (strand + after + "G" * length)[:length] for strand, after in zip(strands, adapters, strict=True)
    )
    return tuple(with_errors(rng, read, 0.002) for read in reads)


def fragments(rng, genome, count, shortest, longest):
    for _ in range(count):
        size = rng.randrange(shortest, longest + 1)
        start = rng.randrange(len(genome) - size + 1)
        yield rng.choice([str, reverse_complement])(genome[start : start + size])


def short_inserts(adapters, genome=GENOME, count=500):
    """At a depth of 7, where a contig often ends at one read."""
    rng = random.Random(5)
    return [sequenced(rng, fragment, adapters) for fragment in fragments(rng, genome, count, 50, 160)]


def with_adapter(contigs, adapters):
    return [contig for contig in contigs if any(occurs_in(adapter[:14], contig) for adapter in adapters)]


def warnings_of(assembly):
    return " | ".join(assembly.recorder.summary.get("warnings", []))


@pytest.mark.parametrize("adapters", [TRUSEQ, NEXTERA, UNLISTED], ids=["TruSeq", "Nextera", "unlisted"])
def test_adapters_are_found_and_cut(tmp_path, engine, adapters):
    assembly = assemble_pairs(tmp_path, short_inserts(adapters), engine)
    assert sum(map(len, assembly.contigs)) > 0.9 * len(GENOME)
    assert all(substitutions(contig, GENOME) <= len(contig) // 100 + 1 for contig in assembly.contigs)
    summary = assembly.recorder.summary
    assert any(adapter.startswith(summary["adapter"]) for adapter in adapters)
    assert len(summary["adapter"]) >= 19
    assert summary["reads_trimmed"] == pytest.approx(50 / 111, abs=0.06)


def test_adapters_are_cut_from_single_reads(tmp_path, engine):
    reads = [one for one, _ in short_inserts(TRUSEQ, count=1000)]
    contigs = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine).contigs
    assert contigs
    assert not with_adapter(contigs, TRUSEQ)


def test_without_trim_adapters_stay_with_a_warning(tmp_path, engine):
    assembly = assemble_pairs(tmp_path, short_inserts(TRUSEQ), engine, trim=False)
    assert with_adapter(assembly.contigs, TRUSEQ)
    assert assembly.recorder.summary["reads_trimmed"] == 0
    assert "of the reads have adapter, but trim is false" in warnings_of(assembly)


def test_clean_reads_are_left_whole(tmp_path, engine):
    summary = assemble_pairs(tmp_path, read_pairs(GENOME, 30), engine).recorder.summary
    assert (summary["reads_trimmed"], summary["adapter"]) == (0, "")


@pytest.mark.parametrize("trim", [True, False])
def test_poly_g_tail_does_not_extend_a_contig(tmp_path, engine, trim):
    genome = GENOME[:600]
    reads = [genome] * 5 + [genome[-70:] + "G" * 15] * 5
    (contig,) = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine, trim=trim).contigs
    assert occurs_in(contig, genome) == trim


def test_fold_backs_make_no_inversion(tmp_path, engine):
    rng, genome, pairs = random.Random(6), random_bases(6, 40_000), []
    for fragment in fragments(rng, genome, 700, 200, 300):
        if rng.random() < 0.1:
            turn = rng.randrange(60, 80)
            fragment = fragment[:turn] + reverse_complement(fragment[: turn - rng.randrange(6)])
        pairs.append(sequenced(rng, fragment))
    contigs = assemble_pairs(tmp_path, pairs, engine).contigs
    assert sum(map(len, contigs)) > len(genome) / 2
    for contig in contigs:
        words = [contig[at : at + 25] for at in range(len(contig) - 24)]
        assert not set(words) & set(map(reverse_complement, words))


def test_fold_back_that_many_reads_share_is_not_assembled(tmp_path, engine):
    genome = GENOME[:600]
    reads = [genome] * 20 + [genome[-120:] + "AC" + reverse_complement(genome[-60:])] * 12
    files = [write_fasta(tmp_path / "in.fa", reads)]
    assert assemble_files(tmp_path, files, engine, k_list=[99]).contigs == [canonical(genome)]


def test_dip_in_a_deep_genome_is_not_cut_where_a_few_reads_are_clipped(tmp_path, engine):
    """Eight reads reach the dip from each side, and none spans it by much."""
    genome = GENOME[:2000]
    reads = [genome[at : at + 100] for at in range(0, 1901, 2) if at + 100 < 960 or at > 1040]
    reads += [genome[920:1020], genome[980:1080]] * 8
    reads += [genome[950:1025] + random_bases(1, 30), random_bases(2, 30) + genome[975:1050]]
    files = [write_fasta(tmp_path / "in.fa", reads)]
    (contig,) = assemble_files(tmp_path, files, engine, k_list=[21, 29]).contigs
    assert occurs_in(genome[10:-10], contig)


def test_reads_of_35_bases_with_bad_tails_cut_nothing(tmp_path, engine):
    rng, genome = random.Random(8), GENOME[:3000]
    reads = list(fragments(rng, genome, 13_000, 35, 35))
    reads += [read[:31] + random_bases(rng, 4) for read in fragments(rng, genome, 400, 35, 35)]
    (contig,) = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", reads)], engine).contigs
    assert occurs_in(genome[20:-20], contig)


def test_diploid_comes_out_once(tmp_path, engine):
    other = with_errors(random.Random(9), GENOME, 0.01)
    other = "".join(other[at : at + 995] for at in range(0, len(other), 1000))
    pairs = read_pairs(GENOME, 25) + read_pairs(other, 25, seed=1)
    merged, kept = (assemble_pairs(tmp_path / way, pairs, engine, variants=way) for way in ("auto", "keep"))
    assert sum(map(len, merged.contigs)) <= 1.1 * len(GENOME) < sum(map(len, kept.contigs))
    assert len(merged.contigs[0]) > len(GENOME) / 2


def test_population_of_a_virus_has_a_long_contig_and_none_without_reads(tmp_path, engine):
    rng, genome = random.Random(10), GENOME[:3000]
    pairs = read_pairs(genome, 300)
    for seed in range(1, 7):
        pairs += read_pairs(with_errors(rng, genome, 0.015), 100, seed=seed)
    assembly = assemble_pairs(tmp_path, pairs, engine)
    assert len(assembly.contigs[0]) > 0.9 * len(genome)
    assert all(float(row["depth"]) > 0 for row in assembly.table())


@pytest.mark.parametrize(
    ("repeats", "length", "insert"), [([170] * 4, 100, 450), ([120, 220, 220, 120], 150, 400)]
)
def test_circle_that_only_mates_close_is_whole_once_and_alone(tmp_path, engine, repeats, length, insert):
    circle = "".join(flank + REPEAT[size : 2 * size] for flank, size in zip(FLANKS, repeats, strict=True))
    pairs = read_pairs(circle, 50, length=length, insert=insert, circular=True)
    assembly = assemble_pairs(tmp_path, pairs, engine)
    (contig,) = assembly.contigs
    assert len(contig) == len(circle)
    assert occurs_in(contig, circle * 2)
    assert assembly.table()[0]["circular"] == "1"


def test_plasmids_that_share_a_repeat_are_each_circular(tmp_path, engine):
    plasmids = [flank + REPEAT[:170] for flank in FLANKS]
    pairs = [pair for plasmid in plasmids for pair in read_pairs(plasmid, 50, insert=450, circular=True)]
    rows = assemble_pairs(tmp_path, pairs, engine).table()
    assert [(row["length"], row["circular"]) for row in rows] == [("3170", "1")] * 4


def test_deep_amplicon_is_its_own_bases(tmp_path, engine):
    rng, amplicon = random.Random(11), GENOME[:250]
    strands = [amplicon, reverse_complement(amplicon)] * 5000
    pairs = [sequenced(rng, with_errors(rng, strand, 0.004), length=150) for strand in strands]
    assert assemble_pairs(tmp_path, pairs, engine).contigs == [canonical(amplicon)]


def test_mates_join_contigs_where_only_one_walk_crosses_the_gap(tmp_path, engine):
    """The reads in the gap are too few for the graph, and their mates all lie on its left."""
    genome = GENOME[:4000]

    def pair(start):
        return genome[start : start + 100], reverse_complement(genome[start + 200 : start + 300])

    starts = [s for s in range(0, 3701, 4) if all(at + 100 <= 2000 or at >= 2070 for at in (s, s + 200))]
    pairs = [pair(start) for start in (*starts, *[1780, 1865] * 3)]
    (contig,) = assemble_pairs(tmp_path, pairs, engine, k_list=[21], assembly_min_count=4).contigs
    assert occurs_in(genome[100:-100], contig)


def test_stray_long_read_is_skipped_with_a_warning(tmp_path, engine):
    pairs = read_pairs(GENOME, 30)
    stray = write_fasta(tmp_path / "stray.fa", [random_bases(13, 1200)] * 3)
    assembly = assemble_files(tmp_path, write_pairs(tmp_path, pairs) | {"files": [stray]}, engine)
    assert assembly.contigs == assemble_pairs(tmp_path / "without", pairs, engine).contigs
    assert "stray.fa: records over 1,000 bases are skipped: 3" in warnings_of(assembly)


def test_figures_of_an_isolate(tmp_path, engine):
    genome = random_bases(14, 30_000, (3, 2, 2, 3))
    pairs = read_pairs(genome, 40, insert=350)
    summary = assemble_pairs(tmp_path, pairs, engine).recorder.summary
    assert summary["gc"] == pytest.approx(0.4, abs=0.01)
    assert summary["contig_depth"] == pytest.approx(40, rel=0.02)
    assert summary["insert_size"] == pytest.approx(350, abs=3)
    assert summary["proper_pairs"] > 0.98
    assert summary["genome_size"] == pytest.approx(len(genome), rel=0.03)
    assert "warnings" not in summary
    counts = Counter(canonical(read[at : at + 21]) for pair in pairs for read in pair for at in range(80))
    assert summary["spectrum"] == {"k": 21, "histogram": sorted(map(list, Counter(counts.values()).items()))}


def shifted_mates():
    ones, twos = zip(*read_pairs(GENOME, 30), strict=True)
    return list(zip(ones[:-1], twos[1:], strict=True))


def jumping_mates():
    pairs = read_pairs(GENOME, 40, insert=3500, circular=True)
    return [tuple(map(reverse_complement, pair)) for pair in pairs]


@pytest.mark.parametrize(
    ("make", "warning"),
    [
        (shifted_mates, r"0\.fa and .*1\.fa: mates do not pair"),
        (lambda: [(one, one) for one, _ in read_pairs(GENOME, 60)], r"0\.fa and .*: both mates are the same"),
        (jumping_mates, "this is a mate-pair library"),
        (lambda: read_pairs(GENOME, 6), "depth is low"),
        (lambda: read_pairs(GENOME, 80) + read_pairs(random_bases(15, 6000), 12), "at another depth"),
    ],
    ids=["shifted", "twice", "mate-pair", "shallow", "contaminated"],
)
def test_fault_of_a_library_gets_its_warning_alone(tmp_path, engine, make, warning):
    (found,) = assemble_pairs(tmp_path, make(), engine).recorder.summary["warnings"]
    assert re.search(warning, found)


def test_min_contig_depth_filters_every_file(tmp_path, engine):
    pairs = read_pairs(GENOME, 80) + read_pairs(random_bases(15, 6000), 12)
    assembly = assemble_pairs(tmp_path, pairs, engine, min_contig_depth=20)
    (contig,) = assembly.contigs
    assert occurs_in(contig[100:-100], GENOME)
    assert len(assembly.table()) == len(assembly.table("contigs.depth.tsv")) == 1
    assert "warnings" not in assembly.recorder.summary
