"""The contigs are the same in any memory, and every stage keeps within it."""

import re

import numpy as np
import pytest
from dna import random_bases
from genomes import assemble_dataset, assemble_pairs, community, read_files, read_pairs, write_pairs
from strict_device import BoundedDevice

from sortig import Engine
from sortig.assembly.chimeras import cut_chimeras
from sortig.compute.device.cpu import CpuDevice
from sortig.errors import OutOfMemoryError

MB = 10**6
KS = [21, 39, 79]


@pytest.fixture(scope="module")
def metagenome(tmp_path_factory):
    """Mostly of low coverage, so that the graph is large beside the reads and has many ends."""
    folder, cpu = tmp_path_factory.mktemp("metagenome"), Engine("cpu", threads=1)
    pairs = community() * 2 + read_pairs(random_bases(20, 400_000), 4, seed=3)
    dataset = read_files(write_pairs(folder, pairs), cpu)
    return dataset, assemble_dataset(folder, dataset, cpu, k_list=KS).products


@pytest.mark.parametrize("megabytes", [2.5, 30])
def test_any_budget_gives_the_same_bytes(tmp_path, engine, metagenome, megabytes, caplog):
    dataset, expected = metagenome
    tight = engine.but(gpu_memory=int(megabytes * MB), threads=3)
    assembly = assemble_dataset(tmp_path, dataset, tight, k_list=KS)
    assert assembly.products == expected
    assert "going on" not in caplog.text
    assert not [*tmp_path.rglob("*.partial"), *engine.tmp_dir.rglob("bucket.*")]
    if megabytes < 3:
        in_parts = {
            "k21/count/deal/spill",
            "k21/compact/buckets",
            "reads/spill",
            "k21/extend/gather/spill",
            "k21/extend/deal",
            "k21/grow/compact/buckets",
        }
        assert in_parts <= assembly.recorder.stages.keys()


def test_tables_of_some_seeds_answer_as_the_whole_one_does(tmp_path, engine, metagenome, monkeypatch, caplog):
    monkeypatch.setattr("sortig.mapping.seed_index.WHOLE_TABLE_SHARE", 0)
    dataset, expected = metagenome
    assembly = assemble_dataset(tmp_path, dataset, engine.but(gpu_memory=6 * MB), k_list=KS)
    assert assembly.products == expected
    assert "going on" not in caplog.text
    assert {"k21/extend/gather/seeds", "k79/cut/seeds", "k79/bridge/seeds"} <= assembly.recorder.stages.keys()


def test_an_end_is_walked_alike_by_one_item_and_by_a_group(tmp_path, engine, metagenome, monkeypatch):
    monkeypatch.setattr("sortig.assembly.walks.SHARED_WALKS_PER_GROUP", 0)
    dataset, expected = metagenome
    assert assemble_dataset(tmp_path, dataset, engine, k_list=KS).products == expected


def test_a_graph_beyond_the_cpus_budget_takes_more_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Engine, "_open_cpu", lambda own, wanted: CpuDevice(wanted, 2, own.recorder))
    pairs, cpu = read_pairs(random_bases(20, 30_000), 4), Engine("cpu")
    ample, tight = (
        assemble_pairs(tmp_path / str(size), pairs, cpu.but(gpu_memory=size), k_list=KS).products
        for size in (None, MB // 4)
    )
    assert tight == ample
    assert "going on with more host memory" in caplog.text


def test_a_job_out_of_memory_takes_more_then_smaller_parts_then_the_cpu(
    tmp_path, engine, metagenome, monkeypatch, caplog
):
    tried = []

    def open_cpu(own, wanted):
        return BoundedDevice(wanted, 2, own.recorder, failure=OutOfMemoryError)

    def cut_with_much_memory(device, *args):
        tried.append((device.budget // (100 * MB), device.halvings))
        if len(tried) < 5:
            device.empty(device.budget, np.uint8)
        return cut_chimeras(device, *args)

    monkeypatch.setattr(Engine, "_open_cpu", open_cpu)
    monkeypatch.setattr("sortig.assembly.assembler.cut_chimeras", cut_with_much_memory)
    dataset, expected = metagenome
    assembly = assemble_dataset(tmp_path, dataset, engine.but(gpu_memory=500 * MB), k_list=KS)
    assert assembly.products == expected
    assert tried == [(3, 0), (5, 0), (5, 1), (5, 2), (12, 0)]
    assert re.search("with more memory.*in smaller parts.*on the CPU", caplog.text, re.DOTALL)
    assert assembly.recorder.stages["k21/count"].items == dataset.packed.size, "it did not resume"
