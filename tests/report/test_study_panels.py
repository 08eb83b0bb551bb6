import re
from urllib.parse import unquote

from pages import MARKUP, open_page, plot, rows, texts, write_tables
from selenium.webdriver.support.wait import WebDriverWait

from sortig.io.receipts import Receipt, receipt_path


def test_a_study_shows_depth_against_gc_the_shares_that_map_and_its_distances(browser, tmp_path):
    (study := tmp_path / "gut").mkdir()
    (study / "mapping.tsv").write_text("dataset\treads\tmapped\nday1\t2000\t1900\n007\t1000\t250\n")
    pairs = "a\tb\tani\tbray_curtis\nday1\t007\t0.8\t0.9\nday1\tday3\t0.99\t0.1\n007\tday3\t0.85\t0.7\n"
    (study / "distances.tsv").write_text(pairs)
    points = [[0.35, 12.5, 90_000], [0.61, 140, 4000], [0.5, 0, 300]]
    Receipt("", {}, {}, {}, summary={"depth_against_gc": points}).write(
        receipt_path(tmp_path, "gut", "depth")
    )
    row = {"dataset": "gut", "status": "ok", "reads_on_target": 0.7167, "dataset_pairs": 3}
    write_tables(tmp_path, {"datasets": [row]})
    open_page(browser, tmp_path)
    WebDriverWait(browser, 20).until(lambda _: texts(browser, "#distances .hm"))
    (cloud,), _, depths = plot(browser, "depth")
    assert (cloud["x"], cloud["y"]) == ([35, 61], [12.5, 140])
    assert depths[0] < 12.5 and depths[1] > 140
    assert rows(browser, "#mapped") == [["007", "25.0%", "1 k"], ["day1", "95.0%", "2 k"]]
    (heat,), *_ = plot(browser, "distances")
    assert texts(browser, "#distances .ytick") == ["day1", "day3", "007"]
    assert heat["z"] == [[0, 0.1, 0.9], [0.1, 0, 0.7], [0.9, 0.7, 0]]


def test_a_dot_plot_shows_each_strand_on_the_records(browser, tmp_path):
    sides = {
        "target": {"name": "human", "size": 900, "records": [[MARKUP, 0, 500], ["chr2", 500, 900]]},
        "query": {"size": 700, "records": []},
    }
    dots = {"name": "mouse", "alignments": 5, "lines": [[0, 300, 10, 320], [500, 700, 650, 450]]} | sides
    (tmp_path / "s").mkdir()
    Receipt("", {}, {}, {}, summary={"dot_plots": [dots]}).write(receipt_path(tmp_path, "s", "alignments"))
    write_tables(
        tmp_path, {"datasets": [{"dataset": "s", "status": "ok", "aligned_bases": 500, "identity": 0.9}]}
    )
    open_page(browser, tmp_path)
    WebDriverWait(browser, 20).until(lambda _: texts(browser, "#dots .xtick"))
    (forward, reverse), *_ = plot(browser, "dots")
    assert (forward["y"], reverse["x"], reverse["y"]) == ([10, 320, None], [500, 700, None], [650, 450, None])
    assert texts(browser, "#dots .xtick")[1] == "chr2" and "The best 2 of 5" in texts(browser, "#dots p")[0]
    assert browser.title == "sortig report"
    assert texts(browser, "#dots :is(.xtitle, .ytitle)") == ["human (target)", "mouse (query)"]


def test_a_dot_plot_of_several_queries_is_saved_with_its_legend(browser, tmp_path):
    sides = {side: {"name": "human", "size": 900, "records": []} for side in ("target", "query")}
    lines = [[0, 300, 10, 320], [500, 700, 650, 450]]
    dots = [{"name": name, "alignments": 2, "lines": lines} | sides for name in ("mouse", "rat")]
    Receipt("", {}, {}, {}, summary={"dot_plots": dots}).write(receipt_path(tmp_path, "s", "alignments"))
    write_tables(tmp_path, {"datasets": [{"dataset": "s", "status": "ok", "aligned_bases": 500}]})
    open_page(browser, tmp_path)
    WebDriverWait(browser, 20).until(lambda _: texts(browser, "#dots .xtick"))
    (mouse, rat), *_ = plot(browser, "dots")
    assert mouse["y"] == rat["y"] == [10, 320, None, 650, 450, None] and mouse["line"] != rat["line"]
    saved = browser.execute_async_script(
        """Plotly.downloadImage = (figure) => Plotly.toImage(figure, {format: "svg"}).then(arguments[0]);
        document.querySelector("#dots [data-title='Save as PNG']").click();"""
    )
    assert re.findall(r'class="legendtext"[^>]*>(\w+)<', unquote(saved)) == ["mouse", "rat"]
