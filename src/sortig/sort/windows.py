"""A table's windows on a device: resident if the reference fits, else streamed from the host each pass."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.team import Team
from sortig.sequence.bits import count_bits
from sortig.sequence.exclusions import NO_EXCLUSIONS, Exclusions
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.pool import Pooled
from sortig.sort import extraction
from sortig.sort.budget import BlockSizes, position_dtype
from sortig.sort.extraction import Choice, Chosen, Extracted, Stretch
from sortig.sort.keys import KeyRange, by_column, key_shape, to_words
from sortig.sort.table import TableSettings
from sortig.sort.validity import keep_steps, load_masks, mark_windows


class Windows:
    def __init__(
        self,
        device: Device,
        reference: Pooled,
        table: TableSettings,
        sizes: BlockSizes,
        excluded: Exclusions = NO_EXCLUSIONS,
        team: Team | None = None,
    ) -> None:
        self.device, self.reference, self.table = device, reference, table
        self.resident, self.capacity = sizes.resident, sizes.capacity
        self.position_dtype = position_dtype(reference.size)
        self.shape = key_shape(table, device.upload)
        self._stretches: list[Stretch] = []
        self._record_start, self._excluded = 0, excluded
        self._upload = partial(team.upload, device) if team and self.resident else device.upload
        self.total = 0
        with device.recorder.stage("load", items=reference.size):
            for origin in range(0, reference.size, sizes.stretch):
                self._load(origin, -(-min(sizes.stretch, reference.size - origin) // 64))

    def _load(self, origin: int, words: int) -> None:
        device, reference, table, start = self.device, self.reference, self.table, origin // 64
        masks = load_masks(reference, table, slice(start, start + words + SPARE_WORDS), device.upload)
        masks = masks._replace(other=self._excluded.added_to(device, masks.other, start))
        valid, counts = device.empty(words, np.uint64), device.empty(words, np.uint8)
        device.run(mark_windows, words, masks, table.span, valid)
        if table.step > 1:
            holders = device.nonzero(masks.first[:words])
            earlier_start = self._record_start - origin
            device.run(keep_steps, words, masks.first, holders, earlier_start, table.step, valid)
            if len(holders):
                last = start + device.item(holders, -1)
                self._record_start = 64 * last + int(reference.first[last : last + 1][0]).bit_length() - 1
        device.run(count_bits, words, valid, counts)
        self.total += device.offsets(counts)[1]
        bases, valid = reference.bases[2 * start : 2 * (start + words) + SPARE_WORDS], valid.view(np.uint32)
        if self.resident:
            self._stretches.append(Stretch(origin, self._upload(bases), valid))
        else:
            self._stretches.append(Stretch(origin, device.pin(bases), device.pin(device.download(valid))))

    def __len__(self) -> int:
        """In stretches."""
        return len(self._stretches)

    def __iter__(self) -> Iterator[Stretch]:
        for own in self._stretches:
            yield own if self.resident else Stretch(own.origin, *map(self.device.upload, own[1:]))

    def choices(self, keys: KeyRange) -> Iterator[Choice]:
        """The range's windows in each stretch. A choice is valid until the next is asked for."""
        device = self.device
        low, high = (to_words(key, self.table) for key in keys)
        bounds = device.upload(np.concatenate([low, high]))
        choose = extraction.choose_by_seed if self.table.seed else extraction.choose_by_prefix
        longest = len(self._stretches[0].valid) if self._stretches else 0
        marks = Chosen(device.empty(longest, np.uint32), device.empty(longest, np.uint8))
        for stretch in self:
            strips = len(stretch.valid)
            device.run(choose, strips, stretch, self.shape, low[0], high[0], marks)
            device.run(extraction.count_chosen, strips, stretch.bases, self.shape, bounds, marks)
            yield Choice(stretch, marks.chosen, *device.offsets(marks.counts[:strips]))

    def empty_rows(self, capacity: int) -> Extracted:
        """Room for so many keys and, for an index, their positions."""
        words, positions = self.table.key_words, capacity if self.table.name == "index" else 0
        keys = by_column(self.device.empty(capacity * words, np.uint64), words)
        return Extracted(keys, self.device.empty(positions, self.position_dtype), capacity)

    def write(self, choice: Choice, first: int, rows: Extracted, every: int = 1) -> None:
        strips = len(choice.stretch.valid)
        self.device.run(extraction.write_chosen, strips, choice, self.shape, first, every, rows)

    def gather(self, keys: KeyRange, rows: Extracted, every: int = 1) -> int:
        """Write the range's windows in order of position while they fit, and return how many there are."""
        items = 0
        for choice in self.choices(keys):
            if choice.items and items < rows.capacity * every:
                self.write(choice, items, rows, every)
            items += choice.items
        return items
