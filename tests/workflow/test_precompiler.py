"""A machine's first run compiles its later jobs' kernels beside its first jobs."""

import importlib.util
import signal

import pytest
from dna import random_bases, write_fasta
from runs import passes, sortig

from sortig.compute.device.probe import Gpu
from sortig.results.precompiler import compile_ahead


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SORTIG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def kernels_in(cache, suffix):
    return [path.name.rpartition("_")[0] for path in cache.glob(f"*{suffix}")]


def test_the_jobs_find_what_was_compiled_ahead_and_it_is_done_once(tmp_path, cache):
    with compile_ahead(["counts"], [], cores=4) as compiler:
        assert compiler.wait() == 0
    ahead = kernels_in(cache, ".o")
    assert compile_ahead(["counts"], [], cores=4) is None

    write_fasta(tmp_path / "a.fa", [random_bases(1, 5000)])
    passes(sortig(tmp_path, "count", "a.fa", "--backend", "cpu", "-o", "out"))
    for kernel in "choose_by_prefix", "write_chosen", "_sort_bucket_of_keys", "_measure_runs":
        assert kernels_in(cache, ".o").count(kernel) == ahead.count(kernel) > 0


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy")
def test_gpu_rules_are_compiled_for_the_gpu(cache):
    with compile_ahead(
        ["counts"], [Gpu(0, "GPU-0", "A100", 2**36, 2**36, capability=(8, 0))], cores=4
    ) as compiler:
        assert compiler.wait() == 0
    assert {"radix_sort", "scan", "choose_by_prefix"} <= set(kernels_in(cache, ".sm80.*.cubin"))
    assert not kernels_in(cache, ".o")


def test_the_compiler_ends_with_the_workflow(cache):
    compiler = compile_ahead(["counts"], [], cores=4)
    compiler.stdin.close()
    assert compiler.wait() == -signal.SIGKILL
    assert not list(cache.glob("*.compiled"))


def test_nothing_is_compiled_ahead_on_few_cores(cache):
    assert compile_ahead(["counts"], [], cores=2) is None
