"""Collectors find checks by reading source files, without running them."""
