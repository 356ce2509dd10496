"""The static site: its pages, graphs and search index, and the output directory."""
