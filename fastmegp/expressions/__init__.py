"""Mathematical expressions as plain data: operators, parsing, analysis and notation. It needs only NumPy."""
