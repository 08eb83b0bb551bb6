"""A CPU device that forgives nothing a GPU would not: its arrays are opaque, copied, and start as junk."""

import numpy as np

from sortig.compute.device.cpu import CpuDevice


class Opaque:
    def __init__(self, values):
        self.values, self.dtype, self.nbytes = values, values.dtype, values.nbytes

    def __len__(self):
        return len(self.values)

    def __getitem__(self, part):
        if not isinstance(part, slice):
            raise TypeError("a device array takes only slices")
        return Opaque(self.values[part])

    def view(self, dtype):
        return Opaque(self.values.view(dtype))


class StrictDevice(CpuDevice):
    def __init__(self, *args):
        super().__init__(*args)
        self._copies = []

    def __exit__(self, *details):
        try:
            self._finish_copies()
        finally:
            super().__exit__(*details)

    def start_copies(self, work):
        """As late as a GPU might."""
        self._copies.append(work)
        return self._finish_copies

    def _finish_copies(self):
        while self._copies:
            self._copies.pop(0)()

    def host_view(self, array):
        return array.values

    def empty(self, size, dtype):
        values = super().empty(size, dtype)
        values.view(np.uint8).fill(0xA5)
        return Opaque(values)

    def upload(self, values):
        array = self.empty(values.size, values.dtype)
        array.values[:] = values.reshape(-1)
        return array

    def download(self, array):
        return array.values.copy()


class BoundedDevice(StrictDevice):
    """It also holds a job to its budget."""

    def __init__(self, *args, failure=AssertionError):
        super().__init__(*args)
        self._failure = failure

    def empty(self, size, dtype):
        if (needed := size * np.dtype(dtype).itemsize) > self.available():
            raise self._failure(f"{needed:,} bytes are over the {self.available():,} left of {self.budget:,}")
        return super().empty(size, dtype)

    def __exit__(self, failure, *details):
        super().__exit__(failure, *details)
        assert failure or self.available() == self.budget, "a GPU would keep these arrays from the next job"
