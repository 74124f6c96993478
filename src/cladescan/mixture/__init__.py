"""Single-SNP tests under genetic heterogeneity, and their LD loci."""
