"""Read and write LaTeX and Markdown manuscripts, and the numbers in them."""
