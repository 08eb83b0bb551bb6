import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import date
from operator import itemgetter

import pytest
from pages import MARKUP, box, open_page, plot, rows, texts, write_batch, write_contigs, write_tables
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from spectra import diploid_histogram, genome_with_repeats, plasmid_histogram, reads_of, write_counts

from sortig.io.files import write_json
from sortig.io.receipts import Receipt, receipt_path
from sortig.report.page import write_page
from sortig.report.page_curves import contig_curve
from sortig.results.expected import EXPECTED

PANELS = ["batch", "spectrum", "contigs", "stages", "memory", "blocks"]


def test_a_long_contig_curve_is_thinned_but_true(tmp_path):
    write_contigs(tmp_path, lengths := list(range(5000, 0, -1)))
    curve = contig_curve(tmp_path)
    assert len(curve) < 300 and curve[-1][0] == 5000
    assert all(total == sum(lengths[:count]) for count, total in curve)


def test_a_damaged_product_costs_only_its_plot(tmp_path, caplog):
    write_batch(tmp_path, 2)
    (tmp_path / "s0/counts/histogram.tsv").write_text("1\t")
    write_page(tmp_path, tmp_path / "reports")
    assert "leaves out the spectrum of s0" in caplog.text
    assert (tmp_path / "reports/report.html").read_text().count('"spectrum": {') == 1


