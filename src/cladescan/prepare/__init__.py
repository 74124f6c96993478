"""Match samples, harmonise alleles and apply quality control."""
