"""Neighbour graphs and the Potts and CAR samplers."""
