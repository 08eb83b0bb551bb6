"""The one-line commands and `sortig run`, as a user types them."""

import os
import re
import resource
import signal
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import yaml
from dna import random_bases, read_fasta, reverse_complement, write_fasta
from runs import (
    CHECKOUT,
    configure,
    execute,
    fails_plainly,
    naive_counts,
    passes,
    product_bytes,
    report,
    snakemake,
    sortig,
    statuses,
    stored_counts,
)

from sortig import assemble_reads, open_index
from sortig.cli import main, session
from sortig.compute.limits import host_memory
from sortig.config.input_paths import default_name, list_files

GENOME = random_bases(1, 2000)


def as_bcl2fastq_writes(text):
    """One BGZF block, and no end block."""
    data = zlib.compress(text.encode(), wbits=31)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + (len(data) + 17).to_bytes(2, "little") + data


def only_sortig_speaks(run):
    return all(line.startswith("sortig: ") and '{"' not in line for line in run.stdout.splitlines()[:-1])


def test_count_shows_its_stages_and_where_the_result_is(tmp_path):
    folder = tmp_path / "my {runs}"
    write_fasta(folder / "gut é.fa", [GENOME, GENOME[:500]])
    (folder / "lane2.fa.gz").write_bytes(as_bcl2fastq_writes(f">a\n{GENOME[-500:]}\n"))
    line = "count", "gut é.fa", "lane*.gz", "-k", "21", "--min-count", "2", "-o", "out"
    run = passes(
        execute([sys.executable, "-m", "sortig", *line], folder, {"HOME": "/dev/null", "XDG_CACHE_HOME": ""})
    )
    assert run.stdout.splitlines()[-1] == "out/gut_e/counts" and only_sortig_speaks(run)
    assert all(
        text in run.stdout for text in ["] reading", "] sorting", "/dev/null/.cache: cannot be written"]
    )
    assert stored_counts(folder / "out/gut_e", 21) == naive_counts(21, *2 * [GENOME[:500], GENOME[-500:]])
    assert "lane2.fa.gz: has no BGZF end block" in report(folder, "datasets", "out")[0]["warnings"]
    assert {path.name for path in folder.iterdir()} == {"gut é.fa", "lane2.fa.gz", "out"}
    assert "up to date" in passes(sortig(folder, *line)).stdout


def test_index_fails_with_its_cause_and_then_passes(tmp_path):
    line = "index", "a.fa", "--seed", "12of19", "--name", "seeds", "-o", "out"
    fails_plainly(sortig(tmp_path, *line), "a.fa: No such file")
    assert not (tmp_path / "out").exists()
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    run = fails_plainly(sortig(tmp_path, *line), "a.fa")
    assert "has '!' in its sequence" in run.stdout.splitlines()[-1] and only_sortig_speaks(run)
    write_fasta(tmp_path / "a.fa", [GENOME])
    index = open_index(tmp_path / passes(sortig(tmp_path, *line)).stdout.splitlines()[-1])
    assert (index.seed, len(index.permutation)) == ("1110100110010101111", len(GENOME) - 18)


def test_assemble_gives_the_bytes_of_the_catalog_s_test_run(test_run):
    folder = test_run
    run = passes(
        sortig(folder, "assemble", "-1", "data/reads_R1.fq.gz", "-2", "data/*_R2.fq.gz", "-o", "out")
    )
    assert run.stdout.splitlines()[-1] == "out/reads/contigs.fa" and only_sortig_speaks(run)
    assert product_bytes(folder / "out/reads").items() <= product_bytes(folder / "results/reads").items()
    (contig,), (genome,) = (
        read_fasta(folder / path).values() for path in ("out/reads/contigs.fa", "data/genome.fa")
    )
    assert len(contig) > 1900 and (contig in genome or reverse_complement(contig) in genome)
    kept = yaml.safe_load((folder / "out/.sortig/reads/config.yaml").read_text())
    assert kept["datasets"]["reads"]["r2"] == [str(folder / "data/*_R2.fq.gz")]


