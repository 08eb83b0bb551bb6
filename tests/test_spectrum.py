import numpy as np
import pytest
from spectra import (
    K,
    diploid_histogram,
    genome_with_repeats,
    kmer_histogram,
    plasmid_histogram,
    reads_of,
    write_counts,
)

from sortig.counts.spectrum import estimate_genome
from sortig.counts.threshold import solid_count
from sortig.report.page_curves import spectrum


@pytest.mark.parametrize(("size", "coverage"), [(50_000, 12), (50_000, 40), (3000, 1000)])
def test_genome_size_from_reads(size, coverage):
    estimate = estimate_genome(kmer_histogram(reads_of(genome_with_repeats(size), coverage)))
    assert estimate.size == pytest.approx(size, rel=0.05)


def test_genome_size_from_counts_of_both_strands(tmp_path):
    write_counts(tmp_path, kmer_histogram(reads_of(genome_with_repeats(20_000), 60), False), canonical=False)
    assert spectrum(tmp_path)["estimate"]["size"] == pytest.approx(20_000, rel=0.05)


def test_no_genome_size_without_a_coverage_peak():
    genome = genome_with_repeats(50_000)
    assert estimate_genome(kmer_histogram(genome[None])) is None
    assert estimate_genome(kmer_histogram(reads_of(genome, 2))) is None
    assert estimate_genome({}) is None


@pytest.mark.parametrize("coverage", [22, 60])
@pytest.mark.parametrize("heterozygosity", [0.005, 0.01, 0.02, 0.04])
def test_a_diploid_has_the_size_of_one_haplotype(coverage, heterozygosity):
    estimate = estimate_genome(diploid_histogram(30_000, coverage, heterozygosity))
    if estimate or heterozygosity <= 0.02:
        assert estimate.is_diploid and estimate.size == pytest.approx(30_000, rel=0.05)


def test_a_diploid_too_thin_to_tell_has_no_size():
    assert estimate_genome(diploid_histogram(30_000, 10, 0.02)) is None


@pytest.mark.parametrize("sample", [(100_000, 30, 5000, 900), (50_000, 40, 3000, 400)])
def test_a_plasmid_is_no_part_of_the_size(sample):
    size, coverage, _, plasmid_coverage = sample
    estimate = estimate_genome(plasmid_histogram(*sample))
    assert estimate.size == pytest.approx(size, rel=0.05)
    assert estimate.high_copy == pytest.approx([estimate.coverage * plasmid_coverage / coverage], rel=0.1)


def test_no_size_where_a_plasmid_s_errors_hide_the_chromosome():
    assert estimate_genome(plasmid_histogram(30_000, 20, 1000, 3000)) is None


@pytest.mark.parametrize("sample", [(100_000, 4, 2000, 1000), (200_000, 1, 2000, 300)])
def test_a_deep_plasmid_is_not_given_as_the_size_of_a_shallow_genome(tmp_path, sample):
    write_counts(tmp_path, plasmid_histogram(*sample))
    assert not spectrum(tmp_path)["estimate"]


@pytest.mark.parametrize("seed", [0, 4, 8, 11])
def test_amplicons_at_uneven_depths_get_the_right_size_or_none(seed):
    rng = np.random.default_rng(seed)
    amplicons, depths = rng.integers(0, 4, (40, 400)), rng.lognormal(np.log(150), 0.8, 40).astype(int)
    estimate = estimate_genome(kmer_histogram(np.vstack(list(map(reads_of, amplicons, depths.tolist())))))
    assert estimate is None or estimate.size == pytest.approx(amplicons.size, rel=0.1)


@pytest.mark.parametrize(("coverage", "error_rate"), [(15, 0.005), (30, 0.01), (100, 0.002), (400, 0.01)])
def test_deep_reads_are_cut_between_their_errors_and_their_genome(coverage, error_rate):
    genome = genome_with_repeats(600_000 // coverage)
    histogram = kmer_histogram(reads_of(genome, coverage, error_rate))
    solid = sum(kmers for seen, kmers in histogram.items() if seen >= solid_count(histogram, K))
    assert solid == pytest.approx(sum(kmer_histogram(genome[None]).values()), rel=0.02)


def test_an_assembly_and_a_shallow_metagenome_keep_every_kmer():
    bases = np.random.default_rng(3).integers(0, 4, (8, 20_000))
    shallow = np.vstack(list(map(reads_of, bases, [1, 1, 1, 2, 2, 3, 5, 8])))
    with_satellite = np.concatenate([bases[0], np.tile(bases[1, :2000], 20)])
    for rows in genome_with_repeats(50_000)[None], with_satellite[None], shallow:
        assert solid_count(kmer_histogram(rows), K) == 1
    assert solid_count({}, K) == 1
