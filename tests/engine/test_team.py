"""One job on several logical devices of one card, or of the CPU."""

import random

import pytest
from dna import random_bases

import sortig
from sortig.compute.team import Team
from sortig.errors import OutOfMemoryError, SortigError

GENOME = random_bases(1, 400_000)


def team_of(engine, size):
    return engine.but(gpu_numbers=[0] * size, gpu_memory=8_000_000, threads=size)


def contents(product, folder):
    product.save(folder)
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("make", [sortig.count_kmers, sortig.build_index])
def test_devices_share_the_blocks_and_change_no_byte(tmp_path, engine, make):
    dataset = sortig.read_dataset(sequences={"a": GENOME, "b": GENOME[:90_000] * 9})
    alone = contents(make(dataset, k=21, engine=engine), tmp_path / "alone")
    assert contents(make(dataset, k=21, engine=team_of(engine, 3)), tmp_path / "team") == alone
    assert any(stage.startswith(("gpu1/", "gpu2/")) and "sort" in stage for stage in engine.timings["stage"])


def test_devices_share_the_seeding_and_change_no_byte(engine):
    rng = random.Random(1)
    query = "".join(GENOME[at : at + 500] + random_bases(rng, 1000) for at in range(0, 100_000, 2500))
    genomes = [sortig.read_dataset(sequences={"x": own}) for own in (GENOME[:100_000], query)]
    alone = sortig.align_genomes(*genomes, ydrop=3000, engine=engine).table
    assert len(alone) >= 40
    assert sortig.align_genomes(*genomes, ydrop=3000, engine=team_of(engine, 2)).table.equals(alone)
    assert any(stage.startswith("gpu1/seed") for stage in engine.timings["stage"])


@pytest.mark.parametrize("failing", range(3))
def test_a_failure_stops_the_devices_that_wait_for_it(engine, failing):
    def work(error, team: Team):
        done = []
        for task in team.claims(3):
            if task == failing and team.size > 1:
                raise error
            with team.turn(task):
                done.append(task)
        return done

    with pytest.raises(SortigError, match="the cause"):
        team_of(engine, 3).run_as_team(lambda _, team: work(SortigError("the cause"), team), 0, 0)
    error = OutOfMemoryError("no room")
    assert team_of(engine, 3).run_as_team(lambda _, team: work(error, team), 0, 0) == [[0, 1, 2]]