def test_megahit_s_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a_1", "a_2", "b_1", "b_2", "both", "c,d":
        (tmp_path / name).touch()
    calls = []
    monkeypatch.setattr(session, "Session", lambda *given: SimpleNamespace(run=lambda: calls.append(given)))
    monkeypatch.setattr(main, "log_to_terminal", lambda *_: None)
    line = "assemble -1 a_1,b_1 -2 a_2,b_2 --12 both -r c,d -t 3 --presets meta-large --min-count 4"
    assert main.execute(f"{line} --min-contig-len 500 -m 8e9 --out-dir out".split()) == 0
    ((config, threads, memory),) = calls
    dataset = config["datasets"]["a"]
    names = [list(map(os.path.basename, dataset[role])) for role in ("r1", "r2", "interleaved", "files")]
    assert names == [["a_1", "b_1"], ["a_2", "b_2"], ["both"], ["c,d"]]
    assert (threads, dataset["assembly_min_count"], dataset["min_contig_length"]) == (3, 4, 500)
    assert dataset["k_list"] == [27, 37, 47, 57, 67, 77, 87, 97, 107, 117, 127] and memory == 8 * 10**9

    for options, k_list in {
        "--k-min 27 --k-max 61 --k-step 12": [27, 39, 51, 61],
        "--k-max 41": [21, 31, 41],
        "--k-min 121 --presets meta-large": [121, 131, 141],
        "--k-min 31 --k-max 31": [31],
    }.items():
        assert main.execute(f"assemble -r both -m 0.5 -o out {options}".split()) == 0
        config, _, memory = calls[-1]
        assert (config["datasets"]["both"]["k_list"], memory) == (k_list, host_memory().total // 2)
    assert main.execute(["assemble", "-r", "both", "-o", "out", "--k-step", "5"]) == 1


@pytest.mark.parametrize(
    "option", ["--no-mercy", "--prune-level 3", "--merge-level=20,0.95", "-f", "--gpu-mem 1"]
)
def test_megahit_s_other_options_are_refused_with_the_reason(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main._parse(f"assemble {option} -r a.fq -o out".split())
    assert re.search(
        f"MEGAHIT's {re.split('[ =]', option)[0]} does not apply here: .{{20}}", capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"files": ["x/GCF_1.2.fna.gz"]}, "GCF_1.2"),
        ({"files": ["my run (2).FASTQ"]}, "my_run_2"),
        ({"files": ["reports.fa"]}, "dataset"),
        ({"r1": ["S1_L001_R1_001.fastq.gz"], "r2": ["S1_L001_R2_001.fastq.gz"]}, "S1_L001"),
        ({"r1": ["SRR1_1.fq"], "r2": ["SRR1_2.fq"]}, "SRR1"),
        ({"r1": ["R1.fq"], "r2": ["R2.fq"]}, "R1"),
        ({"r1": ["r1.fq"], "r2": ["r2.fq"]}, "r1"),
        ({"r1": ["liver_r1.fq"], "r2": ["liver_r2.fq"]}, "liver"),
    ],
)
def test_a_dataset_is_named_after_its_first_file(files, name):
    assert default_name(list_files(files)) == name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --configfile missing.yaml", "missing.yaml: no such file"),
        ("run --configfile broken.yaml", "broken.yaml: is no valid config"),
        ("count . -o out", ".: is a folder"),
        ("count broken.yaml -k 256 -o out", "k must be a whole number from 1 to 255"),
        ("assemble -1 broken.yaml -o out", "-1 has 1 files and -2 has 0"),
    ],
)
def test_plain_messages(tmp_path, line, message):
    (tmp_path / "broken.yaml").write_text("datasets: [")
    fails_plainly(sortig(tmp_path, *line.split()), message)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_names_a_missing_input_and_a_failed_run_dumps_no_command(tmp_path):
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    configure(tmp_path, products=["counts"], datasets={"a": {"files": "a.fa"}, "b": {"files": "typo*.fa"}})
    run = passes(snakemake(tmp_path, "--dry-run"))
    assert "dataset b is left out: ingest: typo*.fa: No such file" in run.stdout
    assert "rule ingest" in run.stdout and not (tmp_path / "results").exists()
    assert '{"input"' not in fails_plainly(sortig(tmp_path, "run"), "dataset a failed").stdout


