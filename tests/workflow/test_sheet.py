import pytest

from sortig.config import sheet as sheet_module
from sortig.config.project import load_config
from sortig.config.schema import Schema
from sortig.errors import SortigError

CLEAN = (
    "dataset\tfiles\tr1\tr2\tproducts\tk\tcanonical\n"
    "007\tmy run (2)/é.fa\t\t\tindex counts\t21\tfalse\n"
    "gut\t\tL1_1.fq\tL1_2.fq\t\t25\t\n"
    "gut\t\tL2_1.fq\tL2_2.fq\t\t\t\n"
)
DATASETS = {
    "007": {"files": ["my run (2)/é.fa"], "products": ["index", "counts"], "k": 21, "canonical": False},
    "gut": {"r1": ["L1_1.fq", "L2_1.fq"], "r2": ["L1_2.fq", "L2_2.fq"], "k": 25},
}
SAVED = {
    "clean": CLEAN.encode(),
    "commas": CLEAN.replace("\t", ",").encode(),
    "semicolons, BOM, CRLF": CLEAN.replace("\t", ";").replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "quoted": ('"' + CLEAN.replace("\t", '","').replace("\n", '"\n"')[:-1]).encode(),
    "spaces": CLEAN.replace("\t", " , ").encode(),
    "header case": CLEAN.replace("dataset", "Sample").replace("r1", "R1").replace("\tk\t", "\tK \t").encode(),
    "empty rows": ("\n" + CLEAN.replace("\ngut", "\n\t\t\t\n\ngut") + "\t\t\n").encode(),
    "empty columns": "".join(f"\t{line}\t\t\n" for line in CLEAN.splitlines()).encode(),
    "title and comments": ("Run 7, March\nsep=\t\n" + CLEAN + "# old\told.fa\n").encode(),
    "spreadsheet values": CLEAN.replace("false", "FALSE").replace("21", "21.0").encode(),
    "no last line end, short rows": CLEAN.rstrip().encode(),
}


def read_sheet(path):
    return sheet_module.read_sheet(path, Schema().entries["dataset"]).datasets


@pytest.fixture
def sheet(tmp_path):
    def write(content):
        path = tmp_path / "samples.tsv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("form", SAVED)
def test_same_datasets_however_saved(sheet, form):
    assert read_sheet(sheet(SAVED[form])) == DATASETS


def test_other_columns_are_ignored_in_one_line(sheet, caplog):
    caplog.set_level("INFO", "sortig")
    text = 'sample,site,files,age\na,"Lund, SE","x, y.fa"\n'
    assert read_sheet(sheet(text)) == {"a": {"files": ["x, y.fa"]}}
    (line,) = caplog.messages
    assert line.endswith("ignored: 'site', 'age'")


def test_a_hash_in_the_users_own_column_is_no_comment(sheet):
    assert list(read_sheet(sheet("tube,sample,files\n#1,a,a.fa\n# lost\n"))) == ["a"]


def test_empty_cells_inherit(sheet):
    config = load_config({"samples": str(sheet(CLEAN)), "products": ["counts"], "min_count": 3})
    assert list(config.entries["gut"].products) == ["counts"]
    assert [dataset.products["counts"]["min_count"] for dataset in config.entries.values()] == [3, 3]


def test_a_dataset_stands_in_one_place(sheet):
    with pytest.raises(SortigError, match=r"dataset gut: is in .* and under datasets"):
        load_config({"samples": str(sheet(CLEAN)), "datasets": {"gut": {}}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dataset,files,mincount\n", "line 1: unknown column 'mincount'; did you mean 'min_count'"),
        ("dataset,file\n", "did you mean 'files'"),
        ("sample,fq1,fq2\n", "did you mean 'r1'"),
        ("sample,fastq_1,fastq_22\n", "did you mean 'fastq_2'"),
        ("sample,r1,fastq_1\n", "two columns named 'r1' and 'fastq_1'"),
        ("sample,fastq_1,fastq_2\na,,2.fq\n", "r1 and r2 go together"),
        ("dataset;files;min_contig_depth\na;a.fq;1,000\n", "'1,000' is ambiguous; write 1.0000 or 1000"),
        ("dataset,files,backend\n", "backend holds for the whole run"),
        ("dataset,files,Files\n", "two columns named 'files' and 'Files'"),
        ("name,files\na,a.fa\n", "no header with a dataset"),
        ("", "no header with a dataset"),
        ("dataset,files,k\na,1.fa,21\n\na,2.fa,25\n", "line 4, dataset a: k is 25 here but 21 above"),
        ("dataset,files,k\na,1.fa,big\n", "line 2, dataset a: k must be"),
        ("dataset,files,seed\na,1.fa,1.1101E+18\n", "seed must be"),
        ("dataset,r1,r2\na,1.fq,\na,,2.fq\n", "line 2, dataset a: r1 and r2 go together"),
        ("dataset,files\na,1.fa\n,2.fa\n", "line 3: names no dataset"),
        ("dataset,files\na,1.fa,2.fa\n", "line 2: has more cells than the header"),
        ("dataset,files\nmy sample,1.fa\n", "line 2: dataset name 'my sample'"),
        ('dataset,files,note\na,1.fa,"open\nb,2.fa,\n', "unclosed quote"),
        (b"dataset,files\na,\xe9.fa\n", "save the sheet as CSV UTF-8"),
        (b"PK\x03\x04", "is a workbook"),
    ],
)
def test_refused(sheet, content, message):
    with pytest.raises(SortigError, match=f"samples.tsv.*{message}"):
        read_sheet(sheet(content))


