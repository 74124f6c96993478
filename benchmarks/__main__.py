"""Time every workload beside its peer, and print the tables of docs/performance.md."""

from validation.checks import run_topics

TOPICS = "scan", "scaling", "kernels", "locus", "reading", "trees", "snps", "haplotypes"

if __name__ == "__main__":
    run_topics("benchmarks", TOPICS, __doc__)
