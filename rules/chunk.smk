from sortig.products.sorting import CHUNK


rule chunk:
    """Cut the key space into blocks that fit the memory, and deal them into shards."""
    input:
        inputs(CHUNK),
    output:
        **outputs(CHUNK),
    log:
        **logs(CHUNK),
    priority: priority
    group:
        gpu_group
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(CHUNK)
    resources:
        **resources_for(CHUNK),
    params:
        command=command(CHUNK),
    shell:
        RUN_SCRIPT
