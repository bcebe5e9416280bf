"""Machine models that generate recordings with known truth, and their export to files."""
