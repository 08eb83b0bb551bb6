"""Host removal, and the reads that stay."""

import random

import pytest
from dna import random_bases, reverse_complement, write_fasta
from genomes import read_pairs, with_errors
from reads import Read, named, read_fastq, write_fastq, write_mates

from sortig import Engine, SortigError, clean_reads, count_kmers, read_dataset

ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
SIMPLE = ["A" * 150, "AT" * 75, "CAG" * 50, "TTAGGG" * 25]
HOST = random_bases(1, 30_000) + "N" * 50 + random_bases(2, 500).lower() + "".join(SIMPLE)
PHAGE, MICROBE = random_bases(3, 3000), random_bases(4, 20_000)


@pytest.fixture
def hosts(tmp_path):
    return [write_fasta(tmp_path / "host.fa", [HOST]), write_fasta(tmp_path / "phage.fa", [PHAGE])]


def mixed():
    """All pairs, and those that are no host's."""
    rng = random.Random(0)
    individual = with_errors(rng, HOST[:30_000] + HOST[30_050:30_550].upper(), 0.01)
    theirs = read_pairs(individual, 8, length=150) + read_pairs(PHAGE, 8, length=150)
    theirs += [(MICROBE[:150], HOST[:150]), (reverse_complement(HOST[30_100:30_250]), MICROBE[:150])]
    ours = read_pairs(MICROBE, 8, length=150) + [(own, own) for own in SIMPLE]
    ours += [("", "ACGT"), (MICROBE[:70] + "NN" + MICROBE[72:150].lower(), MICROBE[:50] + SIMPLE[1][:60])]
    pairs = named(theirs, "host") + named(ours)
    rng.shuffle(pairs)
    return pairs, [pair for pair in pairs if pair[0].title.startswith("r")]


def cleaned(folder, dataset, engine, **options):
    clean_reads(dataset, engine=engine, **options).save(folder)
    return {path.name.partition(".")[0]: read_fastq(path) for path in (folder / "reads").iterdir()}


@pytest.mark.parametrize("layout", ["two files", "interleaved"])
def test_the_hosts_pairs_leave_and_the_others_stay_as_they_were(tmp_path, engine, hosts, layout):
    pairs, staying = mixed()
    files = write_mates(tmp_path, pairs)
    if layout == "interleaved":
        files = {"interleaved": write_fastq(tmp_path / "both.fq", [own for pair in pairs for own in pair])}
    dataset = read_dataset(**files, host=hosts, engine=engine)
    assert dataset.summary["reads_removed"] == round(1 - len(staying) / len(pairs), 4)
    found = cleaned(tmp_path, dataset, engine, trim=False)
    assert list(zip(found.pop("R1"), found.pop("R2"), strict=True)) == staying and not found


def test_a_tandem_repeat_is_the_hosts_in_both_mates_and_a_stretch_of_a_and_t_never(tmp_path, engine):
    repeat, weak = "TATACGTACACATATATGTG" * 20, "".join(random.Random(2).choices("AT", k=60))
    host = write_fasta(tmp_path / "host.fa", [HOST + repeat + weak])
    ours = named([(repeat[:150], MICROBE[:150]), (MICROBE[:90] + weak, weak + MICROBE[200:290])])
    files = write_mates(tmp_path, named([(repeat[:150], reverse_complement(repeat[157:307]))], "host") + ours)
    found = cleaned(tmp_path, read_dataset(**files, host=host, engine=engine), engine, trim=False)
    assert list(zip(found["R1"], found["R2"], strict=True)) == ours


def test_a_pair_that_is_all_one_microsatellite_stays(tmp_path, engine):
    simple = [(unit * 250)[:250] for unit in ("A", "CA", "CAG", "GATA", "TTAGGG", "ACTGAG", "CATGTC")]
    host = write_fasta(tmp_path / "host.fa", [HOST + "".join(simple)])
    ours = named([(own[:size], reverse_complement(own)[:size]) for own in simple for size in (100, 250)])
    dataset = read_dataset(**write_mates(tmp_path, ours), host=host, engine=engine)
    found = cleaned(tmp_path, dataset, engine, trim=False)
    assert list(zip(found["R1"], found["R2"], strict=True)) == ours


def test_products_are_those_of_the_reads_that_stay(tmp_path, engine, hosts):
    pairs, staying = mixed()
    for name, own, host in ("all", pairs, hosts), ("staying", staying, None):
        dataset = read_dataset(**write_mates(tmp_path, own), host=host, engine=engine)
        count_kmers(dataset, k=21, engine=engine).save(tmp_path / name)
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / n).glob("counts/*")} for n in ("all", "staying"))
    assert one == two and one


def test_bytes_depend_on_no_backend_or_budget(tmp_path, engine, hosts, bounded_cpu):
    files, made = write_mates(tmp_path, mixed()[0] * 4), []
    for own in Engine("cpu", threads=1), engine.but(gpu_memory=3_000_000):
        product = clean_reads(read_dataset(**files, host=hosts, engine=own), engine=own)
        made.append({name: path.read_bytes() for name, path in product.files.items()})
    assert made[0] == made[1]


def test_adapters_are_cut_with_their_qualities(tmp_path, engine):
    rng, pairs, inserts = random.Random(1), [], []
    for _ in range(2000):
        start, size = rng.randrange(19_000), rng.choice([60, 85, 300])
        strands = (insert := MICROBE[start : start + size]), reverse_complement(insert)
        pairs.append([(own + tail + "G" * 50)[:100] for own, tail in zip(strands, ADAPTERS, strict=True)])
        inserts.append(size)
    pairs = named(pairs)
    found = cleaned(tmp_path, read_dataset(**write_mates(tmp_path, pairs), engine=engine), engine)
    expected = [
        tuple(Read(own.title, own.bases[:size], own.qualities[:size]) for own in pair)
        for pair, size in zip(pairs, inserts, strict=True)
    ]
    same = [one == two for one, two in zip(zip(found["R1"], found["R2"], strict=True), expected, strict=True)]
    assert sum(same) >= 0.99 * len(pairs)


def test_single_reads_without_qualities(tmp_path, engine, hosts):
    path = write_fasta(tmp_path / "single.fa", {"a b": MICROBE[:90], "c": HOST[:90], "d": HOST[:9000]})
    found = cleaned(tmp_path, read_dataset(path, host=hosts[0], engine=engine), engine)
    assert found == {"single": [Read("a b", MICROBE[:90], "I" * 90)]}


def test_a_sample_that_is_all_host_is_a_blank(tmp_path, engine, hosts):
    files = write_mates(tmp_path, named(read_pairs(PHAGE, 5)))
    dataset = read_dataset(**files, host=hosts, engine=engine)
    assert (dataset.count, dataset.summary["reads_removed"]) == (0, 1)
    assert cleaned(tmp_path, dataset, engine) == {"R1": [], "R2": []}


def test_a_read_set_is_no_host(tmp_path):
    files = write_mates(tmp_path, named(read_pairs(PHAGE, 5)))
    with pytest.raises(SortigError, match=r"s_R2.fq: holds reads, but a host must be a genome"):
        read_dataset(files["r1"], host=files["r2"])