@pytest.mark.parametrize("column", ["study", "Group"])
def test_a_study_takes_the_rows_that_hold_its_name(sheet, column, caplog):
    rows = f"sample,files,{column}\na,a.fa,gut\nb,b1.fa,\nb,b2.fa,skin gut\nc,c.fa,skin\n"
    studies = {name: {"products": "distances"} for name in ("gut", "skin")}
    entries = load_config({"samples": sheet(rows), "studies": studies}).entries
    assert [[member.name for member in entries[name].members] for name in studies] == [["a", "b"], ["b", "c"]]
    assert not caplog.text


@pytest.mark.parametrize("label", ["Gut", "gut."])
def test_a_row_is_not_left_out_of_its_study_for_its_spelling(sheet, label):
    rows = f"sample,files,group\na,a.fa,gut\nb,b.fa,{label}\n"
    with pytest.raises(SortigError, match=f"study gut: the sheet's row for b says '{label}'"):
        load_config({"samples": sheet(rows), "studies": {"gut": {"products": ["distances"]}}})


@pytest.mark.parametrize("reads", ["fastq_1,fastq_2", "short_reads_1,short_reads_2"])
def test_nf_core_sheets_with_runs_and_single_end_rows(sheet, reads, caplog):
    rows = (
        f"sample,run,group,{reads}\na,1,0,a1_1.fq,a1_2.fq\na,2,0,a2_1.fq,a2_2.fq\na,3,0,a3.fq,\nb,1,1,b.fq,\n"
    )
    assert read_sheet(sheet(rows)) == {
        "a": {"r1": ["a1_1.fq", "a2_1.fq"], "r2": ["a1_2.fq", "a2_2.fq"], "files": ["a3.fq"]},
        "b": {"files": ["b.fq"]},
    }
    assert not caplog.text


def test_nf_core_s_other_columns_are_no_typing_errors(sheet):
    others = (
        "strandedness,long_reads,short_reads_platform,instrument_platform,fasta,patient,sex,status,replicate"
    )
    assert read_sheet(sheet(f"sample,fastq_1,{others}\na,a.fq,auto\n")) == {"a": {"files": ["a.fq"]}}


def studies_of(sheet, rows, *names, header="sample,group,short_reads_1,long_reads"):
    """Each study's members and warnings."""
    studies = {name: {"products": ["distances"]} for name in names}
    entries = load_config({"samples": sheet(f"{header}\n{rows}"), "studies": studies}).entries
    return {
        name: ([member.name for member in entry.members], " | ".join(entry.warnings))
        for name, entry in entries.items()
        if entry.members
    }


def test_a_group_may_be_a_number_or_its_sample_s_name(sheet):
    found = studies_of(sheet, "a,0,a.fq\nb,0,b.fq\nc,c,c.fq\n", 0, "c")
    assert found == {"0": (["a", "b"], ""), "group-c": (["c"], "")}


@pytest.mark.parametrize("cell", ["", "gutt", "not gut", "soil"])
def test_a_row_that_joins_no_study_is_named_with_the_nearest(sheet, cell):
    found = studies_of(sheet, f"a,gut,a.fq\nb,{cell},b.fq\n", "gut")
    members, warning = found["gut"]
    assert (
        members == ["a"] and warning.startswith("sample b is skipped") and "nearest study is 'gut'" in warning
    )


def test_a_row_with_long_reads_only_is_skipped_by_name(sheet):
    found = studies_of(sheet, "a,gut,a.fq,a_ont.fq\nb,gut,,b_ont.fq\n", "gut")
    assert found == {"gut": (["a"], "samples with long reads only are skipped: b")}


def test_lanes_that_name_different_groups_are_refused(sheet):
    with pytest.raises(SortigError, match="line 3, dataset a: group is 'skin' here but 'gut' above"):
        studies_of(sheet, "a,gut,1.fq\na,skin,2.fq\n", "gut", "skin")
