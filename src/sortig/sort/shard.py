"""Rules `sort` and `merge`: a shard is an ascending range of keys, sorted into its part of a table."""

import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from typing import Any, Protocol

from numpy.typing import DTypeLike

from sortig.compute.device.base import Device
from sortig.compute.engine import Engine
from sortig.errors import SortigError
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder
from sortig.sequence.dataset import Dataset
from sortig.sort.blocks import Block
from sortig.sort.budget import ample_bytes, size_blocks
from sortig.sort.keys import to_text
from sortig.sort.partition import blocks_in_order
from sortig.sort.plan import BlockPlan
from sortig.sort.table import TableSettings
from sortig.sort.windows import Windows


class Output(Protocol):
    """Writes sorted blocks into a shard's folder."""

    def __init__(self, windows: Windows, folder: Folder, files: ExitStack) -> None: ...

    def add(self, block: Block) -> None: ...

    def facts(self) -> dict[str, Any]:
        """For the shard's manifest."""


def sort_shard(dataset: Dataset, plan: BlockPlan, shard: int, kind: type[Output], engine: Engine) -> Folder:
    packed, table, recorder = dataset.packed, plan.table, engine.recorder
    if plan.reference != packed.fingerprint:
        raise SortigError(f"{dataset.name}: its blocks were planned for other sequences; run again")

    def work(device: Device) -> Folder:
        folder, seams, items = Folder.temporary(engine.tmp_dir), [], 0
        recorder.blocks.clear()
        with recorder.stage("sort") as stage, ExitStack() as files:
            sizes = size_blocks(table, packed.size, device.budget, device.halvings)
            windows = Windows(device, packed, table, sizes)
            output = kind(windows, folder, files)
            started = time.perf_counter()
            for number, block in enumerate(blocks_in_order(windows, plan.shards[shard])):
                output.add(block)
                stage.items = items = items + block.items
                seams += [block.found] if block.found else []
                seconds, started = time.perf_counter() - started, time.perf_counter()
                first, end = (to_text(key, table) for key in block.keys)
                row = {"table": table.name, "shard": shard, "block": number, "items": block.items}
                recorder.blocks.append(row | {"seconds": seconds, "first_key": first, "end_key": end})
                recorder.progress(f"sort: block {number + 1}, {items:,} of {windows.total:,} windows")
        facts = {"items": items, "windows": windows.total, "seams": seams} | output.facts()
        return folder.seal("shard", reference=packed.fingerprint, table=list(table), **facts)

    return engine.for_job("sort", packed.size * table.key_words).run(work, ample_bytes(table, packed.size))


def check_shards(shards: Sequence[Folder], dataset: Dataset, table: TableSettings, engine: Engine) -> int:
    """The number of windows, once the blocks are seen to ascend and to hold them all."""
    facts = [shard.facts for shard in shards]
    if any(own["reference"] != dataset.packed.fingerprint for own in facts):
        raise SortigError(f"{dataset.name}: a shard was sorted from other sequences; run again")
    if any(own["table"] != list(table) for own in facts):
        raise SortigError(f"{dataset.name}: rules chunk and merge must have the same params")
    if any(
        before[1] >= after[0] for before, after in pairwise(seam for own in facts for seam in own["seams"])
    ):
        raise SortigError(f"{dataset.name}: the shards' blocks overlap or are out of order; run again")
    items = sum(own["items"] for own in facts)
    if any(own["windows"] != items for own in facts):
        raise SortigError(
            f"{dataset.name}: the shards hold {items} windows, not {facts[0]['windows']}; run again"
        )
    engine.recorder.summary["shards"] = len(shards)
    if not items:
        engine.recorder.warn(f"no record has {table.span} usable bases in a row, so {table.name}/ is empty")
        engine.recorder.summary["empty"] = True
    return items


def join_arrays(
    shards: Sequence[Folder], out: Folder, name: str, dtype: DTypeLike, columns: int | None = None
) -> None:
    """Join the shards' files of that name, and delete them."""
    shutil.move(shards[0] / name, out / name)
    with ArrayWriter(out / name, dtype, columns) as writer:
        for shard in shards[1:]:
            writer.append_file(shard / name)
            (shard / name).unlink()
