"""Benchmarks and experiments. Run each from the repository's root as ``python -m scripts.NAME``."""
