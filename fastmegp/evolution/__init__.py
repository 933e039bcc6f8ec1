"""The search: leave-one-out ridge heads, the cosine map, the grid archive and the generation loop."""
