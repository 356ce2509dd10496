"""Priors over partitions, and mixtures built on them."""
