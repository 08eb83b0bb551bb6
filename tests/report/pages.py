"""Writes the reports that a page is made from, and reads the page in a browser."""

import csv

from spectra import genome_with_repeats, kmer_histogram, reads_of, write_counts

from sortig.report.page import write_page
from sortig.report.tables import COLUMNS

MARKUP = '<img src=x onerror="document.title=1"></script><!-- <b>&amp; "é"'


def write_contigs(dataset, lengths):
    rows = "".join(f"k141_{i}\t{length}\t0\t0.5\t30\n" for i, length in enumerate(lengths))
    (dataset / "contigs.tsv").write_text("name\tlength\tcircular\tgc\tdepth\n" + rows)


def write_tables(outdir, tables):
    (outdir / "reports").mkdir()
    for name, titles in COLUMNS.items():
        with open(outdir / f"reports/{name}.tsv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, titles.split(), delimiter="\t", extrasaction="ignore")
            writer.writeheader()
            writer.writerows(tables.get(name, []))


def write_batch(outdir, count):
    """Reports as a batch on a GPU leaves them, with one failed dataset and one that never ran."""
    histogram = kmer_histogram(reads_of(genome_with_repeats(20_000), 40))
    datasets, stages, blocks = [], [], []
    for i in range(count):
        name = {"dataset": f"s{i}"}
        write_counts(outdir / f"s{i}", histogram)
        write_contigs(outdir / f"s{i}", lengths := [(5000 + 10 * i) // rank for rank in range(1, 21)])
        figures = {"records": 8000 + i, "bases": 800_000, "kmers_total": 640_000, "contigs": len(lengths)}
        datasets.append(name | figures | {"status": "ok", "contig_n50": 1666, "contig_longest": lengths[0]})
        gpu = {"backend": "gpu", "device": "H100", "total_mb": 80_000, "limit_mb": 1000, "host_peak_mb": 2048}
        stages.append(
            name
            | {"rule": "ingest", "stage": "parse", "backend": "cpu", "seconds": 1 + i, "host_peak_mb": 150}
        )
        for shard in 0, 1:
            for stage, seconds, peak in ("sort", 3, 900), ("sort/extract", 1, 400), ("sort/<b>x", 0.5, 10):
                stages.append(
                    name | gpu | {"rule": "sort", "stage": stage, "seconds": seconds, "peak_mb": peak}
                )
            blocks += [name | {"table": "counts", "shard": shard, "items": items} for items in (100, 300)]
    datasets += [
        {"dataset": MARKUP, "status": "failed", "error": MARKUP},
        {"dataset": "007", "status": "not_run"},
    ]
    write_tables(outdir, {"datasets": datasets, "timings": stages, "gpu_memory": stages, "blocks": blocks})


def open_page(browser, outdir):
    write_page(outdir, outdir / "reports")
    browser.get((outdir / "reports/report.html").as_uri())


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
    return browser.execute_script(script + ".map(e => e.textContent)", selector)


def rows(browser, panel):
    cells = texts(browser, f"{panel} td:not(.bar)")
    width = len(cells) // len(texts(browser, f"{panel} tbody tr"))
    return [cells[at : at + width] for at in range(0, len(cells), width)]


def box(browser, selector):
    return browser.execute_script(
        "return document.querySelector(arguments[0]).getBoundingClientRect()", selector
    )


def plot(browser, panel):
    """Its traces, and the span of each axis."""
    script = "const p = document.querySelector(arguments[0]); return [p.data, p.layout.xaxis, p.layout.yaxis]"
    traces, *axes = browser.execute_script(script, f"#{panel} .plot")
    return traces, *([10**end if axis["type"] == "log" else end for end in axis["range"]] for axis in axes)
