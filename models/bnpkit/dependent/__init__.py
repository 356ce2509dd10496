"""The dependent Indian buffet process: features that come and go with a covariate."""
