import os
import subprocess
from pathlib import Path

import pytest
from oracles import command

from sortig.cli import doctor
from sortig.compute.device.probe import Gpu, Inventory

GPU = Gpu(0, "GPU-0", "NVIDIA H100", free=2**30, total=2**31)


def pretend(monkeypatch, cuda, builds, gpus=(GPU,), faults=()):
    monkeypatch.setattr(doctor.probe, "driver_cuda_version", lambda: cuda)
    monkeypatch.setattr(doctor.probe, "inventory", lambda: Inventory(gpus if cuda else [], faults))
    monkeypatch.setattr(doctor, "cupy_builds", lambda: builds)


def test_the_trial_sort_passes(engine):
    assert doctor.trial_sort(engine.backend) is None


@pytest.mark.parametrize(("vendor", "hint"), [("0x8086", "on a GPU node"), ("0x10de", "no driver answers")])
def test_no_driver_is_healthy(tmp_path, monkeypatch, capsys, vendor, hint):
    pretend(monkeypatch, None, {})
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "vendor").write_text(f"{vendor}\n")
    monkeypatch.setattr(doctor, "PCI_DEVICES", tmp_path)
    assert command("doctor") == 0
    output = capsys.readouterr().out
    assert "runs on the CPU" in output and hint in output


@pytest.mark.parametrize(
    ("cuda", "builds", "advice"),
    [
        ((12, 4), {}, ["-m pip install 'cupy-cuda12x[ctk]>=14'"]),
        ((14, 0), {}, ["-m pip install 'cupy-cuda13x[ctk]>=14'"]),
        ((11, 8), {}, ["driver 525"]),
        ((12, 4), {"cupy-cuda13x": "14.0.0"}, ["uninstall -y cupy-cuda13x", "install 'cupy-cuda12x"]),
        ((13, 0), {"cupy": "14.0.0", "cupy-cuda13x": "14.0.0"}, ["uninstall -y cupy cupy-cuda13x"]),
        ((12, 4), {"cupy-cuda12x": "13.6.0"}, ["needs CuPy 14"]),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_its_remedy(monkeypatch, capsys, cuda, builds, advice):
    pretend(monkeypatch, cuda, builds)
    assert command("doctor") == 1
    output = capsys.readouterr().out
    assert all(text in output for text in ["NVIDIA H100, 1,024 of 2,048 MB free", *advice])


def test_a_failed_trial_shows_its_cause(monkeypatch, capsys):
    def open_device(*_):
        raise ImportError("libnvrtc.so.12:\n cannot open shared object file")

    pretend(monkeypatch, (13, 0), {"cupy-cuda12x": "14.2.0"})
    monkeypatch.setattr("sortig.compute.engine.usable_gpus", lambda: [GPU])
    monkeypatch.setattr(doctor.Engine, "_open_gpu", open_device)
    assert command("doctor") == 1
    assert "GPU failed: ImportError: libnvrtc.so.12: cannot open" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("capability", "builds", "advice"),
    [
        ((7, 0), {}, "install 'cupy-cuda12x"),
        ((6, 1), {"cupy-cuda13x": "14.0.0"}, "cupy-cuda13x cannot compile for old card"),
        ((5, 2), {}, "old card is too old"),
    ],
)
def test_cuda_13_is_not_for_older_cards(monkeypatch, capsys, capability, builds, advice):
    gpus = [GPU._replace(capability=(9, 0)), GPU._replace(name="old card", capability=capability)]
    pretend(monkeypatch, (13, 0), builds, gpus)
    assert command("doctor") == 1
    output = capsys.readouterr().out
    assert advice in output and "install 'cupy-cuda13x" not in output


def test_cards_that_are_left_out_are_shown(monkeypatch, capsys):
    pretend(monkeypatch, (13, 0), {}, [], ["card 0 cannot be opened: Insufficient Permissions"])
    assert command("doctor") == 1
    assert "Left out  card 0 cannot be opened" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("cuda", "cards", "extra"),
    [
        ("13.0", "9.0 7.0", "[cuda12]"),
        ("13.0", "7.5 12.0 10.0", "[cuda13]"),
        ("12.4", "9.0", "[cuda12]"),
        ("11.8", "7.0", ""),
    ],
)
def test_make_installs_the_cupy_that_fits_every_card(tmp_path, cuda, cards, extra):
    smi = tmp_path / "nvidia-smi"
    smi.write_text(f'#!/bin/sh\n[ "$1" ] && printf "%s\\n" {cards} || echo "| CUDA Version: {cuda} |"\n')
    smi.chmod(0o755)
    make = ["make", "--dry-run", "--always-make", "-C", Path(__file__).parents[2], ".venv/.installed"]
    printed = subprocess.check_output(make, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, text=True)
    assert f"--editable '.{extra}'" in printed
