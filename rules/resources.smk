# What each job asks of the machine or the cluster. None of it changes a result or triggers a rerun.

from sortig.workflow import sizing

GPU_RULES = ("compress", "sort", "unitigs", "assemble")

# A group asks for the sum of the jobs in it that could run side by side. Cap that at `gpus` for each group.
# In a module this would also bind the other workflow's rules.
GROUPS_GPU_JOBS = STANDALONE and CONFIG.backend != "cpu"
if GROUPS_GPU_JOBS and workflow.global_resources.get("gpu").value is None:
    workflow.register_resource("gpu", CONFIG.gpus or 1)
    workflow.resourcescope(gpu="local")


def file_bases(name, file):
    path = CONFIG.datasets[name].files[file].path
    return sizing.known_bases(path, PATHS.records.format(dataset=name, file=file))


def dataset_bases(name):
    return sum(file_bases(name, file) for file in range(len(CONFIG.datasets[name].files)))


@cache
def guessed_bases(name):
    return [sizing.guess_bases(file.path) for file in CONFIG.datasets[name].files]


def job_bases(name, wildcards):
    if name == "ingest":
        return guessed_bases(wildcards.dataset)[int(wildcards.file)]
    return dataset_bases(wildcards.dataset)


def waiting():
    """How many datasets have work to do, and their bases. Until scheduling begins, all of them count."""
    return measure_waiting(scheduling=workflow.scheduler is not None)


@cache
def measure_waiting(scheduling):
    names = CONFIG.datasets.keys()
    if scheduling:
        names &= {job.wildcards.get("dataset") for job in workflow.dag.needrun_jobs(exclude_finished=False)}
    return sizing.Waiting(len(names), sum(sum(guessed_bases(name)) for name in names))


def job_backend(name, wildcards, threads):
    hardware = batch().hardware
    if not hardware.gpus:
        return "cpu"
    if CONFIG.backend == "gpu" or hardware.cluster:
        return "gpu"
    if name == "compress" and sizing.cpu_packs_sooner(job_bases(name, wildcards), threads, waiting()):
        return "cpu"
    # Only the job can tell whether CuPy works: importing it here would cost every run a second.
    return "auto"


def side_by_side(wildcards):
    """How many of the dataset's GPU jobs should run at once. On the CPU each is quickest with every core."""
    wanted = dataset(wildcards)
    jobs = len(wanted.tables) * shard_count(wildcards) + bool(wanted.unitigs) + bool(wanted.assembly)
    return jobs if batch().hardware.gpus else 1


def threads_for(name):
    def threads(wildcards):
        bases = job_bases(name, wildcards)
        if batch().hardware.cluster:
            return sizing.cluster_threads(bases)
        guess = sum(guessed_bases(wildcards.dataset))
        # --report, --summary and --dag run no job, so they come without --cores.
        cores = sizing.dataset_cores(guess, waiting(), workflow.resource_settings.cores or 1)
        if name == "ingest":
            part = bases / max(guess, 1)
        else:
            part = 1 if name == "compress" else 1 / side_by_side(wildcards)
        return sizing.local_threads(cores, part, bases)

    return threads


def resources_for(name):
    def by_size(estimate):
        return lambda wildcards, attempt: estimate(
            name, job_bases(name, wildcards), attempt, gpu=bool(batch().hardware.gpus)
        )

    resources = {
        "mem_mb": by_size(sizing.memory_mb),
        "runtime": by_size(sizing.minutes),
        "attempt": lambda wildcards, attempt: attempt,
    }
    if name in GPU_RULES:
        # On one machine jobs lease GPUs by the memory they need, which lets small ones share.
        resources["gpu"] = lambda wildcards: int(batch().hardware.cluster and batch().hardware.gpus > 0)
    return resources


def gpu_group(wildcards):
    """One cluster job for a dataset's GPU rules, so that it waits in the GPU queue once."""
    return f"gpu_{wildcards.dataset}" if GROUPS_GPU_JOBS and batch().hardware.cluster else None


def may_delete_streams(wildcards):
    """A cluster retries a whole group, which then needs its inputs again."""
    return not (batch().hardware.cluster or workflow.storage_settings.notemp)
