"""The search for formulas. It takes plain data, and knows nothing of the ensemble or of data frames."""
