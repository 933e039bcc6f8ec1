"""Benchmarks of the Bayesian optimiser, and the CG-GPUCB paper's experiments."""
