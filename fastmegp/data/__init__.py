"""From tables of data to arrays: columns, derived features, category effects, folds and samples."""
