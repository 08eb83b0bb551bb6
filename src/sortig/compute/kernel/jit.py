"""Compiles kernels to machine code for this CPU, and links it into the process."""

import ctypes
import threading
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from sortig.compute.cache import cached, digest
from sortig.compute.kernel.arguments import Dtypes, checks_bounds
from sortig.compute.kernel.language import Kernel
from sortig.compute.kernel.llvm_source import LlvmSource
from sortig.compute.kernel.symbols import symbol

ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_llvm_lock = threading.Lock()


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


def lowered(kernel: Kernel, dtypes: Dtypes, checked: bool) -> LlvmSource:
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


def object_code(kernel: Kernel, dtypes: Dtypes) -> tuple[str, bytes]:
    """The kernel's symbol and its code, from the cache if it is there."""
    checked = checks_bounds()
    name = symbol(kernel, dtypes, checked, _host(), llvmlite.__version__)
    return name, cached(f"{name}.o", lambda: _compile(lowered(kernel, dtypes, checked).text(name)))


def load(kernel: Kernel, dtypes: Dtypes, variant: object) -> None:
    """Put its entry among the kernel's compiled variants."""
    with _llvm_lock:
        if variant not in kernel.compiled:
            kernel.compiled[variant] = ENTRY(_link(*object_code(kernel, dtypes)))


def _link(name: str, code: bytes) -> int:
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    return _engine().get_function_address(name)


@cache
def function_address(name: str, text: str) -> int:
    """Of a function that is written in LLVM's own language."""
    with _llvm_lock:
        entry = f"{name}_{digest(text, _host(), llvmlite.__version__)}.o"
        return _link(name, cached(entry, lambda: _compile(text)))
