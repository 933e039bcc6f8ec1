"""Expression trees: their operators, flat layout, variation and stack machine."""
