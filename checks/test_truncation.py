"""An ordinary pytest test, which one marker makes a check."""

import pytest

from bnpkit import IBP


@pytest.mark.claim("THEORY-006")
def test_column_sizes_have_mean_alpha_over_m() -> None:
    """In 12 rows with α = 3, the mean number of columns with m ones is α/m, and these means sum to α·H₁₂."""
    prior, expected = IBP(3), [3 / size for size in range(1, 13)]
    assert list(prior.expected_column_counts(12)) == pytest.approx(expected)
    assert prior.expected_features(12) == pytest.approx(sum(expected))
