"""The Indian buffet process: a prior over binary matrices with unboundedly many columns."""
