"""Dependency graphs: nodes in HTML, over edges in SVG."""
