"""The typed results that the public functions return."""
