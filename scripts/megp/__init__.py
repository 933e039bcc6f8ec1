"""The experiments of the MEGP paper (Zhang et al., EuroGP 2023)."""
