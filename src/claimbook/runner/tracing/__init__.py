"""Observing, from the supervisor, what a tree of processes reads, writes and connects to."""
