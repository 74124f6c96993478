"""Figures and HTML pages from result objects."""
