# The config, and the functions that the rules call. Most take the name of the rule's jobs.

from sortig.config.keys import SHAPED_BY
from sortig.config.sizing import HOST_COST, Cost
from sortig.report.gather import REPORT_FILES
from sortig.results.plan import FILES, SAMPLE_FILES
from sortig.workflow import hooks
from sortig.workflow.locations import ROOT
from sortig.workflow.run import SNAKEMAKE_PLACEHOLDER, Run

hooks.log_through(logger)
(HERE,) = rules._working_folder.input
RUN = Run(workflow, config, Path(HERE.storage_object.query if HERE.is_storage else HERE).parent)
ENTRIES = RUN.config.entries
OUT, TMP = RUN.config.outdir / "{dataset}", RUN.config.tmpdir / "{dataset}"
MEMBER_TMP = RUN.config.tmpdir / "{member}"
REPORTS = RUN.config.outdir / "reports"


def makers(*products):
    """The datasets and studies with a result of one of these products."""
    return RUN.names(lambda result: result.product in products)


def mappers(with_bam):
    return RUN.names(lambda result: result.name.rule == "map" and bool(result.indexes) == with_bam)


def setting(job, key):
    return lambda wildcards: RUN.result(job, wildcards).settings.get(key)


def settings(job, *keys):
    return {key: setting(job, key) for key in keys}


def of_members(*patterns):
    """These paths for each member of a study. A dataset is its own member."""

    def paths(wildcards):
        entry = ENTRIES[wildcards.dataset]
        names = [member.name for member in entry.members or [entry]]
        return [str(own).format(member=name, **wildcards) for name in names for own in patterns]

    return paths


def of_target(part):
    """The `reference` or the `records` of a study's target."""

    def paths(wildcards):
        target = ENTRIES[ENTRIES[wildcards.dataset].target or wildcards.dataset]
        return [RUN.config.tmpdir / target.name / ("contigs." * ("contigs" in target.products) + part)]

    return paths


def of_shards(job, pattern, least=1):
    def paths(wildcards):
        shards = RUN.currency.shards(RUN.result(job, wildcards))
        return [str(pattern).format(shard=at, **wildcards) for at in range(shards) if shards >= least]

    return paths


def paths_of(files):
    """Snakemake would read wildcards in a path with braces, so it is not told of one."""
    return [file.path for file in files if not SNAKEMAKE_PLACEHOLDER.search(file.path)]


def sequence_file(wildcards):
    return paths_of([ENTRIES[wildcards.dataset].files[int(wildcards.file)]])


def has_ingest(wildcards):
    return RUN.currency.has_ingest(RUN.result("compress", wildcards))


def files_for_gpu(wildcards):
    return [] if has_ingest(wildcards) else paths_of(ENTRIES[wildcards.dataset].files)


def streams(wildcards):
    files = range(len(ENTRIES[wildcards.dataset].files)) if has_ingest(wildcards) else []
    return [RUN.config.tmpdir / wildcards.dataset / "streams" / str(file) for file in files]


def host_tables(wildcards):
    return [
        RUN.config.outdir / host / name for host in ENTRIES[wildcards.dataset].hosts for name in FILES["host"]
    ]


def table_files(wildcards):
    files = RUN.result("merge.{table}", wildcards).files
    return [RUN.config.outdir / wildcards.dataset / name for name in files]


def members_counts(wildcards):
    """A member's own counts, or those made for the study."""
    return [
        path
        for own in RUN.result("distances", wildcards).upstream
        for path in [RUN.config.outdir / own.entry.name / name for name in own.files]
        or [RUN.config.tmpdir / own.entry.name / own.name.table]
    ]


def members_alignments(wildcards):
    results = RUN.result("alignments", wildcards).upstream
    return [RUN.config.outdir / wildcards.dataset / own.files[0] for own in results]


def recipe(name, job, reruns):
    path = local(str(RUN.currency.recipe_path(name, job)))
    return path if reruns else ancient(path)


def done(job):
    """A last output, since `--list-changes params` names that of every job, changed or not."""
    return temp(touch(TMP / f".{job}.done"))


def with_recipe(job, **named):
    """The named inputs, and the file that reruns the job when its receipt is out of date."""

    def inputs(wildcards):
        result, found = RUN.result(job, wildcards), {}
        mark = str if RUN.currency.times_count(result) else ancient
        for name, given in named.items():
            paths = given(wildcards) if callable(given) else [str(given).format(**wildcards)]
            found[name] = [mark(str(path)) for path in paths]
        if missing := RUN.currency.missing_input(result):
            found["missing"] = str(missing)
        reruns = RUN.currency.reruns(result, job.format(**wildcards))
        return found | {"recipe": recipe(wildcards.dataset, result.job, reruns)}

    return unpack(inputs)


def request(job):
    # Snakemake does not track a param that depends on the threads.
    return lambda wildcards, threads: RUN.request(job, wildcards)


def threads_for(job):
    return lambda wildcards: RUN.currency.resources.threads(RUN.result(job, wildcards), wildcards.get("file"))


def resources_for(job, cpu, gpu=None):
    """From the job's cost on the CPU, and on a GPU if it can use one."""

    def measure(wildcards):
        own = RUN.currency.resources
        cost = gpu if gpu and own.gpus else cpu
        bases = own.bases(RUN.result(job, wildcards), wildcards.get("file"))
        return cost, bases, own.most_block_mb() if gpu and cost is cpu else 0

    def mem_mb(wildcards, attempt):
        cost, bases, block_mb = measure(wildcards)
        hosts = RUN.currency.resources.host_mb(wildcards.dataset) if job == "compress" else 0
        return cost.memory_mb(bases, attempt, block_mb) + hosts

    def runtime(wildcards, attempt):
        cost, bases, _ = measure(wildcards)
        return cost.minutes(bases, attempt)

    def gpus(wildcards, rulename):
        return RUN.currency.resources.cluster_gpus(rulename)

    shared = {"mem_mb": mem_mb, "runtime": runtime, "attempt": lambda wildcards, attempt: attempt}
    return shared | ({"gpu": gpus, "nodes": 1} if gpu else {})


def by_size(wildcards):
    return RUN.currency.resources.priority(wildcards.dataset)


def gpu_environment(wildcards):
    return str(ROOT / "envs" / ("gpu.yaml" if RUN.currency.resources.gpus else "cpu.yaml"))


def every_product(wildcards):
    RUN.currency.reports_are_wanted = True
    names = (name for name in ENTRIES if name not in RUN.currency.refusals)
    goals = (goal for name in names for goal in RUN.plan.goals(name) if not goal.is_packed)
    return {
        "products": [RUN.config.outdir / goal.entry.name / name for goal in goals for name in goal.files],
        "recipe": recipe("reports", "report", RUN.currency.reports_are_due),
    }


def report_request(wildcards, threads):
    return {
        "outdir": RUN.plan.config.outdir,
        "recipe": RUN.currency.report_recipe,
        "names": [] if RUN.is_standalone else list(ENTRIES),
    }
