"""Which of this machine's GPUs a run takes."""

from sortig.compute.device import probe
from sortig.config.project import Config
from sortig.errors import SortigError


def choose_gpus(config: Config, *, own_environments: bool = False) -> list[probe.Gpu]:
    """With `own_environments` jobs bring their own CuPy, so this interpreter needs none."""
    if config.backend == "cpu":
        return []
    found = probe.visible_gpus() if own_environments else probe.usable_gpus()
    if not found and config.backend == "gpu":
        raise SortigError(
            "config: backend is gpu, but no GPU is usable; run `sortig doctor`, or set backend: auto"
        )
    if config.gpus and config.gpus > len(found):
        raise SortigError(
            f"config: gpus is {config.gpus}, but {len(found)} are usable; use all, or run `sortig doctor`"
        )
    return found[: config.gpus]
