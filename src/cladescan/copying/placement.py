"""Run a placement model over a window, a batch of people and a block of stops at a time.

One backward pass leaves a checkpoint at the end of each block. Each block's backward states are
then made again just before the forward pass needs them, so memory grows with √stops.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cladescan.copying import exact, fast, phased
from cladescan.copying.track import Track
from cladescan.core.genotypes import MISSING
from cladescan.core.kernel import kernel
from cladescan.core.simd import LANES, aligned_zeros, load, store

PHASED, FAST, EXACT = range(3)
_UNIFORM_STATES = (phased.uniform_state, fast.uniform_state, exact.uniform_state)
_CACHED_LOADS = 80_000  # Tips × people in a batch: one stop's loads then stay in the L2 cache.
_CHECKPOINT_BYTES = 300e6


@dataclass(frozen=True, eq=False)
class Placement:
    """Whom to place, where, and by which model."""

    track: Track
    genotypes: np.ndarray  # int8: (sites, people) calls, or (sites, people, 2) alleles if PHASED.
    model: int

    @property
    def num_tips(self) -> int:
        return int(self.track.alleles.shape[1])

    @property
    def num_people(self) -> int:
        return int(self.genotypes.shape[1])

    def at_stops(self, stops: np.ndarray) -> "Placement":
        """The same placement at only these of its stops."""
        track = self.track
        track = track._replace(stop_gap=track.stop_gap[stops], stop_switch=track.stop_switch[stops])
        return Placement(track, self.genotypes, self.model)

    def start_state(self, forward: bool) -> np.ndarray:
        """The state at one end of the window, for 16 people."""
        ahead = self.track.alleles[:1] if forward else self.track.alleles[-1:]
        lane = _UNIFORM_STATES[self.model](self.num_tips, ahead.sum() / self.num_tips)
        return np.repeat(lane.astype(np.float32), LANES)


@kernel(allocates=False)
def _sweep(
    model: int,
    track: Track,
    genotypes: np.ndarray,
    column: int,
    from_gap: int,
    to_gap: int,
    old: np.ndarray,
    new: np.ndarray,
    likelihoods: np.ndarray,
) -> None:
    """Carry the state of 16 people from one gap to another. `new` may be `old`."""
    forward = to_gap > from_gap
    _, copies, width = genotypes.shape
    if from_gap == to_gap and old.ctypes.data != new.ctypes.data:
        for at in range(0, len(old), LANES):
            store(new, at, load(old, at))
    for crossed in range(abs(to_gap - from_gap)):
        site = from_gap + crossed if forward else from_gap - 1 - crossed
        at = site * copies * width + column
        first = load(genotypes, at)
        if model == PHASED:
            chance = phased.step(track, site, forward, first, load(genotypes, at + width), old, new)
        elif model == FAST:
            chance = fast.step(track, site, forward, first, old, new)
        else:
            chance = exact.step(track, site, forward, first, old, new)
        if forward:
            store(likelihoods, site * width + column, chance)
        old = new


@kernel(allocates=False)
def _leave_checkpoints(
    model: int,
    track: Track,
    genotypes: np.ndarray,
    gaps: np.ndarray,
    start: np.ndarray,
    checkpoints: np.ndarray,
    likelihoods: np.ndarray,
) -> None:
    for tile in range(checkpoints.shape[1]):
        state, gap = start, len(genotypes)
        for block in range(len(gaps) - 1, -1, -1):
            new = checkpoints[block, tile]
            _sweep(model, track, genotypes, tile * LANES, gap, gaps[block], state, new, likelihoods)
            state, gap = new, gaps[block]


@kernel(allocates=False)
def _place_block(
    model: int,
    track: Track,
    genotypes: np.ndarray,
    first: int,
    checkpoints: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
    loads: np.ndarray,
    likelihoods: np.ndarray,
) -> None:
    gaps = track.stop_gap[first : first + len(loads)]
    for tile in range(len(lefts)):
        column, left = tile * LANES, lefts[tile]
        right, depth = checkpoints[tile], 0  # Stops in one gap share an entry of the stack.
        for index in range(len(gaps) - 1, 0, -1):
            gap, earlier = gaps[index], gaps[index - 1]
            if earlier != gap:
                new = rights[depth]
                _sweep(model, track, genotypes, column, gap, earlier, right, new, likelihoods)
                right, depth = new, depth + 1
        gap = track.stop_gap[first - 1] if first else 0
        for index in range(len(gaps)):
            if index and gaps[index] != gap:
                depth -= 1
                right = rights[depth - 1] if depth else checkpoints[tile]
            _sweep(model, track, genotypes, column, gap, gaps[index], left, left, likelihoods)
            gap = gaps[index]
            if model == PHASED:
                phased.combine(track, first + index, left, right, loads[index], column)
            elif model == FAST:
                fast.combine(track, first + index, left, right, loads[index], column)
            else:
                exact.combine(track, first + index, left, right, loads[index], column)


def batch_width(placement: Placement, loads_at_once: int = _CACHED_LOADS) -> int:
    """People in a batch: a multiple of 16 that fits the cache and the memory for checkpoints."""
    tile_bytes = placement.start_state(True).nbytes * (1 + len(placement.track.stop_gap) ** 0.5)
    tiles = min(
        max(4, loads_at_once // (placement.num_tips * LANES)),
        int(_CHECKPOINT_BYTES // tile_bytes),
        -(-placement.num_people // (4 * LANES)),  # Leave batches for several threads.
    )
    return LANES * max(1, tiles)


class Placer:
    """One thread's working memory for batches of `width` people."""

    def __init__(self, placement: Placement, width: int) -> None:
        self.placement, self.width = placement, width
        track, tiles = placement.track, width // LANES
        num_sites, num_stops = len(track.alleles), len(track.stop_gap)
        self.block = int(np.ceil(num_stops**0.5))
        block_ends = np.arange(self.block, num_stops + self.block, self.block).clip(max=num_stops)
        self._checkpoint_gaps = track.stop_gap[block_ends - 1]
        self._starts = placement.start_state(True), placement.start_state(False)
        size = len(self._starts[0])
        self._genotypes = aligned_zeros(num_sites, 2 if placement.model == PHASED else 1, width)
        self._rights = aligned_zeros(self.block - 1, size)
        self._loads = aligned_zeros(self.block, placement.num_tips, width)
        self.checkpoints = aligned_zeros(len(block_ends), tiles, size)
        self.lefts = aligned_zeros(tiles, size)
        self.likelihoods = aligned_zeros(num_sites, width)  # Of each site before the last stop.

    def blocks(self, first_person: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (first stop, loads less 2 / N) for the batch that starts at this person.

        The loads are float32 (stops, tips, width), and the next block overwrites them. Columns
        past the last person hold the loads of someone with no genotypes.
        """
        batch = np.atleast_3d(self.placement.genotypes[:, first_person : first_person + self.width])
        self._genotypes[:, :, : batch.shape[1]] = batch.transpose(0, 2, 1)
        self._genotypes[:, :, batch.shape[1] :] = MISSING
        track = self.placement.track
        common = self.placement.model, track, self._genotypes
        self.lefts[:] = self._starts[0]
        _leave_checkpoints(
            *common, self._checkpoint_gaps, self._starts[1], self.checkpoints, self.likelihoods
        )
        for index, checkpoints in enumerate(self.checkpoints):
            first = index * self.block
            loads = self._loads[: len(track.stop_gap) - first]
            _place_block(
                *common, first, checkpoints, self.lefts, self._rights, loads, self.likelihoods
            )
            yield first, loads
