"""The entry format: Markdown with YAML front matter. No other package parses or edits it."""
