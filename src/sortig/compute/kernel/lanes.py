"""Helpers that a whole group of lanes calls together."""

from sortig.compute.kernel.language import helper, int32, lane_count, lane_number, lanes_max


@helper
def first_lane(holds: bool) -> int:
    """The lowest lane for which it holds, or the number of lanes."""
    lanes = int32(lane_count())
    return lanes - lanes_max(lanes - int32(lane_number()) if holds else 0)


@helper
def from_lane(lane: int, value: int) -> int:
    """That lane's value, which is not negative."""
    return lanes_max(value if int32(lane_number()) == lane else 0)
