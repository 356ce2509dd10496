"""Plumbing that every layer may use: atomic writes, locks, hashing and formatting."""
