"""The search index, which templates/assets/search-index.js reads."""
