"""Rerun the papers' evidence and ours, seeded, with pass marks."""

from validation.checks import run_topics

TOPICS = (
    "placement",
    "il23r",
    "calibration",
    "populations",
    "paper",
    "heterogeneity",
    "trees",
    "tree_methods",
    "inputs",
    "snps",
    "haplotypes",
)

if __name__ == "__main__":
    run_topics("validation", TOPICS, __doc__)
