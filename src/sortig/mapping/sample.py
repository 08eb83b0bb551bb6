"""Rule `map`: one sample's reads on a target, as each record's depth, and perhaps as a BAM file."""

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.errors import SortigError
from sortig.io.folders import Folder, Product
from sortig.mapping.artifacts import trim_reads
from sortig.mapping.bam_file import BamFile, contig_names
from sortig.mapping.depth import Depths, measure_depth
from sortig.mapping.fused_mates import unfused
from sortig.mapping.libraries import Library, open_libraries, upload_if_room
from sortig.mapping.mapper import MappedReads, index_target
from sortig.mapping.matrices import Masked
from sortig.mapping.reads import Reads
from sortig.mapping.seeds import MAX_PLACE_BITS, place_bits_of
from sortig.sequence.dataset import Dataset
from sortig.sequence.views import Sequences

MAX_RECORD = 2**31 - 2**16
WANTED_BYTES_PER_READ_BASE, WANTED_BYTES_PER_TARGET_BASE = 2, 12
SEED_BYTES_PER_BASE = 5
BAM_BYTES_PER_READ_BASE, MOST_BAM_BYTES = 8, 80 * 10**9


def map_sample(
    target: Dataset, sample: Dataset, trim: bool, engine: Engine, *, with_bam: bool = False
) -> Product:
    _check_limits(target)
    target.check_names()
    if with_bam:
        contig_names(target)
    libraries = open_libraries(sample.packed, sample.files, engine.recorder, product="depth")

    def work(device: Device) -> Product:
        folders = {"bam/": Folder.temporary(engine.tmp_dir)} if with_bam else {}
        depths, mapped = _map(device, target, sample, libraries, trim, folders.get("bam/"))
        with engine.recorder.stage("write", items=target.count):
            folder = Folder.temporary(engine.tmp_dir)
            for name, column in depths._asdict().items():
                folder.write_array(f"{name}.npy", device.download(column))
            folder.seal("depth", records=target.count, reads=sample.count, mapped=mapped)
        return Product({f"depth/{sample.name}/": folder} | folders, engine.recorder.summary)

    wanted = WANTED_BYTES_PER_READ_BASE * sample.bases + WANTED_BYTES_PER_TARGET_BASE * target.bases
    wanted += min(BAM_BYTES_PER_READ_BASE * sample.bases, MOST_BAM_BYTES) if with_bam else 0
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
    device: Device,
    target: Dataset,
    dataset: Dataset,
    libraries: list[Library],
    trim: bool,
    bam_folder: Folder | None,
) -> tuple[Depths, int]:
    """Each record's depth, and how many reads map."""
    recorder, sample = device.recorder, dataset.packed
    with recorder.stage("trim", items=sample.size):
        bases = upload_if_room(device, dataset)
        libraries = [unfused(device, bases, library) for library in libraries]
        excluded = trim_reads(device, bases, libraries, trim=trim).excluded
    with recorder.stage("target", items=target.packed.size):
        starts, lengths = target.bounds[:-1], np.diff(target.bounds).astype(np.int32)
        records = Sequences(*map(device.upload, (target.packed.bases, starts, lengths)))
        other = device.upload(target.packed.other[: None if target.has_non_bases else 0])
    with recorder.stage("reads", items=sample.size):
        reserved = SEED_BYTES_PER_BASE * target.packed.size + (device.room() // 2 if bam_folder else 0)
        reads = Reads(device, bases, libraries, excluded, reserved)
        del bases
    with recorder.stage("map", items=reads.count):
        index = index_target(device, records, reads)
        bam = (
            BamFile(device, target, Masked(records, other), dataset, reads, excluded) if bam_folder else None
        )
        mapping = MappedReads(device, reads, index, other, bam.add if bam else None)
        del index
    if bam and bam_folder:
        with recorder.stage("bam", items=reads.count):
            bam.write(bam_folder)
        del bam
    with recorder.stage("depth", items=reads.count):
        return measure_depth(device, records, mapping, reads.mean_length), mapping.count
