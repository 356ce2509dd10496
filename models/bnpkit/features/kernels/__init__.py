"""The compiled functions of each feature likelihood. `bnpkit.features.cells` chooses among them."""
