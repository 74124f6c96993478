"""`cladescan scan`: Bayes factors along the genome."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from cladescan.association.null_model import make_design
from cladescan.core.genetic_map import GeneticMap
from cladescan.core.genotypes import Panel, Study
from cladescan.core.traits import Trait
from cladescan.io.fingerprint import Stamps
from cladescan.options.scan import ScanOptions
from cladescan.prepare.reference import FilePath
from cladescan.results.scan import ScanPlan, ScanResult, ShardResult
from cladescan.workflows.analysis import Inputs, keeping_sites, open_analysis
from cladescan.workflows.job import progress, running
from cladescan.workflows.scan_cluster import connected, run_on_cluster
from cladescan.workflows.scan_fingerprint import fingerprint, input_files
from cladescan.workflows.scan_gather import FILES, gather, publish
from cladescan.workflows.scan_memory import scan_tiles
from cladescan.workflows.scan_parts import HeldParts, Parts, SavedParts
from cladescan.workflows.scan_plan import plan
from cladescan.workflows.scan_regions import named_regions
from cladescan.workflows.scan_tasks import run_here

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)


@overload
def scan(study: FilePath | Study, *, dry_run: Literal[True], **options: Any) -> ScanPlan: ...
@overload
def scan(study: FilePath | Study, *, shard: str, **options: Any) -> ShardResult: ...
@overload
def scan(study: FilePath | Study, **options: Any) -> ScanResult: ...
def scan(
    study: FilePath | Study,
    *,
    panel: FilePath | Panel | None = None,
    map: FilePath | GeneticMap | None = None,
    traits: Sequence[Trait] | None = None,
    client: "Client | None" = None,
    **options: Any,
) -> ScanResult | ShardResult | ScanPlan:
    """Test for one and two mutations on the panel's genealogy, and every typed and imputed SNP.

    `options` are the fields of `ScanOptions`. Files are written only if `out` is given; then the
    same call resumes a scan that was cut short. With a Dask `client`, its workers do the windows.

    >>> import cladescan
    >>> data = cladescan.example()
    >>> result = cladescan.scan(
    ...     data.study, panel=data.panel, map=data.map, traits=[data.trait], loci=False
    ... )
    >>> len(result.regions), result.scan.columns
    (1, ['trait', 'chrom', 'pos', 'log10_bf1', 'log10_bf2'])
    """
    chosen, inputs = ScanOptions(**options), Inputs(study, panel, map, traits)
    out = None if chosen.out is None else Path(chosen.out)
    with ExitStack() as stack:
        job = stack.enter_context(running("scan", chosen, study=study, panel=panel, map=map))
        client = stack.enter_context(connected(client, inputs, chosen))
        if out is not None and (out.exists() or not chosen.dry_run):
            job.check_out(*FILES.values(), "regions.tsv", "checks.tsv")
        with keeping_sites(None if chosen.dry_run else out):
            analysis = open_analysis(inputs, chosen)
        wanted = named_regions(chosen.regions, analysis) if chosen.regions else None
        design = make_design(analysis.models)
        tiles = scan_tiles(analysis, design)

        stamps = Stamps(input_files(analysis))
        marks = fingerprint(analysis, inputs) if out or client else {}
        saved = None if out is None else SavedParts(tiles, out, marks, stamps)
        parts: Parts = saved or HeldParts(tiles)
        if saved:
            saved.note_others()
            if not chosen.dry_run:
                stack.enter_context(saved.in_use(as_shard=chosen.shard is not None))
        index, count = chosen.share
        own = tiles[index - 1 :: count]
        to_do = [tile for tile in own if not parts.has(tile)]
        if chosen.dry_run:
            return plan(analysis, design, tiles, to_do, out)
        if resumed := len(own) - len(to_do):
            log.info(f"{resumed:,} of {len(own):,} windows were finished by earlier runs.")

        with progress("Scanning", sum(tile.length for tile in to_do)) as advance:
            if client and to_do:
                run_on_cluster(client, inputs, chosen, marks, to_do, parts, advance)
            else:
                run_here(analysis, design, to_do, parts, advance)
        if saved and chosen.shard is not None:
            finished = sum(saved.has(tile) for tile in tiles)
            return ShardResult(f"{index}/{count}", len(own), finished, len(tiles), saved.folder)
        result = gather(analysis, parts, wanted, job, chosen, resumed)
        return result if out is None else publish(result, out, job, chosen.report)
