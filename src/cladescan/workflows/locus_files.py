"""The files of one locus."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from cladescan.copying.genotype_probabilities import genotype_probabilities
from cladescan.core.traits import Trait
from cladescan.genealogy.newick import newick
from cladescan.io.output import write_json, write_table
from cladescan.io.write_probabilities import write_bgen, write_gen, write_sample
from cladescan.results.locus import LocusResult
from cladescan.workflows.locus_window import Locus

_CELLS_AT_ONCE = 20_000_000


def write_locus(result: LocusResult, folder: Path, report: bool) -> None:
    """Write the verdict, the tables and the tree; and the figure and page if asked."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(result.as_dict(), folder / "locus.json")
    write_table(result.carriers, folder / "carriers.tsv")
    write_table(result.scan, folder / "scan.tsv")
    write_table(result.snps, folder / "snp_bfs.tsv")
    tree = newick(result.tree.children[0], result.panel.samples.haplotype_names)
    (folder / "focal.nwk").write_text(tree + "\n", encoding="utf-8")
    if report:
        import_module("cladescan.report.locus").write_locus_report(result, folder)


def export_branches(
    result: LocusResult, locus: Locus, trait: Trait, folder: Path, form: str
) -> None:
    """Write each branch of the focal tree as a variant whose second allele is the mutation."""
    clades, samples = result.tree.clades(0), locus.window.typed.samples
    stop = int(np.searchsorted(locus.stops, result.focal_pos))
    names = [f"branch{branch}" for branch in range(len(clades))]

    def variants() -> Iterator[tuple[str, np.ndarray]]:
        step = max(1, _CELLS_AT_ONCE // len(samples))
        for first in range(0, len(clades), step):
            block = genotype_probabilities(locus.placement, stop, clades[first : first + step])
            yield from zip(names[first:], block, strict=False)

    if form == "bgen":
        write_bgen(
            folder / "branches.bgen", result.region.chrom, result.focal_pos, samples, variants()
        )
    else:
        write_gen(folder / "branches.gen.gz", result.region.chrom, result.focal_pos, variants())
    write_sample(folder / "branches.sample", samples, trait)
    haplotypes = np.array(result.panel.samples.haplotype_names)
    carriers = [",".join(haplotypes[clade]) for clade in clades]
    table = pl.DataFrame({"id": names, "prior": result.tree.prior[0], "panel_carriers": carriers})
    write_table(table, folder / "branches.tsv")
