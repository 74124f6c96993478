"""The candidate mutations of a locus: branches of its trees, imputed SNPs and study variants.

Which candidates there are never depends on the trait.
"""

from dataclasses import dataclass

import numpy as np

from cladescan.association.clades import Clades, tip_set_dosages
from cladescan.association.snp_evidence import centred_dosages
from cladescan.copying.placement import Placement
from cladescan.core.genotypes import Panel, Study, Variants
from cladescan.core.site_names import shown_name
from cladescan.core.stacking import stack_variants

KINDS = ("branch", "imputed", "study")
BRANCH, IMPUTED, STUDY = range(3)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Branches, then imputed SNPs, then study variants. Each counts its rarer side in the study."""

    dosages: np.ndarray  # float32 (candidates, people).
    tips: np.ndarray  # bool (candidates, tips). None carries a variant that the panel lacks.
    kind: np.ndarray
    pos: np.ndarray
    stop: np.ndarray  # Among the placement's; a study variant has none.
    prior: np.ndarray  # Half is shared by the branches, and half evenly by the variants.
    variants: Variants  # The last candidates.
    counts_ref: np.ndarray  # bool (candidates,): the rarer side of a variant is REF.

    def __len__(self) -> int:
        return len(self.pos)

    def variant_row(self, candidate: int) -> int:
        """Its row of `variants`; negative for a branch."""
        return candidate - (len(self) - len(self.variants))

    def label(self, candidate: int) -> str:
        """A variant's ID, or its position if it has none; for a branch, its tree's position."""
        row = self.variant_row(candidate)
        if row < 0:
            return f"branch@{self.variants.chrom}:{self.pos[candidate]}"
        return shown_name(self.variants, row)

    def allele(self, candidate: int) -> str | None:
        """The allele of a variant that is counted."""
        row = self.variant_row(candidate)
        alleles = self.variants.ref if self.counts_ref[candidate] else self.variants.alt
        return None if row < 0 else str(alleles[row])


def gather_candidates(
    placement: Placement,
    stops: np.ndarray,
    branches: tuple[Clades, np.ndarray],
    imputed: tuple[Panel, np.ndarray],
    study: tuple[Study, np.ndarray],
    threads: int = 1,
) -> Candidates:
    """Clades and panel variants come with their stops, and study variants with their tips."""
    (clades, clade_stop), (panel, panel_stop), (own, own_tips) = branches, imputed, study
    placed = np.concatenate((clade_stop, panel_stop))
    tips = np.vstack((clades.tips, panel.haplotypes > 0, own_tips))
    centred, means = centred_dosages(own)
    dosages = np.empty((len(tips), placement.num_people), np.float32)
    dosages[: len(placed)] = tip_set_dosages(placement, tips[: len(placed)], placed, threads)
    dosages[len(placed) :] = centred + means[:, None]
    turn = dosages.mean(axis=1) > 1
    dosages[turn] = 2 - dosages[turn]
    variants = stack_variants(own.variants.chrom, [panel.variants, own.variants])
    prior = np.concatenate((clades.prior, np.full(len(variants), 1 / max(len(variants), 1))))
    return Candidates(
        dosages=dosages,
        tips=tips ^ (turn & tips.any(axis=1))[:, None],
        kind=np.repeat(range(3), (len(clade_stop), len(panel_stop), len(means))),
        pos=np.concatenate((stops[clade_stop], variants.pos)),
        stop=np.concatenate((placed, np.full(len(means), -1))),
        prior=prior / prior.sum(),
        variants=variants,
        counts_ref=turn,
    )
