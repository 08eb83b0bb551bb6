"""Rule `map`: one sample's reads on a target, kept as the mean and the variance of each record's depth."""

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.errors import SortigError
from sortig.io.folders import Folder
from sortig.mapping.artifacts import trim_reads
from sortig.mapping.depth import Depths, measure_depth
from sortig.mapping.fused_mates import unfused
from sortig.mapping.libraries import Library, open_libraries
from sortig.mapping.mapper import MappedReads, index_target
from sortig.mapping.reads import Reads
from sortig.mapping.seeds import MAX_PLACE_BITS, place_bits_of
from sortig.sequence.dataset import Dataset
from sortig.sequence.reference import Reference
from sortig.sequence.views import Sequences

MAX_RECORD = 2**31 - 2**16
WANTED_BYTES_PER_READ_BASE, WANTED_BYTES_PER_TARGET_BASE = 2, 12
SEED_BYTES_PER_BASE = 5


def map_sample(target: Dataset, sample: Dataset, trim: bool, engine: Engine) -> Folder:
    _check_limits(target)
    target.check_names()
    libraries = open_libraries(sample.packed, sample.files, engine.recorder, product="depth")

    def work(device: Device) -> Folder:
        depths, mapped = _map(device, target, sample.packed, libraries, trim)
        with engine.recorder.stage("write", items=target.count):
            folder = Folder.temporary(engine.tmp_dir)
            for name, column in depths._asdict().items():
                folder.write_array(f"{name}.npy", device.download(column))
            return folder.seal("depth", records=target.count, reads=sample.count, mapped=mapped)

    wanted = WANTED_BYTES_PER_READ_BASE * sample.bases + WANTED_BYTES_PER_TARGET_BASE * target.bases
    return engine.for_job("map", sample.bases + target.bases).run(work, LEAST_WANTED + wanted)


def _check_limits(target: Dataset) -> None:
    file = max(target.files, key=lambda file: file.longest)
    if file.longest > MAX_RECORD:
        raise SortigError(
            f"{file.path}: has a record of {file.longest:,} bases, and a target's limit is {MAX_RECORD:,}; "
            "split it"
        )
    if place_bits_of(file.longest, target.count) > MAX_PLACE_BITS:
        raise SortigError(
            f"{file.path}: {target.count:,} records are too many for a target that has one of "
            f"{file.longest:,} bases; leave out the shortest"
        )


def _map(
    device: Device, target: Dataset, sample: Reference, libraries: list[Library], trim: bool
) -> tuple[Depths, int]:
    """Each record's depth, and how many reads map."""
    recorder = device.recorder
    with recorder.stage("trim", items=sample.size):
        libraries = [unfused(device, sample, library) for library in libraries]
        excluded = trim_reads(device, sample, libraries, trim=trim).excluded
    with recorder.stage("target", items=target.packed.size):
        starts, lengths = target.bounds[:-1], np.diff(target.bounds).astype(np.int32)
        records = Sequences(*map(device.upload, (target.packed.bases, starts, lengths)))
        has_non_bases = any(file.skipped_bases for file in target.files)
        other = device.upload(target.packed.other[: None if has_non_bases else 0])
    with recorder.stage("reads", items=sample.size):
        reads = Reads(device, sample, libraries, excluded, reserved=SEED_BYTES_PER_BASE * target.packed.size)
    with recorder.stage("map", items=reads.count):
        mapping = MappedReads(device, reads, index_target(device, records, reads), other)
    with recorder.stage("depth", items=reads.count):
        return measure_depth(device, records, mapping, reads.mean_length), mapping.count
