"""Which backend a run takes, and on how many GPUs."""

from dataclasses import dataclass

from sortig.errors import SortigError
from sortig.workflow.config import Config


@dataclass(frozen=True)
class Hardware:
    gpus: int
    """0 on the CPU backend."""
    cluster: bool
    description: str
    architectures: tuple[str, ...] = ()
    """Of this machine's GPUs, as NVRTC names them."""


def choose_hardware(config: Config, *, cluster: bool, own_environments: bool) -> Hardware:
    """With `own_environments` jobs bring their own CuPy, so this interpreter needs none."""
    if config.backend == "cpu":
        return Hardware(0, cluster, "cpu")
    if cluster:
        # The submitting host says nothing about the nodes: each job checks its own GPU.
        count = config.gpus or 1
        return Hardware(count, cluster, f"gpu, {count} per dataset from the cluster")

    from sortig.device.probe import usable_gpus, visible_gpus

    found = visible_gpus() if own_environments else usable_gpus()
    if not found and config.backend == "gpu":
        raise SortigError(
            "config: backend is gpu, but no GPU is usable; run `sortig doctor`, or set backend: auto"
        )
    if config.gpus and config.gpus > len(found):
        raise SortigError(
            f"config: gpus is {config.gpus}, but {len(found)} are usable; use all, or run `sortig doctor`"
        )
    if not found:
        return Hardware(0, cluster, "cpu, as no GPU is usable (`sortig doctor` says why)")
    taken = found[: config.gpus]
    architectures = {"".join(map(str, gpu.capability)) for gpu in taken if gpu.capability}
    return Hardware(
        len(taken), cluster, f"gpu ({', '.join(gpu.name for gpu in taken)})", tuple(architectures)
    )
