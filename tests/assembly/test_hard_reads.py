"""Reads that make assemblers crawl. Work is counted in kernel launches and items, never timed."""

import random

import pytest
from dna import random_bases, reverse_complement
from genomes import assemble_dataset, occurs_in, read_files, read_pairs, with_errors, write_pairs

from sortig import Engine
from sortig.assembly.end_reads import READS_PER_END
from sortig.assembly.walks import walk_end
from sortig.compute.device.cpu import CpuDevice

ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG" + "G" * 100
GROWTH = 4


def deep_virus(scale):
    genome = random_bases(1, 1500)
    return read_pairs(genome, 5000 * scale), [genome[20:-20]]


def poly_g_tails(scale):
    rng, genome = random.Random(2), random_bases(2, 15_000 * scale)
    pairs = read_pairs(genome, 40)
    for number in range(0, len(pairs), 5):
        one, two = pairs[number]
        pairs[number] = one, (two[: rng.randrange(100)] + with_errors(rng, "G" * 100, 0.01))[:100]
    return pairs, [genome[200:-200]]


def adapters_left_in(scale):
    rng, genome = random.Random(3), random_bases(3, 15_000 * scale)
    pairs = read_pairs(genome, 32)
    for _ in range(len(pairs) // 4):
        start = rng.randrange(len(genome) - 100)
        fragment = genome[start : start + rng.randrange(30, 100)]
        pairs.append(tuple((strand + ADAPTER)[:100] for strand in (fragment, reverse_complement(fragment))))
    return pairs, [genome[200:-200]]


def tandem_repeats(scale):
    rng = random.Random(4)
    periods = [2, 7, 31, 171, 500] * scale
    flanks = [random_bases(1000 + number, 1500) for number in range(len(periods))]
    arrays = [with_errors(rng, random_bases(period, period) * (1500 // period), 0.01) for period in periods]
    genome = "".join(flank + array for flank, array in zip(flanks, arrays, strict=True))
    return read_pairs(genome, 40), [flank[200:-200] for flank in flanks]


@pytest.mark.parametrize("make", [deep_virus, poly_g_tails, adapters_left_in, tandem_repeats])
def test_assembles_with_work_in_proportion_to_the_input(tmp_path, monkeypatch, make):
    engine, run, launches = Engine(backend="cpu", threads=2), CpuDevice.run, []

    def counted_run(device, kernel, items, *args):
        launches.append(items)
        if kernel is walk_end:
            assert len(args[0].gathered.targets) <= READS_PER_END * items
        run(device, kernel, items, *args)

    monkeypatch.setattr(CpuDevice, "run", counted_run)
    work = []
    for scale in 1, GROWTH:
        pairs, expected = make(scale)
        folder = tmp_path / str(scale)
        dataset = read_files(write_pairs(folder, pairs), engine)
        launches.clear()
        contigs = " ".join(assemble_dataset(folder, dataset, engine).contigs)
        assert all(occurs_in(part, contigs) for part in expected)
        work.append((len(launches), sum(launches)))
    (few_launches, few_items), (many_launches, many_items) = work
    assert many_launches < 2 * few_launches
    assert many_items < 1.5 * GROWTH * few_items
