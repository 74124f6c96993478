"""Is this association one causal allele or several, and which haplotypes carry them?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Public names load on first use, so that `cladescan --help` imports no numerical library.
_HOMES = {
    "scan": "workflows.scan",
    "locus": "workflows.locus",
    "snps": "workflows.snps",
    "haplotypes": "workflows.haplotypes",
    "build_trees": "workflows.trees",
    "simulate": "workflows.simulate",
    "power": "workflows.power",
    "demo": "workflows.demo",
    "example": "workflows.example",
    "InputError": "core.errors",
    "GeneticMap": "core.genetic_map",
    "Panel": "core.genotypes",
    "Samples": "core.genotypes",
    "Study": "core.genotypes",
    "Variants": "core.genotypes",
    "Region": "core.region",
    "Trait": "core.traits",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cladescan' has no attribute {name!r}")
    return getattr(import_module(f"cladescan.{_HOMES[name]}"), name)
