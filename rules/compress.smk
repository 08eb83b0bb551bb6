rule compress:
    """Pack a dataset to 2 bits a base plus masks. The result is kept, so a new k starts here."""
    input:
        streams=per_file(PATHS.stream),
        records=per_file(PATHS.records),
    output:
        reference=directory(PATHS.reference),
    log:
        f"{PATHS.logs}/compress.log",
    group:
        gpu_group
    conda:
        environment
    threads: threads_for("compress")
    resources:
        **resources_for("compress"),
    params:
        version=1,
        settings=roles,
        command=command("compress", roles, delete_streams=may_delete_streams),
    shell:
        RUN_SCRIPT
