"""Mathematical expressions as plain data: operators, parsing, analysis, algebra and notation. It needs only NumPy."""
