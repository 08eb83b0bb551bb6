"""Ranks the nodes of unbranched chains by pointer jumping.

A node's rank is one word: a flag that says it is final, the node it points to, and the k-mers that follow
it up to and including that node. Each such word is valid by itself, so items update in place, in any order.

    chain      a --> b --> c --> d        each node one k-mer; * is final
    start      b,1   c,1   d,1   d,0*
    one jump   c,2   d,2   d,1*  d,0*
    two jumps  d,3*  d,2*  d,1*  d,0*
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, atomic_min, helper, kernel
from sortig.compute.kernel.structs import Struct
from sortig.sequence.cursors import hash_of
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import REVERSE, number_of, strand_of, twin_of
from sortig.sequence.views import Sequences, cursor_of, length_of

FINAL = -(1 << 63)
LOW_HALF = 0xFFFFFFFF
NODE = 0x7FFFFFFF
LARGEST = (1 << 63) - 1
JUMPS_PER_LAUNCH = 4


class JumpStatus(Struct):
    pending: int
    """Whether a rank is still not final after a launch."""
    finished: int
    """Whether the launch made one final."""


class Chains(NamedTuple):
    nodes: Sequences
    k: int
    following: I32
    """The oriented node that each one is joined to, or NONE."""
    ranks: I64


@helper
def target_of(rank: int) -> int:
    return (rank >> 32) & NODE


@kernel
def start_ranks(x: int, chains: Chains) -> None:
    """For each oriented node: point its rank at the next node, unless the rank is already final."""
    y = chains.following[x]
    if y == NONE:
        chains.ranks[x] = FINAL | x << 32
    elif chains.ranks[x] >= 0:
        chains.ranks[x] = y << 32 | (length_of(chains.nodes, y) - chains.k + 1)


@kernel
def jump(item: int, ranks: I64, status: JumpStatus) -> None:
    """For each oriented node: move its rank ahead by up to JUMPS_PER_LAUNCH jumps."""
    # Neighbours in a chain are often neighbours in memory; a CPU thread then finds its target just done.
    x = item if strand_of(item) == REVERSE else len(ranks) - 2 - item
    rank = ranks[x]
    if rank < 0:
        return
    for _ in range(JUMPS_PER_LAUNCH):
        ahead = ranks[target_of(rank)]
        rank = (ahead & ~LOW_HALF) | ((rank + ahead) & LOW_HALF)
        if rank < 0:
            break
    ranks[x] = rank
    # Reading first keeps the threads from all writing to one cache line.
    if rank < 0 and not status.finished:
        status.finished = 1
    elif rank >= 0 and not status.pending:
        status.pending = 1


@kernel
def flag_cycles(x: int, chains: Chains, flags: U8) -> None:
    """For each oriented node: flag it if it is on a cycle, and start the search for the least node there."""
    flags[x] = chains.ranks[x] >= 0
    if flags[x]:
        chains.ranks[x] = chains.following[x] << 32 | number_of(x)


@kernel
def spread_least_node(item: int, members: I64, ranks: I64) -> None:
    """For each node on a cycle: jump once, and keep the least node that was passed."""
    rank = ranks[members[item]]
    ahead = ranks[target_of(rank)]
    ranks[members[item]] = (ahead & ~LOW_HALF) | min(rank & LOW_HALF, ahead & LOW_HALF)


@helper
def first_kmer_hash(nodes: Sequences, x: int, k: int) -> int:
    return hash_of(nodes.text, cursor_of(nodes, x), k)


@kernel
def find_least_hash(item: int, members: I64, chains: Chains, least: I64) -> None:
    """For each node on a cycle: lower the cycle's least hash to its own."""
    x = members[item]
    atomic_min(least, chains.ranks[x] & LOW_HALF, first_kmer_hash(chains.nodes, x, chains.k))


@kernel
def find_first_node(item: int, members: I64, chains: Chains, least: I64, first: I64) -> None:
    """For each node on a cycle with the least hash: lower the first such. Bridged contigs share k-mers."""
    x = members[item]
    cycle = chains.ranks[x] & LOW_HALF
    if least[cycle] == first_kmer_hash(chains.nodes, x, chains.k):
        atomic_min(first, cycle, x)


@kernel
def cut_before_first_node(item: int, members: I64, chains: Chains, first: I64) -> None:
    """For each node on a cycle: cut the link into it if it is the first with the least hash."""
    x = members[item]
    if first[chains.ranks[x] & LOW_HALF] == x:
        chains.following[twin_of(chains.following[twin_of(x)])] = NONE
        chains.following[twin_of(x)] = NONE


def rank_chains(device: Device, nodes: Sequences, k: int, following: I32) -> I64:
    """For each oriented node, the last node of its chain and the k-mers after it. Cycles are cut open."""
    chains = Chains(nodes, k, following, device.zeros(len(following), np.int64))
    while not _rank_open_chains(device, chains):
        _cut_cycles(device, chains)
    return chains.ranks


def _rank_open_chains(device: Device, chains: Chains) -> bool:
    """Whether every node was ranked. A launch that finishes none leaves only cycles."""
    device.run(start_ranks, len(chains.ranks), chains)
    status = JumpStatus(pending=1, finished=1)
    while status.pending and status.finished:
        words = device.zeros(len(JumpStatus.FIELDS), np.int64)
        device.run(jump, len(chains.ranks), chains.ranks, words)
        status = JumpStatus.from_words(device.download(words))
    return not status.pending


def _cut_cycles(device: Device, chains: Chains) -> None:
    """Cut each cycle at the k-mer that hashes lowest, so that the numbering of its nodes does not matter."""
    members = device.flagged(flag_cycles, len(chains.ranks), chains)
    for _ in range(len(members).bit_length()):
        device.run(spread_least_node, len(members), members, chains.ranks)
    least, first = (device.full(len(chains.nodes.length), LARGEST, np.int64) for _ in range(2))
    device.run(find_least_hash, len(members), members, chains, least)
    device.run(find_first_node, len(members), members, chains, least, first)
    device.run(cut_before_first_node, len(members), members, chains, first)
