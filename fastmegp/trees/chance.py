"""Random numbers for kernels: SplitMix64 (Steele, Lea and Flood, 2014) on a one-element uint64 array."""

import numpy as np

from .._runtime.jit import kernel

_GAMMA, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel(inline=True)
def uniform(state: np.ndarray) -> float:
    """Return a number in [0, 1)."""
    bits = state[0] + _GAMMA
    state[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return np.int64(bits >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@kernel(inline=True)
def below(state: np.ndarray, limit: int) -> int:
    """Return an integer in [0, limit)."""
    return int(uniform(state) * limit)


@kernel(inner=True)
def start_stream(state: np.ndarray, seed: int, generation: int, index: int) -> None:
    """Give each offspring numbers of its own, so that the thread that breeds it does not matter."""
    state[0] = seed
    state[0] = int(uniform(state) * 2.0**53) ^ generation
    state[0] = int(uniform(state) * 2.0**53) ^ index
    state[0] = int(uniform(state) * 2.0**53)
