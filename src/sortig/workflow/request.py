"""What a job is told beside its params. Snakemake does not track it, so tuning reruns nothing."""

from typing import Literal, NamedTuple

from sortig.results.plan import Result


class Request(NamedTuple):
    job: str
    result: Result
    shards: int
    backend: Literal["auto", "gpu", "cpu"]
    gpus: int | None
    on_cluster: bool
    memory_is_limited: bool
    keeps_temporaries: bool
