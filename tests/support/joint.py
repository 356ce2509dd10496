"""The joint-distribution test that every sampler, and every move on its own, must pass.

Draw parameters and data together from the model. The parameters are then an exact posterior draw given those data, and
a correct move leaves them one, so every statistic has the same distribution before the move and after it.
Each restart is independent and gives a pair (before, after):

    def simulate(rng):                  # a state: parameters and data, from the model, independent of the sampler
    def move(rng, state):               # changes the state in place, or returns a new one
    def statistics(state):              # {"log_likelihood": …, "n_features": …}; none may depend on label order
    assert_invariant(simulate, move, statistics)

Each statistic is mapped into [0, 1] through its quantiles in a separate pilot sample, once for location and once for
spread. A pair's difference then lies in [-1, 1] and has mean zero, so betting on it is a fair game: by Ville's
inequality the average wealth of all the bets ever reaches 1/level with probability at most `level`, however often we
look. As in Gandy and Scott (2020), more restarts are drawn only while the result is inconclusive.

Small, weakly informative data give the most power, since the state can then move far. So does a larger `steps`,
which lets a bias build up; `move` may also redraw the data given the parameters, to the same end.
"""

import numpy as np
from scipy.special import logsumexp

PILOT_SIZE = 100
STAKES = np.array([sign * 0.9 / 2**k for k in range(8) for sign in (1, -1)])
# The z-score above which the restarts are doubled, at each doubling. A real bias grows by √2 at each.
Z_THRESHOLDS = (2.5, 2.8, 3.1, 3.5, 4.0, 4.5)


class NotInvariant(AssertionError):
    """The move changes the joint distribution. Tests of deliberately wrong samplers expect this."""


def assert_invariant(simulate, move, statistics, *, restarts=1000, steps=1, level=1e-5, seed=0):
    """Fail if `steps` applications of `move` change the joint distribution, or never change any statistic.

    A correct move raises NotInvariant with probability at most `level`. It usually costs `restarts` restarts.
    """
    rng = np.random.default_rng(seed)
    pilot = [statistics(simulate(rng)) for _ in range(PILOT_SIZE)]
    names = list(pilot[0])
    assert any("likelihood" in name for name in names), "without a likelihood, a move that ignores the data would pass"
    reference = np.sort(_build_table(pilot, names), axis=0)
    differences, has_moved = np.empty((0, 2 * len(names))), False
    for doubling, z_threshold in enumerate(Z_THRESHOLDS):
        missing_count = restarts * 2**doubling - len(differences)
        pairs = [_run_restart(rng, simulate, move, statistics, steps) for _ in range(missing_count)]
        before, after = (_build_table(side, names) for side in zip(*pairs, strict=True))
        has_moved |= not np.allclose(before, after, rtol=1e-9, atol=0)
        differences = np.vstack([differences, _compute_scores(after, reference) - _compute_scores(before, reference)])
        z = differences.sum(axis=0) / np.sqrt(np.maximum((differences**2).sum(axis=0), 1e-300))
        if _compute_log_wealth(differences) >= -np.log(level):
            raise NotInvariant(_format_failure(names, z, len(differences)))
        if np.abs(z).max() < z_threshold:
            break
    assert has_moved, f"no statistic changed in {len(differences)} restarts, so the move was not tested"


def _run_restart(rng, simulate, move, statistics, steps):
    state = simulate(rng)
    before = {name: float(value) for name, value in statistics(state).items()}
    for _ in range(steps):
        result = move(rng, state)
        # Moves in place often return a count or a flag, which is not a state.
        state = result if type(result) is type(state) else state
    return before, statistics(state)


def _build_table(rows, names):
    table = np.array([[row[name] for name in names] for row in rows], dtype=float)
    nan_names = [name for name, column in zip(names, table.T, strict=True) if np.isnan(column).any()]
    assert not nan_names, f"these statistics were NaN: {nan_names}"
    return table


def _compute_scores(table, reference):
    """Return each value's mid-quantile in the pilot sample, and its squared distance from the median, in [0, 1]."""
    ranks = [
        np.searchsorted(sorted_values, values, "left") + np.searchsorted(sorted_values, values, "right")
        for sorted_values, values in zip(reference.T, table.T, strict=True)
    ]
    quantiles = np.transpose(ranks) / (2 * len(reference))
    return np.hstack([quantiles, (2 * quantiles - 1) ** 2])


def _compute_log_wealth(differences):
    wealths = np.array([np.log1p(stake * differences).sum(axis=0) for stake in STAKES])
    return logsumexp(wealths) - np.log(wealths.size)


def _format_failure(names, z, restarts):
    labels = [f"{aspect} of {name}" for aspect in ("level", "spread") for name in names]
    worst = ", ".join(f"{labels[k]} (z = {z[k]:+.1f})" for k in np.argsort(-np.abs(z))[:3])
    return f"the move changes the joint distribution, after {restarts} restarts: {worst}"
