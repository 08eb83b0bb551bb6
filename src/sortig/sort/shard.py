"""Rules `sort` and `merge`: a shard is an ascending range of keys, sorted into its part of a table."""

import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain, islice, pairwise
from typing import Any, Protocol

from numpy.typing import DTypeLike

from sortig.compute.device.base import Device
from sortig.compute.engine import Engine
from sortig.compute.team import Team
from sortig.errors import SortigError
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder
from sortig.sequence.dataset import Dataset
from sortig.sort.blocks import Block
from sortig.sort.budget import ample_bytes, size_blocks
from sortig.sort.keys import KeyRange, to_text
from sortig.sort.partition import blocks_in_order
from sortig.sort.plan import BlockPlan
from sortig.sort.table import TableSettings
from sortig.sort.windows import Windows


class Output(Protocol):
    """Writes sorted blocks into a shard's folder."""

    def __init__(self, windows: Windows, folder: Folder, files: ExitStack) -> None: ...

    def add(self, block: Block, windows: Windows) -> None: ...

    def facts(self) -> dict[str, Any]:
        """For the shard's manifest."""


class Shard:
    """It takes its blocks in order, from any device."""

    def __init__(
        self, number: int, windows: Windows, kind: type[Output], engine: Engine, files: ExitStack
    ) -> None:
        self._number, self._recorder, self._started = number, engine.recorder, time.perf_counter()
        self.folder, self.windows, self.items = Folder.temporary(engine.tmp_dir), windows.total, 0
        self.output, self.seams = kind(windows, self.folder, files), list[KeyRange]()
        self._recorder.blocks.clear()

    def add(self, block: Block, windows: Windows) -> None:
        self.output.add(block, windows)
        self.items += block.items
        self.seams += [block.found] if block.found else []
        table, rows = windows.table, self._recorder.blocks
        seconds, self._started = time.perf_counter() - self._started, time.perf_counter()
        first, end = (to_text(key, table) for key in block.keys)
        row = {"table": table.name, "shard": self._number, "block": len(rows), "items": block.items}
        rows.append(row | {"seconds": seconds, "first_key": first, "end_key": end})
        self._recorder.progress(f"sort: block {len(rows)}, {self.items:,} of {self.windows:,} windows")


def sort_shard(dataset: Dataset, plan: BlockPlan, shard: int, kind: type[Output], engine: Engine) -> Folder:
    packed, table = dataset.packed, plan.table
    if plan.reference != packed.fingerprint:
        raise SortigError(f"{dataset.name}: its blocks were planned for other sequences; run again")

    ranges = plan.shards[shard]

    def work(device: Device, team: Team) -> Shard:
        with device.recorder.stage("sort") as stage:
            sizes = size_blocks(table, packed.size, device.budget, device.halvings)
            windows = Windows(device, packed, table, sizes, team=team)
            out = team.once("shard", lambda: Shard(shard, windows, kind, engine, files))
            # One device may deal its windows into all of the blocks at once.
            tasks = [[keys] for keys in ranges] if team.size > 1 else [ranges]
            for task in team.claims(len(tasks)):
                blocks = blocks_in_order(windows, tasks[task])
                first = list(islice(blocks, 1))
                with team.turn(task):
                    for block in chain(first, blocks):
                        out.add(block, windows)
                        stage.items += block.items
        return out

    engine = engine.for_job("sort", packed.size * table.key_words)
    with ExitStack() as files:
        out, *_ = engine.run_as_team(
            work, ample_bytes(table, packed.size), packed.size if len(plan.shards) == 1 else 0
        )
    facts = {"items": out.items, "windows": out.windows, "seams": out.seams} | out.output.facts()
    return out.folder.seal("shard", reference=packed.fingerprint, table=list(table), **facts)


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
    for shard in shards[1:]:
        with ArrayWriter(out / name, dtype, columns) as writer:
            writer.append_file(shard / name)
        (shard / name).unlink()
