"""Sample sheets, however a spreadsheet saves them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sortig.compute.telemetry import notices
from sortig.config.groups import Lane
from sortig.config.keys import PATH_KEYS, RUN_KEYS
from sortig.config.schema import NEAR_MISS, Keys, check_name, nearest
from sortig.errors import SortigError

NAME_COLUMNS = ("dataset", "sample")
STUDY_COLUMNS = ("study", "group")
NF_CORE_COLUMNS = {"fastq_1": "r1", "fastq_2": "r2", "short_reads_1": "r1", "short_reads_2": "r2"}
"""In these, first reads without second ones are single-end."""
LANE_COLUMNS = ("run", "run_accession", "lane")
"""They tell apart the rows of a sample, which are its lanes anyway."""
LONG_READS_COLUMN = "long_reads"
DELIMITERS = "\t,;|"
END = "<end of sheet>"
OTHER_SPELLINGS = {
    **dict.fromkeys(["read1", "read_1", "reads1", "fq1", "fastq1", "r_1"], "r1"),
    **dict.fromkeys(["read2", "read_2", "reads2", "fq2", "fastq2", "r_2"], "r2"),
    **dict.fromkeys(["kmer", "k_mer", "kmer_size", "k_size", "ksize"], "k"),
}

GROUPED_OR_DECIMAL = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
"""Such as 1,000, which is a thousand in one country's spreadsheets and one in another's."""

Row = tuple[int, list[str]]


class Sheet(NamedTuple):
    datasets: dict[str, dict[str, Any]]
    """Each one's checked settings, without the empty cells."""
    lanes: dict[str, list[Lane]]
    long_reads_only: list[str]
    """The samples that are skipped for that."""


def read_sheet(path: Path, keys: Keys) -> Sheet:
    """Repeated rows add lanes."""
    (header_line, header), rows = _find_table(path)
    columns = _columns(header, keys, f"{path}, line {header_line}")
    titles = list(map(_column_key, header))
    allows_single_end = any(NF_CORE_COLUMNS.get(title) == "r1" for title in titles)
    datasets: dict[str, dict[str, Any]] = {}
    lanes: dict[str, list[Lane]] = {}
    with_long_reads: dict[str, None] = {}
    for line, cells in rows:
        where = f"{path}, line {line}"
        row = {key: cell for key, cell in zip(columns, cells, strict=False) if key and cell}
        # In a first column of the user's own, a # may be data.
        is_comment = cells[0].startswith("#") and (columns[0] == "dataset" or "dataset" not in row)
        if is_comment or cells == header or not row:
            continue
        if any(cells[len(header) :]):
            raise SortigError(
                f"{where}: has more cells than the header; quote a cell that holds the separator"
            )
        if "dataset" not in row:
            raise SortigError(f"{where}: names no dataset; repeat the name on each lane's row")
        name = check_name(row.pop("dataset"), where)
        where = f"{where}, dataset {name}"
        lane = keys.check(row, where)
        for key, value in lane.items():
            if isinstance(value, float) and GROUPED_OR_DECIMAL.fullmatch(row[key]):
                raise SortigError(
                    f"{where}: {key} {row[key]!r} is ambiguous; write {value:.4f} or {1000 * value:.0f}"
                )
        if allows_single_end and "r1" in lane and "r2" not in lane:
            lane["files"] = lane.get("files", []) + lane.pop("r1")
        if ("r1" in lane) != ("r2" in lane):
            raise SortigError(f"{where}: r1 and r2 go together; put unpaired reads under files")
        filled = [(title, cell) for title, cell in zip(titles, cells, strict=False) if cell]
        if LONG_READS_COLUMN in dict(filled) and not lane.keys() & PATH_KEYS:
            with_long_reads[name] = None
            continue
        _add_lane(datasets.setdefault(name, {}), lane, where)
        lanes.setdefault(name, []).append((where, [cell for title, cell in filled if title in STUDY_COLUMNS]))
    return Sheet(datasets, lanes, [name for name in with_long_reads if name not in datasets])


def _add_lane(dataset: dict[str, Any], lane: dict[str, Any], where: str) -> None:
    for key, value in lane.items():
        if key in PATH_KEYS:
            dataset.setdefault(key, []).extend(value)
        elif dataset.setdefault(key, value) != value:
            raise SortigError(
                f"{where}: {key} is {value!r} here but {dataset[key]!r} above; lanes must agree"
            )


def _find_table(path: Path) -> tuple[Row, Iterator[Row]]:
    """The header and the rows below it. The separator is the one that sets the name column apart."""
    text = _read_text(path)
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter)
        for line, cells in rows:
            if sum(map(bool, cells)) > 1 and any(_column_key(cell) in NAME_COLUMNS for cell in cells):
                return (line, cells), rows
    raise SortigError(
        f"{path}: has no header with a dataset (or sample) column and a column of files; "
        "separate columns with tabs, commas or semicolons"
    )


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise SortigError(f"{path}: is a workbook; save the sheet as CSV UTF-8")
        return data.decode("utf-16" if data[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except OSError as error:
        raise SortigError(f"{path}: the sample sheet cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SortigError(f"{path}: is not UTF-8 text; save the sheet as CSV UTF-8") from None


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # A quote left open takes in every later row, and the mark with them.
    lines = io.StringIO(f"{text}\n{END}", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if cells == [END]:
                return
            if cells and cells[-1].endswith(END):
                raise csv.Error("a cell runs to the end of the file")
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SortigError(f"{path}, line {reader.line_num}: {error}; look for an unclosed quote") from None


def _column_key(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.lstrip("# ").lower())


def _columns(header: list[str], known: Keys, where: str) -> list[str | None]:
    """The key that each column holds, or None for a column that sets none."""
    keys = [NF_CORE_COLUMNS.get(key, key) for key in map(_column_key, header)]
    name_column = next(name for name in NAME_COLUMNS if name in keys)
    columns, ignored = list[str | None](), []
    for title, key in zip(header, keys, strict=True):
        if key == name_column or key in known.keys:
            if keys.count(key) > 1:
                alike = " and ".join(repr(header[at]) for at, other in enumerate(keys) if other == key)
                raise SortigError(f"{where}: has two columns named {alike}; give each file its own row")
            columns.append("dataset" if key == name_column else key)
            continue
        if key in RUN_KEYS:
            raise SortigError(f"{where}: {key} holds for the whole run; move it to the top of the config")
        if spelling := OTHER_SPELLINGS.get(key) or nearest(key, [*known.keys, *NF_CORE_COLUMNS], NEAR_MISS):
            raise SortigError(
                f"{where}: unknown column {title!r}; did you mean {spelling!r}? If not, rename it"
            )
        if title and key not in (*STUDY_COLUMNS, *LANE_COLUMNS):
            ignored.append(repr(title))
        columns.append(None)
    if ignored:
        notices.info(f"{where}: these columns are no settings, and are ignored: {', '.join(ignored)}")
    return columns
