"""The count below which a dataset's k-mers are sequencing errors, from its spectrum alone."""

from math import inf

from sortig.counts.spectrum import (
    ERROR_DEPTH,
    LEAST_COVERAGE,
    LEAST_SHARE_IN_PEAK,
    Spectrum,
    estimate_genome,
    median_depth,
)

MOST_SHALLOW_SHARE = 0.25
"""Of the k-mers past the valley. More below it that are too common for errors are those of rare genomes."""
LEAST_DOUBLE_SHARE = 0.05
"""Of the errors that chance would have occur twice. An assembly's k-mers fall short of it."""


def solid_count(histogram: dict[int, int], k: int) -> int:
    """The valley for deep reads. 1 for an assembly or a shallow metagenome, whose rare k-mers are real."""
    spectrum, genome = Spectrum(histogram), estimate_genome(histogram)
    valley = genome.valley if genome else spectrum.rise
    if not (solid := spectrum.kmers(valley, inf)):
        return 1
    depth = median_depth({seen: kmers for seen, kmers in histogram.items() if seen >= valley})
    # A solid k-mer has 3k wrong forms, among which its errors fall at random.
    singles, forms = histogram.get(1, 0), 3 * k * solid
    doubles_by_chance = singles * min(singles / forms, 1) / 2
    is_deep = (
        depth >= LEAST_COVERAGE and spectrum.sightings(valley) >= LEAST_SHARE_IN_PEAK * spectrum.sightings()
    )
    least_common = 3 + depth // ERROR_DEPTH
    too_common = spectrum.kmers(least_common, valley - 1) if least_common < valley else 0
    are_errors = (
        too_common <= MOST_SHALLOW_SHARE * solid
        and histogram.get(2, 0) >= LEAST_DOUBLE_SHARE * doubles_by_chance
        and spectrum.kmers(2, valley - 1) <= 3 * forms
    )
    return valley if is_deep and are_errors else 1
