"""The use cases for manuscripts: list and update numbers, and export generated content."""
