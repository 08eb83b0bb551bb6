"""Compiles kernels for a GPU. NVRTC needs no device, so this also serves as the compile check."""

from collections.abc import Callable
from pathlib import Path

from cupy.cuda import driver, nvrtc

from sortig.compute.cache import cached, digest
from sortig.compute.kernel.arguments import Dtypes
from sortig.compute.kernel.language import Kernel
from sortig.compute.kernel.symbols import symbol


def cuda_text(kernel: Kernel, dtypes: Dtypes, name: str) -> str:
    from sortig.compute.kernel.cuda_source import CudaSource
    from sortig.compute.kernel.statements import lower

    lower(kernel, dtypes, source := CudaSource())
    return source.text(name)


def compile_cubin(text: str, architecture: str) -> bytes:
    program = nvrtc.createProgram(text, "sortig.cu", [], [])
    try:
        nvrtc.compileProgram(
            program, [f"--gpu-architecture=sm_{architecture}", "--std=c++17", "-w", "-lineinfo"]
        )
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"NVRTC: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)


def kernel_cubin(kernel: Kernel, dtypes: Dtypes, architecture: str) -> tuple[str, bytes]:
    """The kernel's symbol and its code, from the cache if it is there."""
    name = symbol(kernel, dtypes)
    return name, _cached_cubin(name, architecture, lambda: cuda_text(kernel, dtypes, name))


def file_cubin(path: Path, architecture: str) -> bytes:
    text = path.read_text()
    return _cached_cubin(f"{path.stem}_{digest(text)}", architecture, lambda: text)


def _cached_cubin(name: str, architecture: str, text: Callable[[], str]) -> bytes:
    entry = f"{name}.sm{architecture}.cuda{driver.get_build_version() // 1000}.cubin"
    return cached(entry, lambda: compile_cubin(text(), architecture))
