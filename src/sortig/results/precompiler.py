"""On a machine's first run, has the kernels of the later jobs compiled while the first ones work."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence

from sortig.compute.cache import cache_folder
from sortig.compute.device.probe import Gpu
from sortig.version import __version__

LEAST_CORES = 4
"""With fewer, it would only take cores from the first jobs."""
MODULES = {
    "counts": "sortig.counts.output",
    "histogram": "sortig.counts.output",
    "index": "sortig.index.output",
    "unitigs": "sortig.graph.unitigs",
    "contigs": "sortig.assembly.assembler",
    "depth": "sortig.mapping.sample",
    "host": "sortig.mapping.host",
    "reads": "sortig.mapping.cleaned",
    "alignment": "sortig.alignment.pipeline",
}
"""Where each product's kernels are found."""


def compile_ahead(products: Iterable[str], gpus: Sequence[Gpu], cores: int) -> subprocess.Popen[bytes] | None:
    """Keep the result, since the work ends with it. A job compiles whatever it does not find."""
    targets = {"".join(map(str, gpu.capability)) for gpu in gpus if gpu.capability} if gpus else {"cpu"}
    words = []
    for module in dict.fromkeys(filter(None, map(MODULES.get, products))):
        for target in targets:
            if not (marker := cache_folder() / f"{module}.{target}.{__version__}.compiled").exists():
                words += [module, target, str(marker)]
    if not words or cores < LEAST_CORES:
        return None
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "sortig.compute.kernel.ahead", str(cores), *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
    )
