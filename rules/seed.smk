from sortig.products.alignment import SEED


rule seed:
    """Find the seed hits of one shard of a query that may lead to an ungapped segment."""
    input:
        inputs(SEED),
    output:
        **outputs(SEED),
    log:
        **logs(SEED),
    priority: priority
    conda:
        environment
    threads: threads_for(SEED)
    resources:
        **resources_for(SEED),
    params:
        command=command(SEED),
    shell:
        RUN_SCRIPT