def test_ctrl_c_during_ingest(tmp_path):
    os.mkfifo(tmp_path / "slow.fa")
    with (
        subprocess.Popen(
            [sys.executable, "-m", "sortig", "count", "slow.fa", "-o", "out"],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run,
        open(tmp_path / "slow.fa", "w"),  # It opens once the job reads.
    ):
        os.killpg(run.pid, signal.SIGINT)
        printed = run.communicate(timeout=60)[1]
    assert run.returncode == 130 and printed.endswith("sortig: interrupted\n") and "Traceback" not in printed
    assert statuses(tmp_path, "out") == {"slow": "failed"}


@pytest.mark.parametrize(
    "paths", [("CD4+.fa", "CD4-.fa"), ("a/r.fa", "b/r.fa"), ("肝.fa", "腸.fa"), ("s.fa", "S.fa")]
)
def test_a_default_name_never_replaces_the_result_of_other_files(tmp_path, paths):
    sequences = dict(zip(paths, (GENOME[:300], GENOME[300:700]), strict=True))
    for path, sequence in sequences.items():
        write_fasta(tmp_path / path, [sequence])

    def count(path):
        return tmp_path / passes(sortig(tmp_path, "count", path, "-o", "out")).stdout.splitlines()[-1]

    results = list(map(count, paths))
    for result, sequence in zip(results, sequences.values(), strict=True):
        assert stored_counts(result.parent, 31) == naive_counts(31, sequence)
    assert count(paths[1]) == results[1]


def test_one_outdir_serves_commands_at_once_and_its_reports_cover_them_all(tmp_path):
    for number in range(4):
        write_fasta(tmp_path / f"{number}/s{number // 2}.fa", [GENOME[: 100 + number]])
    lines = [("count", f"{number}/s{number // 2}.fa") for number in range(4)] + [("index", "0/s0.fa")]
    with ThreadPoolExecutor(len(lines)) as pool:
        list(pool.map(lambda line: passes(sortig(tmp_path, *line, "-o", "out")), lines))
    rows = {row["bases"]: row for row in report(tmp_path, "datasets", "out")}
    assert {bases: (row["status"], row["kmers_total"]) for bases, row in rows.items()} == {
        str(100 + number): ("ok", str(70 + number)) for number in range(4)
    }
    assert rows["100"]["windows"] == "70"
    write_fasta(tmp_path / "3/s1.fa", [GENOME])
    passes(sortig(tmp_path, "report", "out"))
    assert statuses(tmp_path, "out")[rows["103"]["dataset"]] == "not_run"


@pytest.mark.parametrize("line", [["count", "b.fa"], ["align", "a.fa", "b.fa", "--format", "maf"]])
def test_a_failed_write_keeps_the_old_product_and_names_its_file(tmp_path, line):
    genome = random_bases(2, 60_000)
    write_fasta(tmp_path / "a.fa", [genome])
    write_fasta(tmp_path / "b.fa", [genome[:500]])
    result = tmp_path / passes(sortig(tmp_path, *line, "-o", "out")).stdout.splitlines()[-1]
    folder = tmp_path / "out" / result.relative_to(tmp_path / "out").parts[0]
    before = product_bytes(folder)
    write_fasta(tmp_path / "b.fa", [genome])
    run = subprocess.run(
        [sys.executable, "-m", "sortig", *line, "-o", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    name, place = re.search(r"error: (\S+), as it was made in (\S+): File too large", run.stderr).groups()
    assert run.returncode == 1 and name in ("kmers.npy", "b.maf") and (tmp_path / place).is_dir()
    assert product_bytes(folder) == before
    assert statuses(tmp_path, "out")[folder.name] == "failed"


KILL_AT_THE_THIRD_CHECKPOINT = """
import os, sys
from sortig.cli.main import main
saved = []
def watch(event, arguments):
    if event == "os.rename" and "graph.npz" in str(arguments[1]) and (saved.append(1) or len(saved) == 3):
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main()
"""


def test_a_killed_assembly_resumes(tmp_path):
    line = "assemble", "-r", CHECKOUT / ".test/data/reads_R1.fq.gz", "--out-prefix", "a", "-o", "out"
    fails_plainly(sortig(tmp_path, "assemble", "--continue", "-o", "out"), "holds no assembly to continue")
    killed = execute([sys.executable, "-c", KILL_AT_THE_THIRD_CHECKPOINT, *line], tmp_path)
    assert killed.returncode == -signal.SIGKILL
    assert "resuming at k=29" in passes(sortig(tmp_path, "assemble", "--continue", "-o", "out")).stdout
    assert "up to date" in passes(sortig(tmp_path, *line)).stdout
    assert (tmp_path / "out/a.contigs.fa").samefile(tmp_path / "out/a/contigs.fa")
    assemble_reads(line[2], name="a").save(tmp_path / "whole")
    assert product_bytes(tmp_path / "out/a") == product_bytes(tmp_path / "whole")
    assert {path.name for path in (tmp_path / "out/.tmp/a").iterdir()} == {"records", "reference"}
