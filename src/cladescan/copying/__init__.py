"""The Li-Stephens copying model: from study genotypes to loads on the panel's tips."""
