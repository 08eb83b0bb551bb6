rule report:
    """Gather every job's measurements. Its outputs are the target that builds everything."""
    input:
        products=all_products,
    output:
        datasets=report(f"{PATHS.reports}/datasets.tsv", category="sortig"),
        timings=report(f"{PATHS.reports}/timings.tsv", category="sortig"),
        gpu_memory=report(f"{PATHS.reports}/gpu_memory.tsv", category="sortig"),
        blocks=report(f"{PATHS.reports}/blocks.tsv", category="sortig"),
        page=report(f"{PATHS.reports}/report.html", category="sortig"),
    log:
        f"{PATHS.reports}/logs/report.log",
    localrule: True
    conda:
        "../envs/cpu.yaml"
    resources:
        mem_mb=1000,
        attempt=1,
    params:
        version=1,
        command=command("report", report_settings),
    shell:
        RUN_SCRIPT
