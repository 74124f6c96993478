"""Each person's chance of carrying 0, 1 or 2 copies of a mutation on any set of tips."""

import numpy as np

from cladescan.copying.placement import EXACT, FAST, Placement, Placer, batch_width
from cladescan.core.simd import LANES


def genotype_probabilities(placement: Placement, stop: int, carriers: np.ndarray) -> np.ndarray:
    """float32 (sets, people, 3) for the rows of `carriers`, bool (sets, tips), at one stop."""
    placement = placement.at_stops(np.array([stop]))
    num_tips, members = placement.num_tips, carriers.astype(np.float32)
    switches = placement.track.stop_switch[0]
    placer = Placer(placement, batch_width(placement))
    batches = []
    for person in range(0, placement.num_people, placer.width):
        [(_, loads)] = placer.blocks(person)
        dosage = members @ (loads[0] + np.float32(2 / num_tips))
        left, right = (_by_person(states) for states in (placer.lefts, placer.checkpoints[0]))
        if placement.model == EXACT:
            both = _both_exact(left, right, switches, members)
        else:
            both = _both_haploid(left, right, switches, members, placement.model == FAST)
        batches.append(np.stack((1 - dosage + both, dosage - 2 * both, both), axis=-1))
    result = np.concatenate(batches, axis=1)[:, : placement.num_people].clip(0, 1)
    return result / result.sum(axis=-1, keepdims=True)


def _by_person(states: np.ndarray) -> np.ndarray:
    """(entries of a state, people) from (tiles, entries × lanes)."""
    entries = states.reshape(len(states), -1, LANES).transpose(1, 0, 2)
    return entries.reshape(len(entries), -1)


def _both_haploid(
    left: np.ndarray, right: np.ndarray, switches: np.ndarray, members: np.ndarray, mixed: bool
) -> np.ndarray:
    """P(both chromosomes in the set): Σ w_u w_v (u ∘ v)(set) (u' ∘ v')(set), normalised."""
    num_tips, count = members.shape[1], 4 if mixed else 2
    u, v = (
        (1 - s) * state[: num_tips * count].reshape(num_tips, count, -1) + s / num_tips
        for state, s in zip((left, right), switches, strict=True)
    )
    both, total = np.zeros((len(members), left.shape[1])), np.zeros(left.shape[1])
    for i, j in [(i, j) for i in (0, 2) for j in range(4)] if mixed else [(0, 0)]:
        weight = left[i // 2 - 2].astype(float) * right[j // 2 - 2] if mixed else np.ones(1)
        first, second = u[:, i] * v[:, j], u[:, i ^ 1] * v[:, j ^ 1]
        both += weight * (members @ first) * (members @ second)
        total += weight * first.sum(axis=0) * second.sum(axis=0)
    return (both / total).astype(np.float32)


def _both_exact(
    left: np.ndarray, right: np.ndarray, switches: np.ndarray, members: np.ndarray
) -> np.ndarray:
    num_tips = members.shape[1]
    joint = np.ones((left.shape[1], num_tips, num_tips), np.float32)
    for state, s in zip((left, right), switches, strict=True):
        pairs = (state[: num_tips**2] / state[-1]).T.reshape(joint.shape)
        rows, jump = pairs.sum(axis=2), s / num_tips
        margins = rows[:, :, None] + rows[:, None, :]
        joint *= (1 - s) ** 2 * pairs + (1 - s) * jump * margins + jump**2
    joint /= joint.sum(axis=(1, 2), keepdims=True)
    return np.column_stack([((members @ person) * members).sum(axis=1) for person in joint])
