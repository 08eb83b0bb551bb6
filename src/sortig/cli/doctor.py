"""Checks whether this installation can use a GPU, and says what to do if it cannot."""

import os
import platform
import re
import shlex
import sys
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Literal

import numpy as np

from sortig.compute.device import probe
from sortig.compute.engine import Engine
from sortig.compute.telemetry import MB
from sortig.version import __version__

CUPY_BY_CUDA = {12: "cupy-cuda12x", 13: "cupy-cuda13x"}
OLDEST_CARD_BY_CUDA = {12: (6, 0), 13: (7, 5)}
"""Compute capabilities. CUDA 13 dropped Pascal and Volta, though its first drivers still run them."""
OLDEST_CUPY = 14
TRIAL_KEYS = 100_000
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR = "0x10de"


@dataclass
class Findings:
    lines: list[str] = field(default_factory=list)
    healthy: bool = True

    def add(self, label: str, text: str) -> None:
        self.lines.append(f"{label:<10}{text}")

    def fail(self, label: str, problem: str, *remedies: str) -> None:
        self.healthy = False
        self.add(label, problem)
        for remedy in remedies:
            self.add("To fix", remedy)


def examine() -> Findings:
    """A machine without a GPU is healthy. One with a GPU that sortig cannot use is not."""
    findings = Findings()
    findings.add("sortig", f"{__version__}, on Python {platform.python_version()} ({sys.executable})")
    if failure := trial_sort("cpu"):
        findings.fail("CPU", f"a trial sort failed: {failure}", _pip("install", "--upgrade", "llvmlite"))
    else:
        findings.add("CPU", f"works; {len(os.sched_getaffinity(0))} cores")
    cuda = probe.driver_cuda_version()
    findings.add("Driver", f"supports CUDA {cuda[0]}.{cuda[1]}" if cuda else "no NVIDIA driver found")
    gpus, faults = probe.inventory()
    for gpu in gpus:
        findings.add(f"GPU {gpu.ordinal}", _describe(gpu))
    for fault in faults:
        findings.add("Left out", fault)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        findings.add("Visible", f"CUDA_VISIBLE_DEVICES={visible!r}")
    builds = cupy_builds()
    findings.add("CuPy", ", ".join(map(" ".join, builds.items())) or "not installed")
    if cuda and gpus:
        _check_cupy(findings, cuda[0], gpus, builds)
    elif faults:
        findings.fail("Verdict", "no GPU can be used, so `backend: auto` runs on the CPU")
    else:
        findings.add("Verdict", "no GPU is visible, so `backend: auto` runs on the CPU")
        findings.add("Hint", _hint_without_gpu(has_driver=cuda is not None))
    return findings


def _describe(gpu: probe.Gpu) -> str:
    facts = [gpu.name, f"{gpu.free // MB:,} of {gpu.total // MB:,} MB free"]
    facts += ["compute capability {}.{}".format(*gpu.capability)] if gpu.capability else []
    facts += ["exclusive-process mode, so one job at a time"] if gpu.exclusive else []
    return ", ".join(facts)


def _hint_without_gpu(has_driver: bool) -> str:
    vendors = {path.read_text().strip() for path in PCI_DEVICES.glob("*/vendor")}
    if NVIDIA_VENDOR in vendors and not has_driver:
        return (
            "there is an NVIDIA card, but no driver answers: install one and reboot, "
            "or start the container with `--gpus all` (Docker) or `--nv` (Apptainer)"
        )
    return "on a cluster, run `sortig doctor` on a GPU node, such as with `srun --gpus=1`"


def _check_cupy(findings: Findings, cuda: int, gpus: list[probe.Gpu], builds: dict[str, str]) -> None:
    # A driver runs builds for its own CUDA version and for older ones.
    runnable = {major: name for major, name in CUPY_BY_CUDA.items() if major <= cuda}
    if not runnable:
        problem = f"the driver is too old: sortig needs CUDA {min(CUPY_BY_CUDA)}"
        return findings.fail("Verdict", problem, "install NVIDIA driver 525 or later, or set `backend: cpu`")
    capability, card = min(((gpu.capability, gpu.name) for gpu in gpus if gpu.capability), default=(None, ""))
    fitting = [runnable[own] for own in runnable if not capability or capability >= OLDEST_CARD_BY_CUDA[own]]
    if not fitting:
        least = "{}.{}".format(*min(OLDEST_CARD_BY_CUDA.values()))
        problem = f"{card} is too old: sortig needs compute capability {least}"
        return findings.fail("Verdict", problem, "leave it out of CUDA_VISIBLE_DEVICES, or set backend: cpu")
    install = _pip("install", f"{fitting[-1]}[ctk]>={OLDEST_CUPY}")
    if not builds:
        return findings.fail("Verdict", "the GPU is unused without CuPy", install)
    reinstall = _pip("uninstall", "-y", *builds), install
    if len(builds) > 1:
        return findings.fail("Verdict", "these CuPy builds overwrite each other's files", *reinstall)
    [(name, version)] = builds.items()
    if name in CUPY_BY_CUDA.values() and name not in fitting:
        cause = f"cannot compile for {card}" if name in runnable.values() else "needs a newer driver"
        return findings.fail("Verdict", f"{name} {cause}", *reinstall)
    if int(version.split(".")[0]) < OLDEST_CUPY:
        return findings.fail("Verdict", f"sortig needs CuPy {OLDEST_CUPY} or later", *reinstall)
    if failure := trial_sort("gpu"):
        return findings.fail("Verdict", f"a trial sort on the GPU failed: {failure}", *reinstall)
    findings.add("Verdict", "a trial sort on the GPU passed, so `backend: auto` runs there")


def cupy_builds() -> dict[str, str]:
    """The version of each installed distribution that provides `cupy`."""
    versions = {(found.name or "").lower().replace("_", "-"): found for found in metadata.distributions()}
    builds = (name for name in sorted(versions) if re.fullmatch(r"cupy(-cuda.*|-rocm.*)?", name))
    return {name: versions[name].version for name in builds}


def trial_sort(backend: Literal["cpu", "gpu"]) -> str | None:
    """Compile, copy and sort as a job does. Returns what went wrong, if anything did."""
    keys = np.random.default_rng(0).integers(0, 2**64, TRIAL_KEYS, np.uint64)
    try:
        with Engine(backend).device(64 * MB) as device:
            ordered, _ = device.sort(device.upload(keys.copy()))
            right = np.array_equal(device.download(ordered), np.sort(keys))
    except Exception as error:  # A broken CUDA set-up raises anything from ImportError to OSError.
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    return None if right else "the keys came back out of order"


def _pip(*arguments: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", *arguments])
