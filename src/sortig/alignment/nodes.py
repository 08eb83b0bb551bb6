"""The vertices from which gapped extension starts, and at which it hands over to another extension."""

from typing import NamedTuple

import numpy as np

from sortig.alignment.ungapped import Hsps
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, atomic_cas, helper, kernel
from sortig.sequence.packed import mix

WAYPOINT_SPACING = 1024
NO_NODE = -1
BAND_BITS = 10


class NodeTable(NamedTuple):
    """Each HSP's anchor, best first. Then waypoints along the long HSPs, so that those extend in parallel."""

    target: I64
    query: I64
    is_alone: U8
    """Whether no other HSP runs beside it. In a tandem repeat, the best path may yet be overtaken."""
    slots: I32
    """A hash table of those that are alone."""


@helper
def _first_slot(nodes: NodeTable, target: int, query: int) -> int:
    return mix(target + (query << 32)) & len(nodes.slots) - 1


@helper
def node_at(nodes: NodeTable, target: int, query: int) -> int:
    slot = _first_slot(nodes, target, query)
    while True:
        node = nodes.slots[slot]
        if node == NO_NODE or (nodes.target[node] == target and nodes.query[node] == query):
            return node
        slot = slot + 1 & len(nodes.slots) - 1


@kernel
def enter_node(node: int, nodes: NodeTable) -> None:
    """For each node: take a free slot. No two are the same vertex, since a diagonal's HSPs do not overlap."""
    slot = _first_slot(nodes, nodes.target[node], nodes.query[node])
    while nodes.is_alone[node] and atomic_cas(nodes.slots, slot, NO_NODE, node) != NO_NODE:
        slot = slot + 1 & len(nodes.slots) - 1


def _are_alone(hsps: Hsps, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Whether one HSP passes each vertex's row, in each of two staggered bands of diagonals."""
    alone, rows = np.ones(len(target), bool), int((hsps.target + hsps.length).max())
    for shift in 0, 1 << BAND_BITS - 1:
        starts = (hsps.target - hsps.query + shift >> BAND_BITS) * rows + hsps.target
        places = (target - query + shift >> BAND_BITS) * rows + target
        order = np.argsort(places)
        opened, closed = (
            np.sort(own).searchsorted(places[order], "right") for own in (starts, starts + hsps.length)
        )
        alone[order] &= opened - closed == 1
    return alone.view(np.uint8)


def place_nodes(hsps: Hsps) -> NodeTable:
    """On the host, with no hash table. Each lies strictly within its HSP."""
    before, after = (hsps.anchor - 1) // WAYPOINT_SPACING, (hsps.length - 1 - hsps.anchor) // WAYPOINT_SPACING
    counts = before + after
    owners = np.repeat(np.arange(len(counts)), counts)
    steps = np.arange(len(owners)) - (counts.cumsum() - after)[owners]
    offsets = hsps.anchor[owners] + WAYPOINT_SPACING * (steps + (steps >= 0))
    target, query = (np.r_[own + hsps.anchor, own[owners] + offsets] for own in (hsps.target, hsps.query))
    return NodeTable(target, query, _are_alone(hsps, target, query), np.empty(0, np.int32))


def upload_nodes(device: Device, on_host: NodeTable) -> NodeTable:
    slots = device.full(2 << len(on_host.target).bit_length(), NO_NODE, np.int32)
    nodes = NodeTable._make([*map(device.upload, on_host[:-1]), slots])
    device.run(enter_node, len(nodes.target), nodes)
    return nodes
