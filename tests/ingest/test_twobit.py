import gzip
import random

import pytest
from Bio import SeqIO
from dna import write_fasta
from two_bit import two_bit

from sortig import Engine, read_dataset
from sortig.errors import SortigError
from sortig.io import twobit

CPU = Engine(backend="cpu", threads=2)


def masked_records(seed):
    rng = random.Random(seed)

    def stretch():
        return "".join(rng.choices(rng.choice(["ACGT", "acgt", "N", "n"]), k=rng.randint(1, 40)))

    return {f"chr{count}": "".join(stretch() for _ in range(count)) for count in (9, 0, 1, 30)}


def packed(path):
    dataset = read_dataset(path, engine=CPU)
    records = dataset.files[0].folder
    files = [*dataset.reference.path.glob("*.npy"), records / "names.txt", records / "starts.int64"]
    return {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize(("order", "version"), [("<", 0), (">", 0), ("<", 1)])
def test_2bit_packs_as_its_fasta_does(tmp_path, monkeypatch, order, version):
    monkeypatch.setattr(twobit, "PIECE_BASES", 16)
    records = masked_records(version + ord(order))
    (path := tmp_path / "genome").write_bytes(two_bit(records, order, version))
    assert packed(path) == packed(write_fasta(tmp_path / "genome.fa", records))


def test_biopython_reads_these_files_alike(tmp_path):
    (path := tmp_path / "genome.2bit").write_bytes(two_bit(records := masked_records(1)))
    with path.open("rb") as file:
        assert {one.id: str(one.seq) for one in SeqIO.parse(file, "twobit")} == records


def test_damaged_2bit_is_refused(tmp_path):
    whole, path = two_bit({"a": "ACGTNNacgt", "b": "ACGTA"}), tmp_path / "genome.2bit"
    damaged = {whole[:size]: "is truncated" for size in range(4, len(whole))}
    damaged[whole[:4] + b"\7" + whole[5:]] = "its version is 7"
    damaged[whole[:36] + b"\xff" + whole[37:]] = "runs past its record's end"
    damaged[gzip.compress(whole)] = "2bit, compressed"
    for data, cause in damaged.items():
        path.write_bytes(data)
        with pytest.raises(SortigError, match=f"genome.2bit: .*{cause}"):
            read_dataset(path, engine=CPU)