def test_writing_the_page_imports_nothing_slow(tmp_path):
    write_batch(tmp_path, 1)
    code = (
        "import sys, pathlib, sortig.report.page as page;"
        "page.write_page(pathlib.Path(), pathlib.Path('reports')); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"plotly", "pandas", "numpy"} & set(modules)


def drawn(browser):
    return [panel for panel in PANELS if texts(browser, f"#{panel} :is(.trace path, .bar div)")]


def test_a_hundred_datasets_in_a_browser(browser, tmp_path):
    write_batch(tmp_path, 98)
    open_page(browser, tmp_path)
    assert drawn(browser) == PANELS
    assert texts(browser, "#tally span") == ["98 ok", "1 not run", "1 failed"]
    assert texts(browser, "#table tbody th")[:3] == [MARKUP, "007", "s0"]
    assert texts(browser, "td .error") == [MARKUP]
    assert browser.title == "sortig report" and not browser.find_elements("css selector", "img, b")
    assert browser.execute_script("return document.documentElement.scrollHeight") < 2200

    assert rows(browser, "#stages") == [
        ["sort: sort", "3.00 s", "2 GiB", "900 MiB"],
        ["sort: extract", "2.00 s", "2 GiB", "400 MiB"],
        ["ingest: parse", "1.00 s", "150 MiB", "\N{EN DASH}"],
        ["sort: <b>x", "1.00 s", "2 GiB", "10 MiB"],
    ]
    assert "90.0% of the gpu_memory limit" in texts(browser, "#memory p")[0]
    assert texts(browser, "#blocks p") == [
        "counts: 4 blocks, the largest 1.5\N{MULTIPLICATION SIGN} the mean."
    ]
    assert float(texts(browser, "#spectrum p")[0].split()[3]) == pytest.approx(20, rel=0.05)

    for _ in range(2):
        browser.find_element("xpath", "//button[.='Records']").click()
    browser.find_element("css selector", "tbody th").click()
    assert texts(browser, ".chosen th") == ["s97"] and rows(browser, "#stages")[0][1] == "98.00 s"
    browser.execute_script("scrollTo(0, 0)")
    tenth_slowest = browser.find_elements("css selector", "#batch .point")[9]
    webdriver.ActionChains(browser).move_to_element(tenth_slowest).click().perform()
    assert texts(browser, ".chosen th") == ["s88"]
    browser.find_element("id", "filter").send_keys("fail")
    browser.find_element("css selector", "tbody:not([hidden]) th").click()
    assert texts(browser, "#about") == [MARKUP] and drawn(browser) == ["batch"]
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("datasets", [[], [{"dataset": "a", "status": "not_run"}]])
def test_a_run_in_which_nothing_ran(browser, tmp_path, datasets):
    write_tables(tmp_path, {"datasets": datasets})
    open_page(browser, tmp_path)
    assert texts(browser, "#table .status") == ["not run"] * len(datasets)
    assert texts(browser, "section") == []
    assert browser.get_log("browser") == []


def test_a_real_assembly_on_the_cpu_shows_its_spectrum_its_memory_and_its_run(browser, tmp_path):
    reads = ["".join("ACGT"[base] for base in read) for read in reads_of(genome_with_repeats(8000), 40)]
    (tmp_path / "a.fa").write_text("".join(f">r\n{read}\n" for read in reads))
    outdir, today = tmp_path / "<i>&amp;", date.today()
    line = "assemble -r a.fa --k-list 25,45 --backend cpu -o"
    subprocess.run([sys.executable, "-m", "sortig", *line.split(), outdir], cwd=tmp_path, check=True)
    browser.get((outdir / "reports/report.html").as_uri())
    assert texts(browser, "#spectrum .ytitle") == ["distinct 25-mers"] and "spectrum" in drawn(browser)
    assert float(texts(browser, "#spectrum p")[0].split()[3]) == pytest.approx(8, rel=0.05)
    assert all(re.fullmatch(r"[\d.]+ MiB", host) for _, _, host, _ in rows(browser, "#stages"))
    (run,) = texts(browser, "#run")
    assert str(outdir) in run and any(f"ended {day}" in run for day in (today, date.today()))


def test_an_assembly_without_contigs_still_shows_its_spectrum(browser, tmp_path):
    write_tables(tmp_path, {"datasets": [{"dataset": "a", "status": "empty", "contigs": 0}]})
    summary = {"spectrum": {"k": 21, "histogram": [[1, 900], [2, 30], [10_000, 1]]}}
    Receipt("", {}, {}, {}, summary=summary).write(receipt_path(tmp_path, "a", "assemble"))
    open_page(browser, tmp_path)
    assert plot(browser, "spectrum")[0][0]["y"] == [900, 30, None, 1]


def test_an_assembly_s_figures_and_warnings_are_shown(browser, tmp_path):
    figures = {
        "genome_size": (4_640_000, "Genome estimate", "4.64 M"),
        "gc": (0.508, "GC", "50.8%"),
        "contig_depth": (41.26, "Depth", "41.3\N{MULTIPLICATION SIGN}"),
        "insert_size": (1350, "Insert", "1,350"),
        "proper_pairs": (0.97, "Proper pairs", "97.0%"),
        "reads_trimmed": (0.125, "Trimmed", "12.5%"),
        "adapter": ("AGATCGGAAGAGC", "Adapter", "AGATCGGAAGAGC"),
    }
    cells, titles, shown = map(list, zip(*figures.values(), strict=True))
    row = {"dataset": "a", "status": "ok", "warnings": MARKUP} | dict(zip(figures, cells, strict=True))
    write_tables(tmp_path, {"datasets": [row]})
    open_page(browser, tmp_path)
    assert texts(browser, "#table thead th")[2:] == texts(browser, "#figures dt") == titles
    assert texts(browser, "#table td")[1:] == [*shown, MARKUP] and texts(browser, "#figures dd") == shown
    assert texts(browser, "#warnings") == [f"Warning: {MARKUP}"]


def open_spectrum(browser, outdir, histogram):
    write_counts(outdir / "a", histogram)
    write_tables(outdir, {"datasets": [{"dataset": "a", "status": "ok", "kmers_total": 1}]})
    open_page(browser, outdir)
    return float(texts(browser, "#spectrum p")[0].split()[3])


def test_a_diploid_s_line_stands_on_its_homozygous_peak(browser, tmp_path):
    assert open_spectrum(browser, tmp_path, diploid_histogram(30_000, 60, 0.02)) == pytest.approx(
        30, rel=0.05
    )
    # 61 reads of a place, less those that end or err within the k-mer.
    assert float(texts(browser, "#spectrum .annotation")[0][:-1]) == pytest.approx(
        61 * 0.8 * 0.99**21, rel=0.05
    )


def test_a_chromosome_and_its_plasmid_are_both_drawn(browser, tmp_path):
    assert open_spectrum(browser, tmp_path, plasmid_histogram()) == pytest.approx(100, rel=0.05)
    (errors, genome), (left, right), _ = plot(browser, "spectrum")
    assert max(errors["x"]) < 15 and left < 15 and right > 620
    assert all(any(0.9 * peak < x < 1.1 * peak for x in filter(None, genome["x"])) for peak in (19.4, 583))


def test_assemblies_are_named_on_axes_that_hold_them_all(browser, tmp_path):
    assemblies = {"good": [90_000, 10_000], "poor": [300] * 900, "<b>one": [5000]}
    for name, lengths in assemblies.items():
        (tmp_path / name).mkdir()
        write_contigs(tmp_path / name, lengths)
    figures = {"status": "ok", "contigs": 1}
    write_tables(tmp_path, {"datasets": [{"dataset": name} | figures for name in assemblies]})
    open_page(browser, tmp_path)
    assert texts(browser, "#contigs .legend span") == list(assemblies)
    _, (left, right), (_, top) = plot(browser, "contigs")
    assert left <= 1 and right >= 899.9 and top >= 270_000


@contextmanager
def emulating(browser, command, settings, afterwards):
    browser.execute_cdp_cmd(f"Emulation.{command}", settings)
    try:
        yield
    finally:
        browser.execute_cdp_cmd(f"Emulation.{command}", afterwards)


def screen(browser, width, height):
    def metrics(width, height):
        return {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": 0 < width < 600}

    return emulating(browser, "setDeviceMetricsOverride", metrics(width, height), metrics(0, 0))


def test_a_click_on_a_row_brings_its_panels_into_view(browser, tmp_path):
    write_batch(tmp_path, 20)
    with screen(browser, 1280, 640):
        open_page(browser, tmp_path)
        assert box(browser, "#spectrum")["top"] > 640
        browser.find_element("xpath", "//th[.='s3']").click()
        assert 0 <= box(browser, "#dataset")["top"] < box(browser, "#spectrum")["bottom"] < 640


def test_on_a_phone_it_reads_and_scrolls(browser, tmp_path):
    write_batch(tmp_path, 5)
    touch = emulating(browser, "setTouchEmulationEnabled", {"enabled": True}, {"enabled": False})
    with screen(browser, 390, 800), touch:
        open_page(browser, tmp_path)
        assert browser.execute_script("return document.documentElement.scrollWidth") == 390
        assert browser.execute_script(
            "const t = document.querySelector('#table'); t.scrollLeft = 999; return t.scrollLeft"
        )
        for selector in "td .error", "tbody th", "#stages table":
            assert 0 <= box(browser, selector)["left"] < box(browser, selector)["right"] <= 390
        for panel in "#batch", "#contigs", "#blocks":
            assert box(browser, f"{panel} .legend")["height"] > 0
            assert box(browser, f"{panel} .legend")["bottom"] <= box(browser, f"{panel} .plot")["top"]

        browser.execute_script("document.querySelector('#spectrum').scrollIntoView({block: 'center'})")
        before, axes = box(browser, "#spectrum .plot"), plot(browser, "spectrum")[1:]
        for step in range(12):
            kind = "touchStart" if step == 0 else "touchEnd" if step == 11 else "touchMove"
            points = [{"x": 200 + 2 * step, "y": before["top"] + 200 - 15 * step}] if step < 11 else []
            browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        WebDriverWait(browser, 10).until(
            lambda _: box(browser, "#spectrum .plot")["top"] < before["top"] - 80
        )
        assert plot(browser, "spectrum")[1:] == axes
    # The tab keeps its coarse pointer.
    browser.switch_to.new_window("tab")


def test_a_hundred_datasets_print_and_show_without_scripts(browser, tmp_path):
    def is_whole():
        table = box(browser, "#table")
        return box(browser, "#table tbody:last-child")["bottom"] <= table["bottom"] and table["height"] > 1500

    write_batch(tmp_path, 98)
    open_page(browser, tmp_path)
    assert not is_whole()
    with emulating(browser, "setEmulatedMedia", {"media": "print"}, {"media": ""}):
        assert is_whole()
    with emulating(browser, "setScriptExecutionDisabled", {"value": True}, {"value": False}):
        browser.refresh()
        assert is_whole() and len(texts(browser, "#table tbody th")) == 100
        assert texts(browser, "#table tbody:last-child td")[:3] == ["ok", "8.1 k", "800 k"]
        assert texts(browser, "td .error") == [MARKUP] and not texts(browser, "section, input, select")


def test_back_shows_what_the_controls_name(browser, tmp_path):
    write_batch(tmp_path, 13)
    open_page(browser, tmp_path)
    # A page with this listener is loaded anew on Back, as is any that the browser has dropped.
    browser.execute_script("addEventListener('unload', () => {})")
    colors = [trace["line"]["color"] for trace in sorted(plot(browser, "contigs")[0], key=itemgetter("text"))]
    Select(browser.find_element("id", "dataset")).select_by_visible_text("s7")
    browser.find_element("id", "filter").send_keys("s7")
    browser.get("about:blank")
    browser.back()
    WebDriverWait(browser, 10).until(lambda _: texts(browser, "#table tbody th") == ["s7"])
    assert Select(browser.find_element("id", "dataset")).first_selected_option.text == "s7"
    assert rows(browser, "#stages")[0][1] == "8.00 s"
    traces = sorted(plot(browser, "contigs")[0], key=itemgetter("text"))
    assert [trace["line"]["color"] for trace in traces] == colors and len(set(colors)) == 13
    assert rows(browser, "#memory")[:2] == [
        ["sort: sort", "900 MiB", "90.0%"],
        ["sort: extract", "400 MiB", "40.0%"],
    ]


def test_warnings_and_studies_show_at_a_glance_and_blanks_sort_last(browser, tmp_path):
    datasets = [{"dataset": f"s{i}", "status": "ok", "records": 20 - i} for i in range(13)]
    datasets[-1]["warnings"] = "depth is low"
    study = {"dataset": "gut", "status": "ok", "reads_on_target": 0.9}
    write_tables(tmp_path, {"datasets": [*datasets, study]})
    write_json(
        tmp_path / "reports" / EXPECTED,
        [{"dataset": "gut", "jobs": [], "products": [], "members": {"s0": []}}],
    )
    points = [[0.4991, 12, 900], [0.5012, 14, 400]]
    Receipt("", {}, {}, {}, summary={"depth_against_gc": points}).write(
        receipt_path(tmp_path, "gut", "depth")
    )
    open_page(browser, tmp_path)
    assert texts(browser, "#tally span") == ["14 ok", "1 with warnings"]
    assert texts(browser, "#table tbody th")[:2] == ["gut study", "s12"]
    assert box(browser, "td .warning")["bottom"] < box(browser, "#table")["bottom"]
    browser.find_element("css selector", "tbody th").click()
    ticks = WebDriverWait(browser, 20).until(lambda _: texts(browser, "#depth .xtick"))
    assert texts(browser, "#kind") == ["Study"] and len(set(ticks)) == len(ticks) > 2
    for first in "s12", "s0":
        browser.find_element("xpath", "//button[.='Records']").click()
        assert texts(browser, "#table tbody th")[::13] == [first, "gut study"]
