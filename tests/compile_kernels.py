"""Compiles every kernel with NVRTC, with no GPU: `python tests/compile_kernels.py`."""

import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import sortig
from sortig.compute.kernel.arguments import signature
from sortig.compute.kernel.language import Kernel
from sortig.compute.kernel.nvrtc import compile_cubin, cuda_text
from sortig.compute.limits import usable_cores

OLDEST_ARCHITECTURE = "75"
PACKAGE = Path(sortig.__file__).parent


def all_kernels() -> set[Kernel]:
    names = [module.name for module in pkgutil.walk_packages([str(PACKAGE)], "sortig.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    return {value for module in modules for value in vars(module).values() if isinstance(value, Kernel)}


def main() -> None:
    texts = [path.read_text() for path in PACKAGE.rglob("*.cu")]
    for kernel in all_kernels():
        dtypes = tuple(array.dtypes[-1] for array in signature(kernel).arrays())
        texts.append(cuda_text(kernel, dtypes, f"{kernel.name}_checked"))
    with ThreadPoolExecutor(usable_cores()) as pool:
        cubins = list(pool.map(partial(compile_cubin, architecture=OLDEST_ARCHITECTURE), texts))
    print(f"Compiled {len(cubins)} kernels and CUDA files for sm_{OLDEST_ARCHITECTURE}.")


if __name__ == "__main__":
    main()
