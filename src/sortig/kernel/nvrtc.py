"""Compiles kernels for a GPU. NVRTC needs no device, so this also serves as the compile check."""

from cupy.cuda import nvrtc

from sortig.kernel.arguments import Dtypes
from sortig.kernel.language import Kernel


def cuda_text(kernel: Kernel, dtypes: Dtypes, name: str) -> str:
    from sortig.kernel.cuda_source import CudaSource
    from sortig.kernel.lowering import lower

    lower(kernel, dtypes, source := CudaSource())
    return source.text(name)


def compile_cubin(text: str, architecture: str) -> bytes:
    program = nvrtc.createProgram(text, "sortig.cu", [], [])
    try:
        nvrtc.compileProgram(program, [f"--gpu-architecture=sm_{architecture}", "--std=c++17", "-w"])
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"NVRTC: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)
