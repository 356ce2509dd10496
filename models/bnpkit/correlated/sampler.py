"""The correlated models' sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from bnpkit.correlated.initialization import estimate_failure_rate, group_by_motif, group_by_pattern
from bnpkit.correlated.moves.sweep import run_sweep, update_alphas
from bnpkit.correlated.simulation import Parameters, compute_expected_categories, sample_layer_batch
from bnpkit.correlated.state import PARAMETER_NAMES, CorrelatedState, Q, get_initial_values
from bnpkit.features.columns import require_feature_limit
from bnpkit.features.sampler import FeatureSampler
from bnpkit.ibp.initialization import InitialFeatures, fit_features, initialize_features
from bnpkit.inference.draws import order_by_usage
from bnpkit.inference.protocol import Draw


class CorrelatedSampler(FeatureSampler[CorrelatedState]):
    """Uncollapsed Gibbs sampling of both layers, without truncation.

    Args:
        parameters: Each parameter that the prior has, with None for those that are learned.
        is_exclusive: Whether each row is in exactly one category.
    """

    def __init__(
        self,
        likelihood: object,
        x: ArrayLike,
        *,
        parameters: Mapping[str, float | None],
        is_exclusive: bool,
        start: str | ArrayLike,
    ) -> None:
        super().__init__(likelihood, x, start=start)
        self.parameters, self.is_exclusive = parameters, is_exclusive
        self._fixed_values = [parameters.get(name, 0.0) for name in PARAMETER_NAMES]
        alpha_c, alpha_m, _, _ = get_initial_values(self._fixed_values)
        require_feature_limit(int(max(compute_expected_categories(is_exclusive, alpha_c, self.row_count), alpha_m)))

    def start(self, rng: Generator) -> CorrelatedState:
        if isinstance(self.start_option, str) and self.start_option == "prior":
            parameters = Parameters(self.is_exclusive, *get_initial_values(self._fixed_values))
            categories, links, z = (batch[0] for batch in sample_layer_batch(rng, parameters, self.row_count, 1))
            return self._create_state(fit_features(rng, self.data, z.T), categories.T, links)
        initial = initialize_features(rng, self.data, None, self.start_option)
        if self.is_exclusive:
            members, carried = group_by_pattern(initial.z)
            is_carried = carried.any(axis=0)
            carried = carried[:, is_carried]
            initial = initial._replace(z=(carried.T @ members).astype(np.uint8), weights=initial.weights[is_carried])
        else:
            members, carried = group_by_motif(initial.z, self._fixed_values[Q])
        state = self._create_state(initial, members, carried)
        if state.layer.is_learned[Q]:
            state.layer.parameters[Q] = estimate_failure_rate(members, carried, initial.z == 1)
        update_alphas(rng, state)
        return state

    def draw(self, rng: Generator, state: CorrelatedState) -> Draw:
        members, links, z, _ = state.get_arrays()
        feature_order = order_by_usage(z)[: np.count_nonzero(z.any(axis=1))]
        category_order = order_by_usage(members)[: np.count_nonzero(members.any(axis=1))]
        values = zip(PARAMETER_NAMES, state.layer.parameters.tolist(), strict=True)
        parts = {name: value for name, value in values if name in self.parameters}
        if self.is_exclusive:
            parts["labels"] = members[category_order].argmax(axis=0)
        return self._build_draw(
            state,
            state.compute_log_prior(),
            feature_order,
            categories=members[category_order].view(np.bool_).T,
            links=links[category_order][:, feature_order].astype(np.int8),
            n_categories=len(category_order),
            **parts,
        )

    def _run_sweeps(self, rng: Generator, state: CorrelatedState, sweep_count: int, progress: float) -> None:
        for _ in range(sweep_count):
            run_sweep(rng, state)

    def _create_state(self, initial: InitialFeatures, members: NDArray[Any], links: NDArray[Any]) -> CorrelatedState:
        cells, z, weights, noise = initial
        state = CorrelatedState(
            cells, members, links, z, weights, fixed_values=self._fixed_values, is_exclusive=self.is_exclusive
        )
        state.noise = noise
        return state
