"""A fitted model as plain arrays: prediction, the file format, formulas and exports."""
