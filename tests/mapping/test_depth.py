"""Samples' depths on a target, against where their reads were drawn from, and against minimap2."""

import csv
import random
import shutil
import subprocess
from contextlib import nullcontext
from statistics import mean, variance

import pytest
from dna import random_bases, reverse_complement, write_fasta
from genomes import (
    FLANKS,
    GENOME,
    REPEAT,
    REPETITIVE,
    community,
    read_files,
    read_pairs,
    with_errors,
    write_pairs,
)
from support import scratch

from sortig import Engine, assemble_reads, map_reads
from sortig.errors import SortigError
from sortig.mapping import sample as sample_module

pytestmark = pytest.mark.usefixtures("bounded_cpu")
ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC"


def read_table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


class Study:
    def __init__(self, tmp, target, samples, engine, trim=True):
        """`target` is an assembly, a FASTA file or its sequences. A sample is its reads, or its pairs."""
        self.folder = scratch(tmp)
        self.target = write_fasta(self.folder / "target.fa", target) if isinstance(target, list) else target
        self.files = {}
        for name, reads in samples.items():
            own = scratch(self.folder)
            is_paired = isinstance(reads[0], tuple)
            self.files[name] = (
                write_pairs(own, reads) if is_paired else [write_fasta(own / "reads.fa", reads)]
            )
        datasets = [read_files(files, engine, name) for name, files in self.files.items()]
        jobs = []
        engine = engine.but(observer=lambda _, job: nullcontext(jobs.append(job.recorder)))
        mapping = map_reads(self.target, datasets, trim=trim, engine=engine)
        mapping.save(self.folder)
        self.summary = mapping.summary
        self.stages = {stage for job in jobs for stage in job.stages}
        self.warnings = [warning for job in jobs for warning in job.summary.get("warnings", [])]
        tables = [self.folder / f"{name}.tsv" for name in ("depth", "mapping")]
        self.rows, self.mapping = map(read_table, tables)
        self.bytes = [path.read_bytes() for path in tables]

    def depths(self, name="a"):
        return [float(row[name]) for row in self.rows]


def cover(length, spans, edge=75):
    inner = range(edge, length - edge) if length > 2 * edge + 1 else range(length)
    return [sum(start <= position < end for start, end in spans) for position in inner]


def substituted(read, places):
    return "".join("CGTA"["ACGT".index(base)] if at in places else base for at, base in enumerate(read))


def test_table_has_the_mean_and_variance_of_where_each_samples_reads_were_drawn(tmp_path, engine):
    rng, contigs = random.Random(1), [GENOME[:2000], GENOME[3000:3152], GENOME[4000:4151], GENOME[5000:5700]]
    drawn = {
        name: [[rng.randrange(len(contig) - 99) for _ in range(count)] for contig in contigs]
        for name, count in (("a", 60), ("b.2", 7))
    }
    samples = {
        name: [
            rng.choice([str, reverse_complement])(contig[start : start + 100])
            for contig, starts in zip(contigs, drawn[name], strict=True)
            for start in starts
        ]
        + [random_bases(seed, 100) for seed in range(100, 110)]
        for name in drawn
    }
    study = Study(tmp_path, contigs, samples, engine)
    assert list(study.rows[0]) == ["contigName", "contigLen", "totalAvgDepth", "a", "a-var", "b.2", "b.2-var"]
    for number, (row, contig) in enumerate(zip(study.rows, contigs, strict=True)):
        assert int(row["contigLen"]) == len(contig)
        assert float(row["totalAvgDepth"]) == pytest.approx(float(row["a"]) + float(row["b.2"]))
        for name in drawn:
            depths = cover(len(contig), [(start, start + 100) for start in drawn[name][number]])
            expected = pytest.approx((mean(depths), variance(depths)), abs=2e-4)
            assert (float(row[name]), float(row[f"{name}-var"])) == expected
    assert [list(row.values()) for row in study.mapping] == [["a", "250", "240"], ["b.2", "38", "28"]]


READ = GENOME[400:600]


