"""Single-SNP tests under genetic heterogeneity (Xu and Pan 2016), and loci by LD."""
