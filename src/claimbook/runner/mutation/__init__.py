"""Mutation testing for `audit`: change a check's code, data or seeds in memory, and rerun it in isolation."""
