"""Seeded simulations with numerical pass marks."""