@pytest.mark.parametrize(
    ("read", "bases"),
    [
        (substituted(READ, range(40, 160, 20)), 200),
        (substituted(READ, range(40, 180, 20)), 0),
        (READ[:100] + READ[106:], 200),
        (READ[:100] + READ[107:], 0),
        (READ[:100] + "GATC" + READ[100:], 200),
        (READ[:150] + substituted(READ[150:], range(50)), 150),
    ],
    ids=["97%", "96.5%", "deletion", "long deletion", "insertion", "clipped"],
)
def test_read_counts_where_it_aligns_at_97_percent(tmp_path, engine, read, bases):
    study = Study(tmp_path, [GENOME[:1150]], {"a": [read, reverse_complement(read)]}, engine)
    assert study.depths() == [2 * bases / 1000]
    assert study.mapping[0]["mapped"] == "2"


def test_n_in_the_target_matches_nothing_and_case_does_not_matter(tmp_path, engine):
    contigs = [random_bases(seed, 500) + "A" * 10 + random_bases(seed + 1, 640) for seed in (20, 30)]
    reads = [contig[400:600] for contig in contigs]
    target = [contigs[0].lower(), contigs[1][:500] + "N" * 10 + contigs[1][510:]]
    assert Study(tmp_path, target, {"a": reads}, engine).depths() == [0.2, 0]


def test_mate_decides_between_copies_and_other_reads_share_them_evenly(tmp_path, engine):
    contigs = [flank[:600] + REPEAT[:300] + flank[600:1200] for flank in FLANKS[:2]]
    pairs = [
        (contigs[0][at : at + 100], reverse_complement(contigs[0][at + 250 : at + 350]))
        for at in range(350, 500)
    ]
    singles = [REPEAT[at : at + 100] for at in range(200)]
    study = Study(tmp_path, contigs, {"a": pairs, "b": singles}, engine)
    assert study.depths("a") == [pytest.approx(300 * 100 / 1350, abs=1e-4), 0]
    assert study.depths("b") == pytest.approx([100 * 100 / 1350] * 2, rel=0.2)


def test_a_read_stays_beside_its_mate_though_another_strain_fits_it_better(tmp_path, engine):
    own, variant = GENOME[:1500], list(GENOME[800:1300])
    for at in 165, 200, 235, 270:
        variant[at] = reverse_complement(variant[at])
    other = FLANKS[0][:300] + "".join(variant) + FLANKS[1][:300]
    pair = own[640:790], reverse_complement("".join(variant[140:290]))
    study = Study(tmp_path, [own, other], {"a": [pair] * 9}, engine)
    assert study.depths("a") == [pytest.approx(9 * 300 / 1350, abs=1e-4), 0]


def test_reads_go_to_the_strain_that_they_are_of(tmp_path, engine):
    strains = [GENOME[:3000], with_errors(random.Random(2), GENOME[:3000], 0.02)]
    samples = {name: read_pairs(strain, 20) for name, strain in zip("ab", strains, strict=True)}
    study = Study(tmp_path, strains, samples, engine)
    assert study.depths("a") == pytest.approx([20, 0], abs=1.5)
    assert study.depths("b") == pytest.approx([0, 20], abs=1.5)


