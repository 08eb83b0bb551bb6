from sortig.products.unitigs import UNITIGS


rule unitigs:
    """Compact the de Bruijn graph of the counted k-mers, into unitigs.fa and unitigs.gfa."""
    input:
        inputs(UNITIGS),
    output:
        **outputs(UNITIGS),
    log:
        **logs(UNITIGS),
    priority: priority
    group:
        gpu_group
    conda:
        environment
    threads: threads_for(UNITIGS)
    resources:
        **resources_for(UNITIGS),
    params:
        command=command(UNITIGS),
    shell:
        RUN_SCRIPT
