"""One grouping of the haplotypes to stand for the posterior's many."""

import numpy as np

SURE = 0.8  # Two groups stay apart only if one is the riskier in this share of the draws.


def co_clustering(labels: np.ndarray) -> np.ndarray:
    """The share of draws (rows) in which two haplotypes (columns) have one label."""
    together = np.zeros((labels.shape[1], labels.shape[1]))
    for label in range(labels.min(), labels.max() + 1):
        member = (labels == label).astype(np.float32)
        together += member.T @ member
    return together / len(labels)


def point_clusters(together: np.ndarray, effects: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Clusters numbered from 1 in order of effect, by average linkage on co-clustering.

    Groups join while they co-cluster more often than not. With several labels of nearly one
    effect, or haplotypes too rare to place, that leaves fragments; so groups go on joining,
    closest first, until every two of them differ in a consistent direction.
    """
    link, group = together.copy(), np.arange(len(together))
    np.fill_diagonal(link, -np.inf)
    mean, copies = effects.T.astype(float), counts.copy()
    apart = np.zeros(link.shape, bool)
    while True:
        open_links = np.where(apart, -np.inf, link)
        one, other = np.unravel_index(open_links.argmax(), link.shape)
        if open_links[one, other] == -np.inf:
            break
        gap = mean[one] - mean[other]
        if link[one, other] <= 0.5 and max(np.mean(gap > 1e-6), np.mean(gap < -1e-6)) >= SURE:
            apart[one, other] = apart[other, one] = True
            continue
        pair = [one, other]
        link[one] = link[:, one] = np.average(link[pair], axis=0, weights=copies[pair])
        mean[one] = np.average(mean[pair], axis=0, weights=copies[pair])
        copies[one] += copies[other]
        link[other] = link[:, other] = link[one, one] = -np.inf
        apart[one] = apart[:, one] = False
        group[group == other] = one
    heads, index = np.unique(group, return_inverse=True)
    return np.argsort(np.argsort(mean[heads].mean(axis=1)))[index] + 1


def cluster_effects(cluster: np.ndarray, effects: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(draws, clusters): the mean effect of each cluster's chromosomes."""
    copies = (cluster[:, None] == np.arange(1, cluster.max() + 1)) * counts[:, None]
    return effects @ (copies / copies.sum(axis=0))


def certainty(cluster: np.ndarray, effects: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The chance that each haplotype's effect is nearer its cluster's than any other cluster's."""
    means = cluster_effects(cluster, effects, counts)
    own = np.abs(effects - means[:, cluster - 1])
    nearest = np.ones(effects.shape, bool)
    for index, mean in enumerate(means.T, 1):
        nearest &= (cluster == index) | (own + 1e-6 < np.abs(effects - mean[:, None]))
    return nearest.mean(axis=0)
