"""Compiles kernels to machine code for this CPU, and runs them without the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from sortig.compute.cache import cached, digest
from sortig.compute.kernel.arguments import Dtypes, flatten
from sortig.compute.kernel.language import Kernel
from sortig.compute.kernel.llvm_source import LlvmSource
from sortig.compute.kernel.symbols import symbol

ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_llvm_lock = threading.Lock()


def host_address(array: Any) -> int:
    if not isinstance(array, np.ndarray) or array.ndim != 1 or not array.flags.c_contiguous:
        raise TypeError(f"a kernel on the CPU takes flat, contiguous NumPy arrays, not {array!r}")
    return array.ctypes.data


class Launch:
    """A kernel bound to its arguments. Each thread that calls `work` claims items until none is left."""

    def __init__(
        self, kernel: Kernel, items: int, stride: int, args: tuple[Any, ...], address: Callable[[Any], int]
    ) -> None:
        words, self._dtypes = flatten(kernel, args, address)
        self._kernel = kernel
        self._words = (ctypes.c_int64 * (3 + len(words)))(0, stride, items, *words)
        variant = ("cpu", self._dtypes, _checks_bounds())
        if variant not in kernel.compiled:
            with _llvm_lock:
                kernel.compiled[variant] = kernel.compiled.get(variant) or _load(kernel, self._dtypes)
        self._entry = kernel.compiled[variant]

    def work(self) -> None:
        if failed := self._entry(self._words):
            raise IndexError(
                f"{self._kernel.name}: {_lowered(self._kernel, self._dtypes, True).checks[failed - 1]}"
            )


def call(kernel: Kernel, *args: Any) -> None:
    """Run item 0 on this thread."""
    Launch(kernel, 1, 1, args, host_address).work()


@cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    cpu, features = _host()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _lowered(kernel: Kernel, dtypes: Dtypes, checked: bool) -> LlvmSource:
    from sortig.compute.kernel.statements import lower

    lower(kernel, dtypes, source := LlvmSource(checked))
    return source


@cache
def _keep_conditional_moves(triple: str) -> None:
    """LLVM would turn them into branches in loops, and DNA makes those unpredictable."""
    if triple.startswith("x86"):
        llvm.set_option("sortig", "-x86-cmov-converter=false")


def _compile(text: str) -> bytes:
    machine = _machine()
    _keep_conditional_moves(machine.triple)
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


def _checks_bounds() -> bool:
    return bool(os.environ.get("SORTIG_CHECK_BOUNDS"))


def object_code(kernel: Kernel, dtypes: Dtypes) -> tuple[str, bytes]:
    """The kernel's symbol and its code, from the cache if it is there."""
    checked = _checks_bounds()
    name = symbol(kernel, dtypes, checked, _host(), llvmlite.__version__)
    return name, cached(f"{name}.o", lambda: _compile(_lowered(kernel, dtypes, checked).text(name)))


def _load(kernel: Kernel, dtypes: Dtypes) -> Callable[[Any], int]:
    return ENTRY(_link(*object_code(kernel, dtypes)))


def _link(name: str, code: bytes) -> int:
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    return _engine().get_function_address(name)


@cache
def function_address(name: str, text: str) -> int:
    """Of a function that is written in LLVM's own language."""
    with _llvm_lock:
        entry = f"{name}_{digest(text, _host(), llvmlite.__version__)}.o"
        return _link(name, cached(entry, lambda: _compile(text)))
