"""An intercept, and a scale and a noise for each column: the model of `columns="separate"`.

In standardised units, row n is intercept + z_n·A + noise_n, where noise_n ~ N(0, Σ/w_n) and w_n ~ Gamma(ν/2, rate ν/2),
so that the noise is multivariate Student's t. The intercept and each row of A are N(0, ρ²Σ).

Given Σ, the whitened data follow the model with one noise for all columns, and every feature sampler applies to them
unchanged. A sweep therefore runs the prior's own moves on the whitened data, and then the updates in `moves`.
"""
