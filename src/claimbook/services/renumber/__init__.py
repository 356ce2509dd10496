"""Resolve a git merge in which both sides gave one id to different entries."""
