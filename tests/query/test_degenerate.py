import re

import pytest
from Bio.Data.IUPACData import ambiguous_dna_values
from Bio.Seq import reverse_complement
from dna import random_bases, write_fasta
from oracles import command
from support import build

import sortig
from sortig import Engine
from sortig.index import degenerate
from sortig.sort.table import TableSettings

PRIMER_515F = "GTGYCAGCMGCCGCGGTAA"
SITES = ["GTGCCAGCAGCCGCGGTAA", reverse_complement("GTGTCAGCCGCCGCGGTAA"), "GTGACAGCAGCCGCGGTAA"]
RECORDS = {
    "one": "".join(random_bases(seed, 900) + site for seed, site in enumerate(SITES)),
    "two": "GTGNCAGCAGCCGCGGTAA" + random_bases(7, 500),
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    return build(folder, [write_fasta(folder / "a.fa", RECORDS)], TableSettings("index", 15), Engine("cpu"))


def matches(query):
    found = []
    for strand, text in ("+", query.upper()), ("-", reverse_complement(query.upper())):
        pattern = "".join(f"[{ambiguous_dna_values[code]}]" for code in text)
        for name, record in RECORDS.items():
            found += [(name, hit.start(), query, strand) for hit in re.finditer(f"(?={pattern})", record)]
    return sorted(found)


def test_every_code_matches_as_a_regular_expression_does(dataset, engine, monkeypatch):
    monkeypatch.setattr(degenerate, "PART_BASES", 3000)
    long = RECORDS["one"][100:130] + "NNNN" + RECORDS["one"][134:170]
    queries = [
        PRIMER_515F,
        "GAATT",
        "ganntc",
        long,
        "GGCCNNNNNGG",
        *(f"AC{code}GT" for code in "RYSWKMBDHVN"),
    ]
    hits = sortig.open_index(dataset).locate(queries, degenerate=True, backend=engine.backend)
    found = list(hits[["chrom", "start", "name", "strand"]].itertuples(index=False, name=None))
    assert found == [hit for query in queries for hit in matches(query)]
    assert (hits["end"] - hits["start"] == hits["name"].str.len()).all()


def test_the_warning_leads_to_the_flag_and_the_flag_to_the_sites(dataset, tmp_path, capfd, caplog):
    primers = write_fasta(tmp_path / "primers.fa", {"515F": PRIMER_515F})
    assert command("locate", dataset, primers) == 0
    assert "'515F' cannot match without --degenerate" in caplog.text and "nothing was found" in caplog.text
    assert sortig.open_index(dataset).locate([PRIMER_515F]).empty and "degenerate=True" in caplog.text
    caplog.clear()
    write_fasta(primers, {"515F": PRIMER_515F, "absent": "ACGTN" * 5, "gap": "AC-GT"})
    assert command("locate", "--degenerate", dataset, primers) == 0
    assert capfd.readouterr().out == "one\t900\t919\t515F\t0\t+\none\t1819\t1838\t515F\t0\t-\n"
    assert [message.partition(": ")[2] for message in caplog.messages if "query" in message] == [
        "query 'gap' cannot match: empty, or with a letter that is no IUPAC code",
        "query 'absent' had no hit",
    ]


@pytest.mark.parametrize("query", ["NNNN", "ACGT" + "N" * 11 + "ACGT", "AC" + "N" * 500])
def test_a_vague_query_is_refused(dataset, query):
    with pytest.raises(sortig.SortigError, match="query 'q' is too vague"):
        sortig.open_index(dataset).locate({"q": query}, degenerate=True)
