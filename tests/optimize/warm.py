"""Loads the compiled kernels, so that processes forked after importing it start quickly."""

from fastmegp import minimize

minimize(sum, [(0, 1)], 9)
