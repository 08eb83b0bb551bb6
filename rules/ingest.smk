rule ingest:
    """Decompress, parse and check one file."""
    input:
        sequences=tracked_sequence_file,
    output:
        stream=temp(directory(PATHS.stream)),
        records=directory(PATHS.records),
    log:
        f"{PATHS.logs}/ingest.{{file}}.log",
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("ingest")
    resources:
        **resources_for("ingest"),
    params:
        version=1,
        settings=ingest_settings,
        command=command("ingest", ingest_settings),
    shell:
        RUN_SCRIPT
