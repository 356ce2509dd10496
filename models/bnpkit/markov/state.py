"""The state of one MCMC chain under each of the two Markov priors."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_expit, logit

from bnpkit.features.cell_state import CellState
from bnpkit.features.linalg import Bits
from bnpkit.features.state import FeatureState
from bnpkit.inference.draws import order_by_usage
from bnpkit.markov.closed_forms import compute_log_density, compute_sticky_log_density, count_transitions
from bnpkit.numerics import harmonic
from bnpkit.validation import Floats, Ints

# The means of the exponential priors of a learned α, γ and δ.
PRIOR_MEANS = (1.0, 10.0, 1.0)
RHO_PRIOR_SD = 3.0


class SequenceState(FeatureState):
    """Z (features × steps), its weights, and the parameters of its transitions."""

    def __init__(self, cells: CellState, z: Bits, weights: Floats) -> None:
        self.cells, self.z, self.weights = cells, z, weights
        np.matmul(z.T, weights, out=cells.mean)

    def get_features(self) -> tuple[Bits, Floats]:
        return self.z, self.weights

    @abstractmethod
    def compute_log_prior(self) -> float:
        """Return the log density of Z and of the prior's learned parameters."""

    @abstractmethod
    def get_parameters(self) -> dict[str, Any]:
        """Return the prior's parameters by name, for a `Draw`."""


class MarkovState(SequenceState):
    """The state under the Markov IBP, which has only the chains that are ever on.

    Args:
        fixed_values: α, γ and δ, with None for each that is learned.
    """

    def __init__(
        self, cells: CellState, z: Bits, weights: Floats, fixed_values: Sequence[float | None] = (None, None, None)
    ) -> None:
        super().__init__(cells, z, weights)
        pairs = list(zip(fixed_values, PRIOR_MEANS, strict=True))
        self.parameters = np.array([value or mean for value, mean in pairs])
        self.prior_rates = np.array([0.0 if value else 1 / mean for value, mean in pairs])
        self.harmonic_number = harmonic(z.shape[1])

    def compute_log_prior(self) -> float:
        log_density = compute_log_density(count_transitions(self.z), *self.parameters)
        return float(log_density - self.parameters[0] * self.harmonic_number - self.prior_rates @ self.parameters)

    def get_parameters(self) -> dict[str, Any]:
        return dict(zip(("alpha", "gamma", "delta"), self.parameters.tolist(), strict=True))


class StickyState(SequenceState):
    """The state under the sticky logistic prior. A learned π is uniform a priori, and a learned ρ is N(0, 3²)."""

    def __init__(
        self,
        cells: CellState,
        z: Bits,
        weights: Floats,
        *,
        pi: float | Sequence[float] | None,
        rho: float | None,
        feature_count: int,
    ) -> None:
        self.is_pi_learned, self.is_rho_learned, self.rho = pi is None, rho is None, rho or 0.0
        self.logits: Floats = logit(np.broadcast_to(0.5 if pi is None else pi, feature_count))
        # The most used initial features are assigned to the chains of highest π.
        sources = order_by_usage(z)[:feature_count]
        targets = np.argsort(-self.logits, kind="stable")[: len(sources)]
        padded_z = np.zeros((feature_count, z.shape[1]), dtype=np.uint8)
        padded_weights = np.zeros((feature_count, weights.shape[1]))
        padded_z[targets], padded_weights[targets] = z[sources], weights[sources]
        super().__init__(cells, padded_z, padded_weights)

    def compute_log_prior(self) -> float:
        log_density = self.compute_chain_log_density(count_transitions(self.z), self.logits, self.rho).sum()
        return float(log_density - self.is_rho_learned * 0.5 * (self.rho / RHO_PRIOR_SD) ** 2)

    def get_parameters(self) -> dict[str, Any]:
        return {"pi": np.exp(log_expit(self.logits)), "rho": self.rho}

    def compute_chain_log_density(self, counts: Ints, logits: Floats, rho: float) -> Floats:
        """Return each chain's log density, including the prior of its logit if π is learned."""
        log_density = compute_sticky_log_density(counts, logits, rho)
        return np.asarray(log_density + self.is_pi_learned * (log_expit(logits) + log_expit(-logits)))
