"""What a Snakemake user expects of any workflow."""

import re
import shutil

from dna import write_fasta
from runs import CHECKOUT, A, configure, fails_plainly, jobs, naive_counts, passes, snakemake, stored_counts

SETTINGS = {"products": ["counts"], "datasets": {"x": {"files": "a.fa"}}}


def summary(folder):
    lines = passes(snakemake(folder, "--summary")).stdout.splitlines()
    return {tuple(line.split("\t")[-2:]) for line in lines if line.startswith("results/x/")}


def changes(folder, kind):
    return re.findall(r"(?m)^results/x/\S+", passes(snakemake(folder, "--list-changes", kind)).stdout)


def test_summary_changes_and_reasons_are_true(finished):
    assert summary(finished) == {("ok", "no update")}
    assert not changes(finished, "params") and not changes(finished, "input")
    configure(finished, k=17, **SETTINGS)
    assert {plan for _, plan in summary(finished)} == {"update pending"}
    assert "results/x/counts/kmers.npy" in changes(finished, "params")
    run = passes(snakemake(finished, "--dry-run"))
    assert "is out of date: k was 15" in run.stdout and "Forced execution" not in run.stdout
    assert "Params have changed" in jobs(run)["chunk", "x"].partition("reason:")[2]
    configure(finished, k=15, shards=3, gpu_memory="1GB", **SETTINGS)
    assert (
        "Nothing to be done"
        in passes(snakemake(finished, "--rerun-triggers", "mtime", "params", "input")).stdout
    )
    write_fasta(finished / "a.fa", [A[::-1]])
    assert "a.fa" in jobs(passes(snakemake(finished, "--dry-run")))["ingest", "x"].partition("reason:")[2]


def test_forcerun_reruns_a_rule_and_touch_makes_no_stale_result_current(finished):
    assert {rule for rule, _ in jobs(passes(snakemake(finished, "-n", "-R", "sort")))} == {
        "chunk",
        "sort",
        "merge",
    }
    passes(snakemake(finished, "--touch", "--forceall"))
    assert not jobs(passes(snakemake(finished)))
    configure(finished, k=17, **SETTINGS)
    passes(snakemake(finished, "--touch"))
    passes(snakemake(finished))
    assert stored_counts(finished / "results/x", 17) == naive_counts(17, A)


def test_every_file_and_table_folder_is_a_target(test_run, tmp_path):
    results = test_run / "results"
    files = [path.relative_to(test_run) for path in results.glob("[!.]*/**/*") if path.is_file()]
    targets = [str(path) for path in files if "logs" not in path.parts]
    assert len(targets) > 30
    for name in "config", "data":
        shutil.copytree(test_run / name, tmp_path / name)
    passes(snakemake(tmp_path, "--dry-run", *targets))
    assert ("merge_index", "genome") in jobs(passes(snakemake(tmp_path, "--dry-run", "results/genome/index")))


INCLUDING = f"""
configfile: "config.yaml"

rule all:
    input: "peak.txt", "listing.txt"

include: "{CHECKOUT}/workflow/Snakefile"

rule peak:
    input: "results/x/counts/histogram.tsv"
    output: "peak.txt"
    shell: "head -n {{config[rows]}} {{input}} > {{output}}"

rule listing:
    input: "results/x/counts"
    output: "listing.txt"
    shell: "cat {{input}}/manifest.json > {{output}}"
"""


def test_an_including_workflow_has_its_own_keys_and_takes_our_files(tmp_path):
    write_fasta(tmp_path / "a.fa", [A])
    (tmp_path / "Snakefile").write_text(INCLUDING)
    for k in 15, 17:
        configure(tmp_path, rows=1, k=k, **SETTINGS)
        passes(snakemake(tmp_path, snakefile="Snakefile"))
        assert (tmp_path / "peak.txt").read_text() == f"1\t{len(A) - k + 1}\n"
        assert f'"k": {k}' in (tmp_path / "listing.txt").read_text()
    assert "Nothing to be done" in passes(snakemake(tmp_path, snakefile="Snakefile")).stdout
    configure(tmp_path, rows=1, min_cuont=2, **SETTINGS)
    fails_plainly(snakemake(tmp_path, snakefile="Snakefile"), "the nearest valid key is 'min_count'")


OVERRIDING = f"""
module sortig:
    snakefile: "{CHECKOUT}/workflow/Snakefile"
    config: {{"products": ["contigs"], "k_list": [21], "datasets": {{"x": {{"files": "a.fa"}}}}}}

use rule * from sortig exclude assemble

use rule assemble from sortig with:
    log: "mine/{{dataset}}.log"
    threads: 2
    resources: mem_mb=3333
    params: contig_prefix=config["prefix"]
"""


def test_overrides_of_a_rule_take_effect(tmp_path):
    def run(prefix):
        arguments = "results/reports/datasets.tsv", "--config", f"prefix={prefix}"
        return passes(snakemake(tmp_path, *arguments, snakefile="Snakefile"))

    write_fasta(tmp_path / "a.fa", [A] * 4)
    (tmp_path / "Snakefile").write_text(OVERRIDING)
    for prefix in "one_", "two_":
        assert "mem_mb=3333" in jobs(run(prefix))["assemble", "x"]
        assert (tmp_path / "results/x/contigs.fa").read_text().startswith(f">{prefix}k21_0")
    assert "on 2 threads" in (tmp_path / "mine/x.log").read_text()
    assert "Nothing to be done" in run("two_").stdout
    configure(tmp_path, products=["contigs"], k_list=[21], datasets={"x": {"files": "a.fa"}})
    assert "contig_prefix was two_" in passes(snakemake(tmp_path, "--dry-run")).stdout


def test_nothing_imports_snakemake():
    sources = (
        path for folder in ("src", "rules", "scripts", "workflow") for path in (CHECKOUT / folder).rglob("*")
    )
    code = (path for path in sources if path.suffix in (".py", ".smk") or path.name == "Snakefile")
    assert not [path for path in code if re.search(r"(?m)^\s*(from|import) snakemake", path.read_text())]
