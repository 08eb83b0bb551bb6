from sortig.products.sorting import MERGE, MERGE_FOR_STUDY


rule merge:
    """Check the seams between the shards and join them, into index/ or counts/."""
    input:
        inputs(MERGE),
    output:
        **outputs(MERGE),
    log:
        **logs(MERGE),
    wildcard_constraints:
        table="index|counts",
    priority: priority
    # It uses up its shards, so only a new run, which sorts them again, can repeat it.
    retries: 0
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(MERGE)
    resources:
        **resources_for(MERGE),
    params:
        command=command(MERGE),
    shell:
        RUN_SCRIPT


rule merge_for_study:
    """The same into tmpdir, for counts that only a study needs."""
    input:
        inputs(MERGE_FOR_STUDY),
    output:
        **outputs(MERGE_FOR_STUDY),
    log:
        **logs(MERGE_FOR_STUDY),
    wildcard_constraints:
        table=r"counts_k\d+_min\d+",
    priority: priority
    retries: 0
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(MERGE_FOR_STUDY)
    resources:
        **resources_for(MERGE_FOR_STUDY),
    params:
        command=command(MERGE_FOR_STUDY),
    shell:
        RUN_SCRIPT
