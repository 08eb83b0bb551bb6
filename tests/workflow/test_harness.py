"""The harness, around small scripts that fail in known ways."""

import json
import subprocess
import sys

import pytest

PREAMBLE = "from sortig.errors import *\ndef run(job):\n    print('attempt', job.compute.attempt)\n    "
REQUEST = {
    "input": {},
    "job": {"settings": {}},
    "recipe": "",
    "reads": {},
    "held": [],
    "compute": {},
    "memory_is_limited": False,
}


@pytest.fixture
def attempt(tmp_path):
    logs = tmp_path / "a/logs"
    logs.mkdir(parents=True)
    request = REQUEST | {"output": {"receipt": [str(tmp_path / "receipt.json")]}}

    def run(body, number=1):
        for log in logs.glob("sort.*"):  # As Snakemake does.
            log.unlink()
        (tmp_path / "script.py").write_text(PREAMBLE + body)
        arguments = [tmp_path / "script.py", "1", "1000", str(number), logs / "sort.index.0.log"]
        command = [sys.executable, "-m", "sortig.workflow.harness", *arguments]
        done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
        return done, json.loads((logs / "sort.index.0.json").read_text())

    return run


def test_out_of_memory_is_retried_with_smaller_blocks(attempt):
    done, outcome = attempt("if job.compute.attempt < 3: raise OutOfMemoryError('full')")
    assert (done.returncode, outcome["status"]) == (0, "ok")
    assert done.stdout == "attempt 1\nattempt 2\nattempt 3\n"


def test_a_cluster_may_retry_what_ran_out_of_memory(attempt):
    assert attempt("raise OutOfMemoryError('full')")[1]["error"] == "full"
    assert attempt("pass", 2)[1]["status"] == "ok"


def test_bad_input_is_not_read_again_by_a_retry(attempt):
    first, _ = attempt("raise SortigError('a.fq: is cut short')")
    second, outcome = attempt("pass", 2)
    assert (first.stdout, second.stdout) == ("attempt 1\n", "")
    assert first.stderr == second.stderr == "sortig: a sort.index.0: ERROR: a.fq: is cut short\n"
    assert (second.returncode, outcome["status"]) == (1, "failed")
    assert attempt("pass")[1]["status"] == "ok"


def test_a_bug_is_one_line_on_the_terminal_and_a_traceback_in_the_log(attempt, tmp_path):
    done, _ = attempt("1 / 0")
    (line,) = done.stderr.splitlines()
    assert "unexpected ZeroDivisionError" in line
    assert "Traceback" in (tmp_path / "a/logs/sort.index.0.log").read_text()


def test_a_retry_looks_for_a_gpu_again(attempt, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    body = (
        "from sortig.compute.engine import open_device; from sortig.sort.table import Compute; "
        "open_device(Compute('gpu'), job.recorder, 1).__enter__()"
    )
    assert "no GPU is usable" in attempt(body)[1]["error"]
    assert attempt("pass", 2)[1]["status"] == "ok"
