"""The library gives the workflow's bytes, with no workflow."""

import os
import subprocess
import sys

import pytest
from dna import random_bases, read_fasta, write_fasta
from runs import naive_counts, product_bytes

import sortig

GENOME = random_bases(1, 3000)


def test_each_function_saves_what_the_workflow_writes(test_run, tmp_path, engine):
    data = test_run / "data"
    reads = sortig.read_dataset(r1=data / "reads_R1.fq.gz", r2=data / "reads_R2.fq.gz", engine=engine)
    assembly = sortig.assemble_reads(reads, engine=engine)
    mapping = sortig.map_reads(assembly, reads, engine=engine)
    alignments = sortig.align_genomes(assembly, data / "genome.fa", engine=engine)
    made = {
        "reads": [assembly, sortig.count_kmers(reads, k=21, shards=2, engine=engine)],
        "genome": [sortig.build_index([data / "genome.fa"], k=21, engine=engine)],
        "mapped": [mapping],
        "aligned": [alignments],
    }
    for name, products in made.items():
        for product in products * 2:
            product.save(tmp_path / name)
        ours, theirs = product_bytes(tmp_path / name), product_bytes(test_run / "results" / name)
        assert ours == {
            path: data for path, data in theirs.items() if name != "genome" or path.parts[0] == "index"
        }

    contigs = read_fasta(tmp_path / "reads/contigs.fa")
    assert assembly.contigs == {title.split()[0]: bases for title, bases in contigs.items()}
    assert list(mapping.depth) == ["contigName", "contigLen", "totalAvgDepth", "reads", "reads-var"]
    assert mapping.depth["reads"][0] == pytest.approx(34, rel=0.15)
    assert alignments.table[["query_start", "query_end", "matches"]].to_numpy().tolist() == [[0, 2000, 2000]]
    assert {"ingest", "sort", "assemble", "map", "align"} <= set(engine.timings["rule"])


def test_sequences_in_memory_count_as_their_file_does(tmp_path):
    sequences = {"one": GENOME[:1000], "two": GENOME[500:].lower().encode()}
    table = sortig.count_kmers(sortig.read_dataset(sequences=sequences), k=9)
    assert dict(table.to_dataframe().to_numpy()) == naive_counts(9, GENOME[:1000], GENOME[500:])


def test_several_datasets_are_assembled_together():
    def reads(name, starts):
        return sortig.read_dataset(sequences={f"r{at}": GENOME[at : at + 100] for at in starts}, name=name)

    left, right = reads("left", range(0, 1500, 4)), reads("right", range(1500, 2900, 4))
    assembly = sortig.assemble_reads([left, right], k_list=[31])
    assert [len(bases) > 2900 for bases in assembly.contigs.values()] == [True]
    assert list(sortig.map_reads(assembly, left, right).depth)[3::2] == ["left", "right"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sortig.count_kmers("absent.fq"), "absent.fq: no such file"),
        (lambda: sortig.count_kmers("a.fa", k=0), "k must be a whole number from 1 to 255"),
        (lambda: sortig.count_kmers("a.fa", mincount=2), "the nearest valid key is 'min_count'"),
        (lambda: sortig.count_kmers({"a": "ACGT"}), "takes sequences="),
        (lambda: sortig.read_dataset(), "either files, or sequences="),
        (lambda: sortig.read_dataset(r1="a.fa"), "r1 lists 1 and r2 0 files"),
        (lambda: sortig.read_dataset(sequences={"a": "AC!T"}), "'!'"),
        (lambda: sortig.assemble_reads("a.fa", k_list=[31, 21]), "k_list must be a rising list"),
        (lambda: sortig.map_reads("a.fa", "a.fa", "a.fa"), "share a name"),
        (
            lambda: sortig.assemble_reads("a.fa", k_list=[21]).save("mine"),
            "contigs.fa: was not made by sortig",
        ),
        (lambda: sortig.Engine(backend="tpu"), "backend must be"),
    ],
)
def test_bad_input_raises(tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    for path in "a.fa", "mine/contigs.fa":
        write_fasta(tmp_path / path, [GENOME[:100]])
    with pytest.raises(sortig.SortigError, match=message):
        call()


def test_it_imports_no_snakemake_prints_nothing_and_leaves_nothing(tmp_path):
    code = (
        "import sys, sortig; assert 'numpy' not in sys.modules;"
        "table = sortig.count_kmers(sortig.read_dataset(sequences={'a': 'ACGT'}));"
        "assert 'is empty' in table.summary['warnings'][0] and 'snakemake' not in sys.modules"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
    assert not [path for path in tmp_path.iterdir()]
