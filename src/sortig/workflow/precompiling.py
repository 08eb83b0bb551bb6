"""On a machine's first run, has the kernels of the later jobs compiled while the first ones work."""

import os
import subprocess
import sys
from collections.abc import Iterable

from sortig.kernel.cache_folder import cache_folder
from sortig.version import __version__
from sortig.workflow import locations
from sortig.workflow.declarations import Rule
from sortig.workflow.hardware import Hardware

LEAST_CORES = 4
"""With fewer, it would only take cores from the first jobs."""


def compile_ahead(rules: Iterable[Rule], hardware: Hardware, cores: int) -> subprocess.Popen[bytes] | None:
    """Keep the result, since the work ends with it. A job compiles whatever it does not find."""
    words = []
    for name, uses_gpu in dict.fromkeys((rule.name, rule.gpu_cost is not None) for rule in rules):
        for target in hardware.architectures if uses_gpu and hardware.gpus else ["cpu"]:
            if not (marker := cache_folder() / f"{name}.{target}.{__version__}.compiled").exists():
                words += [str(locations.script_of(name)), target, str(marker)]
    if not words or cores < LEAST_CORES or hardware.cluster:
        return None
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "sortig.kernel.ahead", str(cores), *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
    )
