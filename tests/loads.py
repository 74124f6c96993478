"""Every load at once, for tests to compare."""

import numpy as np

from cladescan.copying.placement import Placement, Placer, batch_width


def all_loads(placement: Placement) -> np.ndarray:
    """float32 (stops, tips, people)."""
    shape = len(placement.track.stop_gap), placement.num_tips, placement.num_people
    result = np.empty(shape, np.float32)
    placer = Placer(placement, batch_width(placement))
    for person in range(0, placement.num_people, placer.width):
        for first, loads in placer.blocks(person):
            part = result[first : first + len(loads), :, person : person + placer.width]
            part[:] = loads[:, :, : part.shape[2]]
    result += 2 / placement.num_tips
    return result
