"""Which GPUs are offered, by a stand-in for NVML. A card is a letter, and some letters have a flaw."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from sortig.compute.device import probe

FORBIDDEN, NO_MEMORY, SPLIT, INSTANCE, PROHIBITED, EXCLUSIVE = "fnmipx"
MODES = {PROHIBITED: pynvml.NVML_COMPUTEMODE_PROHIBITED, EXCLUSIVE: pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS}


def unless(fails, code, answer):
    if fails:
        raise pynvml.NVMLError(code)
    return answer


@pytest.fixture
def machine(monkeypatch):
    def install(cards, listed=None):
        denied, unsupported = pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_NOT_SUPPORTED
        answers = {
            "Count": lambda: len(cards),
            "HandleByIndex": lambda index: unless(cards[index] == FORBIDDEN, denied, cards[index]),
            "HandleByUUID": lambda uuid: unless(
                uuid not in ("MIG-i123", "MIG-j123"), pynvml.NVML_ERROR_NOT_FOUND, INSTANCE
            ),
            "UUID": lambda card: f"{'MIG' if card == INSTANCE else 'GPU'}-{card}123",
            "Name": lambda card: card,
            "MemoryInfo": lambda card: unless(
                card == NO_MEMORY, unsupported, SimpleNamespace(free=1, total=2)
            ),
            "MigMode": lambda card: unless(card != SPLIT, unsupported, [1, 1]),
            "MaxMigDeviceCount": lambda card: 7,
            "MigDeviceHandleByIndex": lambda card, slot: unless(
                slot != 2, pynvml.NVML_ERROR_NOT_FOUND, INSTANCE
            ),
            "ComputeMode": lambda card: MODES.get(card, pynvml.NVML_COMPUTEMODE_DEFAULT),
            "ComputeRunningProcesses": lambda card: ["a process"],
            "CudaComputeCapability": lambda card: unless(card == INSTANCE, unsupported, (7, 0)),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", answer)
        monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlDeviceIsMigDeviceHandle", lambda card: card == INSTANCE)
        monkeypatch.setattr(os, "environ", {} if listed is None else {"CUDA_VISIBLE_DEVICES": listed})

    return install


def offered():
    return [(gpu.ordinal, gpu.name) for gpu in probe.visible_gpus()]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [(None, "abc"), ("", ""), ("2,0", "ca"), ("GPU-b, 0", "ba"), ("1,7,0", "b"), ("-1", ""), ("GPU-", "")],
)
def test_only_visible_gpus_are_offered(machine, listed, expected):
    machine("abc", listed)
    assert offered() == list(enumerate(expected))


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        (FORBIDDEN, "Insufficient Permissions"),
        (NO_MEMORY, "does not report its memory"),
        (SPLIT, "split by MIG"),
        (PROHIBITED, "Prohibited"),
    ],
)
def test_one_card_s_fault_hides_no_other_and_cuda_counts_as_we_do(machine, flaw, cause):
    machine(f"{flaw}ab")
    (fault,) = probe.inventory().faults
    assert cause in fault and cause in str(probe.no_gpu_error())
    assert offered() == [(0, "a"), (1, "b")]
    probe.hide_faulty_gpus()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-a123,GPU-b123"
    assert offered() == [(0, "a"), (1, "b")]


def test_a_sound_machine_keeps_its_list(machine):
    machine("ab", "1")
    probe.hide_faulty_gpus()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "1"


def test_a_scheduler_s_numbers_skip_forbidden_cards(machine):
    machine("ffaf", "0")
    assert offered() == [(0, "a")]


@pytest.mark.parametrize("listed", [None, "0", "MIG-i123", "MIG-i123,MIG-j123"])
def test_a_split_card_offers_an_instance(machine, listed):
    machine(SPLIT, listed)
    assert offered() == [(0, INSTANCE)]


def test_the_mode_and_the_capability_are_read(machine):
    machine("ax")
    facts = [(gpu.capability, gpu.exclusive, gpu.occupied) for gpu in probe.visible_gpus()]
    assert facts == [((7, 0), False, False), ((7, 0), True, True)]


def test_a_driver_that_does_not_answer_is_a_fault(monkeypatch):
    monkeypatch.setattr(
        pynvml, "nvmlInit", lambda: unless(True, pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, 0)
    )
    assert "version mismatch" in probe.inventory().faults[0]
