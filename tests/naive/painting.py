"""Painting by the textbook: dense transition matrices in float64."""

import numpy as np


def copying_posterior(minor, recipient, block_of, switch, stop, before, after, lacks, adds):
    """P(the recipient copies each haplotype) at a point just before block `stop`.

    `switch[b]` is the chance of a switch between blocks b - 1 and b.
    """
    donors = np.delete(np.arange(minor.shape[1]), recipient)
    mine, theirs = minor[:, [recipient]], minor[:, donors]
    by_site = np.where(mine > theirs, lacks, np.where(mine < theirs, adds, 1.0))

    def transition(chance):
        return (1 - chance) * np.eye(len(donors)) + chance / len(donors)

    forward, backward = np.ones((2, len(donors)))
    for block in range(stop):
        forward = forward @ transition(switch[block]) * by_site[block_of == block].prod(axis=0)
        forward /= forward.sum()
    for block in reversed(range(stop, block_of.max() + 1)):
        backward = (
            transition(switch[block + 1]) @ backward * by_site[block_of == block].prod(axis=0)
        )
        backward /= backward.sum()
    posterior = np.zeros(minor.shape[1])
    posterior[donors] = (forward @ transition(before)) * (transition(after) @ backward)
    return posterior / posterior.sum()