@pytest.mark.parametrize("copies", [7, 50, 1000])
def test_identical_copies_share_the_reads_whatever_their_order(tmp_path, engine, copies):
    contig = GENOME[:700]
    pairs = read_pairs(contig, 8 * copies)
    depths = Study(tmp_path, [contig] * copies, {"a": pairs}, engine).depths()
    (whole,) = Study(tmp_path, [contig], {"a": pairs}, engine).depths()
    assert sum(depths) == pytest.approx(whole, rel=0.01)
    assert min(depths) > 2
    assert mean(depths[: copies // 2]) == pytest.approx(mean(depths[copies // 2 :]), rel=0.25)
    assert variance(depths) < 4


@pytest.mark.parametrize(("strains", "rate"), [(30, 0.002), (100, 0.01), (400, 0.005)])
def test_a_pair_goes_to_the_strains_that_fit_it_best(tmp_path, engine, strains, rate):
    rng = random.Random(strains)
    catalogue = [with_errors(rng, GENOME[:2000], rate) for _ in range(strains)]
    present = catalogue[at := 2 * strains // 3]
    starts = [rng.randrange(100, 1600) for _ in range(600)]
    mates = [(present[start : start + 100], present[start + 200 : start + 300]) for start in starts]
    fits = [[one in strain and two in strain for strain in catalogue] for one, two in mates]
    pairs = [(one, reverse_complement(two)) for one, two in mates]
    depths = Study(tmp_path, catalogue, {"a": pairs}, engine).depths()
    assert depths[at] == pytest.approx(sum(200 / 1850 / sum(own) for own in fits), rel=0.1)
    assert not any(depth for depth, *own in zip(depths, *fits, strict=True) if not any(own))


def test_each_part_of_a_split_read_counts(tmp_path, engine):
    ring, other = GENOME[:1000], GENOME[2000:3000]
    reads = [ring[-120:] + ring[:130], ring[300:400] + reverse_complement(other[500:640])]
    study = Study(tmp_path, [ring, other], {"a": reads}, engine)
    assert study.depths() == pytest.approx([(45 + 55 + 100) / 850, 140 / 850], abs=0.01)
    assert study.mapping[0]["mapped"] == "2"


@pytest.mark.parametrize(("first", "second"), [(150, 150), (100, 100), (101, 76)])
def test_fused_mates_give_the_depth_and_the_contig_of_the_pairs(tmp_path, engine, first, second):
    pairs = [(one[:first], two[:second]) for one, two in read_pairs(GENOME, 40, length=150, insert=400)]
    study = Study(tmp_path, [GENOME], {"a": pairs, "b": ["".join(pair) for pair in pairs]}, engine)
    assert study.depths("b") == pytest.approx(study.depths("a"), rel=0.01)
    assert ["holds two mates" in warning for warning in study.warnings] == [True]
    (contig,) = assemble_reads(study.files["b"], engine=engine).contigs.values()
    assert len(contig) > 0.98 * len(GENOME)


def test_long_single_reads_are_not_taken_for_fused_mates(tmp_path, engine):
    reads = [read for pair in read_pairs(GENOME, 40, length=250, insert=500) for read in pair]
    amplicons = [with_errors(random.Random(seed), GENOME[:300], 0.01) for seed in range(2000)]
    assert not Study(tmp_path, [GENOME], {"a": reads, "b": amplicons}, engine).warnings


def test_adapter_is_trimmed_before_mapping(tmp_path, engine):
    reads = [GENOME[at : at + 66] + ADAPTER for at in range(0, 2000, 10)]
    target = [GENOME[:2100], FLANKS[0][:300] + GENOME[1000:1066] + ADAPTER + FLANKS[0][300:600]]
    trimmed, whole = (Study(tmp_path, target, {"a": reads * 2}, engine, trim) for trim in (True, False))
    assert trimmed.depths()[1] < 0.3 < whole.depths()[1]
    assert any("trim is false" in warning for warning in whole.warnings)


@pytest.mark.skipif(
    not all(map(shutil.which, ["minimap2", "samtools", "metabat2"])), reason="needs the peers"
)
def test_depths_equal_those_of_minimap2_and_metabat(tmp_path, engine):
    rng, genome = random.Random(4), REPETITIVE + GENOME
    relative = "".join(
        piece[: len(piece) - rng.randrange(4)] + random_bases(seed, rng.randrange(3))
        for seed, piece in enumerate(genome[at : at + 400] for at in range(0, len(genome), 400))
    )
    contigs = [REPEAT, *FLANKS, *(GENOME[at : at + 2000] for at in range(0, 12_000, 2000))]
    samples = {
        "a": read_pairs(genome, 30, length=150, insert=400),
        "b": read_pairs(with_errors(rng, relative, 0.015), 30, length=150, insert=400, seed=1),
    }
    study = Study(tmp_path, contigs, samples, engine)
    for name, files in study.files.items():
        sam = subprocess.check_output(["minimap2", "-ax", "sr", study.target, *files["r1"], *files["r2"]])
        subprocess.run(["samtools", "sort", "-o", tmp_path / name], input=sam, check=True)
    command = ["jgi_summarize_bam_contig_depths", "--outputDepth", "theirs.tsv", *samples]
    subprocess.run(command, cwd=tmp_path, check=True)
    for ours, theirs in zip(study.rows, read_table(tmp_path / "theirs.tsv"), strict=True):
        assert list(ours) == list(theirs)
        assert (ours["contigName"], ours["contigLen"]) == (theirs["contigName"], theirs["contigLen"])
        for column in "totalAvgDepth", "a", "b":
            assert float(ours[column]) == pytest.approx(float(theirs[column]), rel=0.03)
        assert float(ours["a-var"]) == pytest.approx(float(theirs["a-var"]), rel=0.1)


def test_backend_and_memory_change_no_byte(tmp_path, engine):
    target = [REPETITIVE, GENOME[:5000] + "N" * 50 + GENOME[5000:], random_bases(9, 600_000)]
    samples = {"a": community() * 3}
    ample = Study(tmp_path, target, samples, Engine(backend="cpu"))
    tight = Study(tmp_path, target, samples, engine.but(gpu_memory=2_000_000))
    assert tight.bytes == ample.bytes
    assert {"map/seeds", "reads/spill"} <= tight.stages - ample.stages


def test_names_stay_as_the_fasta_has_them(tmp_path, engine):
    fasta = tmp_path / "odd.fa"
    fasta.write_text(
        f'>"quoted one\n{GENOME[:500]}\n>empty\n>größe|1\tx\n{GENOME[500:900]}\n', encoding="utf-8"
    )
    study = Study(tmp_path, fasta, {"a": [GENOME[100:200]]}, engine)
    assert [[row["contigName"], row["contigLen"]] for row in study.rows] == [
        ['"quoted', "500"],
        ["empty", "0"],
        ["größe|1", "400"],
    ]


def test_wrong_or_empty_target_gets_a_warning(tmp_path, engine):
    samples = {"a": [GENOME[:100]], "b": [REPEAT[:100]]}
    study = Study(tmp_path, [GENOME], samples, engine)
    assert study.summary["warnings"] == ["under 10% of the reads map to the target in b"]
    empty = Study(tmp_path, assemble_reads(study.files["a"], engine=engine), samples, engine)
    assert (empty.rows, empty.summary["empty"]) == ([], True)
    assert [row["mapped"] for row in empty.mapping] == ["0", "0"]


def test_target_with_a_name_twice_is_refused(tmp_path, engine):
    fasta = tmp_path / "twice.fa"
    fasta.write_text(f">k1 a\n{GENOME[:500]}\n>k2\nACGT\n>k1 b\n{GENOME[500:900]}\n")
    with pytest.raises(SortigError, match=r"twice\.fa: the name k1 stands twice"):
        Study(tmp_path, fasta, {"a": [GENOME[100:200]]}, engine)


def test_genome_as_a_sample_and_too_long_a_record_are_refused(tmp_path, engine, monkeypatch):
    with pytest.raises(SortigError, match=r"reads\.fa: .* `depth` is for short reads"):
        Study(tmp_path, [REPEAT], {"a": [GENOME]}, engine)
    monkeypatch.setattr(sample_module, "MAX_RECORD", 1000)
    with pytest.raises(SortigError, match=r"target\.fa: has a record of 1,500 bases"):
        Study(tmp_path, [REPEAT], {"a": [REPEAT[:100]]}, engine)


def test_each_point_of_the_plot_has_its_contigs_gc_and_depth(tmp_path, engine):
    contigs = [random_bases(1, 900, (4, 1, 1, 4)), "N" * 100 + random_bases(2, 700, (1, 2, 2, 1))]
    study = Study(tmp_path, contigs, {"a": read_pairs(contigs[0], 10)}, engine)
    gc = [round((own.count("G") + own.count("C")) / len(own.strip("N")), 3) for own in contigs]
    expected = [(gc[0], round(study.depths()[0], 2), 900), (gc[1], 0, 800)]
    assert study.summary["depth_against_gc"] == expected
