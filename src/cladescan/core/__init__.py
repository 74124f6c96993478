"""Array holders, errors and numerical helpers that every layer shares."""
