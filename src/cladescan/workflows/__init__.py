"""One job per command: read, compute, write."""
