"""`locus` on 200 kb, verdict and figure included, beside the scan of the same grid."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.workloads import european, hapmap
from validation.checks import Check, main
from validation.il23r import LOCUS, PLANTED


def run(data: Path, quick: bool) -> list[Check]:
    checks = []
    with tempfile.TemporaryDirectory() as name:
        causal = [f"1:{pos}:{risk}" for pos, risk in PLANTED.items()]
        small = hapmap(data, Path(name), region="1:66000000-69500000", causal=causal)
        small.time("locus", "--region", LOCUS)  # Warms the cache.
        cases = [("120 haplotypes", small, LOCUS, {"high": 5})]
        if not quick:
            large = european(data, Path(name), causal=["20:2502600:1.6"])
            large = replace(large, panel=large.panel.with_name("eur502.vcf.gz"))
            cases.append(("1,004 haplotypes", large, "20:2400000-2600000", {}))
        for label, work, region, limit in cases:
            scan = work.time("scan", "--no-loci", "--spacing", 1000, "--region", region)
            locus = work.time("locus", "--region", region)
            beside = f"{locus}; scan {scan}"
            checks.append(
                Check(f"locus over scan, {label}", locus.wall / scan.wall, beside=beside, **limit)
            )
    return checks


if __name__ == "__main__":
    main(run)
