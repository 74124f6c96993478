"""Null models, Bayes factors, effects and the verdict on heterogeneity."""
