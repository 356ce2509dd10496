"""Moves on the Gaussians whose signs are a feature's column.

Given the processes, each Gaussian can move only by the white noise. If that is small, the Gaussians change slowly and
so do the length scales, which they determine. `propose_trajectories` integrates one process out instead, and moves the
Gaussians as a truncated multivariate normal by exact Hamiltonian Monte Carlo (Pakman and Paninski 2014).
"""

import math

import numpy as np
from numpy.random import Generator

from bnpkit.dependent.simulation import add_sampled_path
from bnpkit.dependent.state import OWN, SHARED, WHITE, LatentProcesses, compute_margin
from bnpkit.features.distributions import sample_normal_excess
from bnpkit.features.linalg import Bits, add_scaled, assign_scaled
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats

# The duration of a trajectory is chosen for about this many reflections. It is rejected at ten times as many.
TARGET_REFLECTIONS = 150
# The rows of the scratch array. A Gaussian is its centre plus its position, which oscillates about zero.
SIGN, CENTER, POSITION, VELOCITY, HIT_TIME = 0, 1, 2, 3, 4


@jit_no_alloc_fastmath
def sample_gaussians(rng: Generator, latent: LatentProcesses, k: int, column: Bits, values: Floats) -> None:
    """Sample each entry's Gaussian, truncated to be positive where `column` is 1 and negative elsewhere."""
    shared, own = latent.paths[SHARED, k], latent.paths[OWN, k]
    for r in range(len(column)):
        sign = 2.0 * column[r] - 1.0
        lower_bound = -sign * compute_margin(latent.levels[k], shared[r], own[r], latent.mix)
        values[r] = sign * latent.mix[WHITE] * sample_normal_excess(rng, lower_bound)


@jit_fastmath
def propose_trajectories(
    rng: Generator, latent: LatentProcesses, process: int, k: int, basis: Floats, column: Bits, values: Floats
) -> None:
    """Move `values` with `process` integrated out, item by item. The caller must then resample that process."""
    mix, starts, scratch = latent.mix, latent.starts, np.empty((5, len(values)))
    other_path, white_variance = latent.paths[1 - process, k], mix[WHITE] * mix[WHITE]
    for r in range(len(values)):
        scratch[SIGN, r] = 2.0 * column[r] - 1.0
        scratch[CENTER, r] = (latent.levels[k] + mix[1 - process] * other_path[r]) / mix[process]
        scratch[POSITION, r] = values[r] / mix[process] - scratch[CENTER, r]
        scratch[VELOCITY, r] = mix[WHITE] / mix[process] * rng.standard_normal()
    for item in range(1 if process == SHARED else len(starts) - 1):
        start, stop = starts[item], starts[-1 if process == SHARED else item + 1]
        add_sampled_path(rng, basis, start, stop, scratch[VELOCITY])
        run_count = 1
        for r in range(start + 1, stop):
            run_count += column[r] != column[r - 1]
        # Each switch of the column confines the Gaussians there to a range about as wide as the white noise.
        duration = min(0.5 * math.pi, TARGET_REFLECTIONS * mix[WHITE] / run_count) * (0.5 + 0.5 * rng.random())
        if _follow_trajectory(scratch, basis, white_variance / (mix[process] * mix[process]), start, stop, duration):
            assign_scaled(values[start:stop], mix[process], scratch[POSITION, start:stop])
            add_scaled(values[start:stop], mix[process], scratch[CENTER, start:stop])


@jit_no_alloc_fastmath
def _follow_trajectory(
    scratch: Floats, basis: Floats, white_variance: float, start: int, stop: int, duration: float
) -> bool:
    """Advance rows `start` to `stop` − 1 by `duration`. Return False if that needs too many reflections."""
    position, velocity = scratch[POSITION, start:stop], scratch[VELOCITY, start:stop]
    for _ in range(10 * TARGET_REFLECTIONS):
        index, hit_time = _find_first_hit(scratch, start, stop)
        step = min(hit_time, duration)
        cos, sin = math.cos(step), math.sin(step)
        for r in range(len(position)):
            position[r], velocity[r] = cos * position[r] + sin * velocity[r], cos * velocity[r] - sin * position[r]
        if hit_time >= duration:
            return True
        duration -= step
        # Reflect the velocity along this row's column of the covariance, basisᵀ·basis + white_variance·I.
        variance = white_variance
        for j in range(len(basis)):
            variance += basis[j, start + index] * basis[j, start + index]
        factor = -2.0 * velocity[index] / variance
        velocity[index] += factor * white_variance
        for j in range(len(basis)):
            add_scaled(velocity, factor * basis[j, start + index], basis[j, start:stop])
    return False


@jit_no_alloc_fastmath
def _find_first_hit(scratch: Floats, start: int, stop: int) -> tuple[int, float]:
    """Return the index from `start` of the first Gaussian to reach zero, and the time t at which it does.

    In τ = tan(t/2), centre + position·cos t + velocity·sin t = 0 is the quadratic a·τ² + 2b·τ + c = 0.
    """
    sign, center, times = scratch[SIGN, start:stop], scratch[CENTER, start:stop], scratch[HIT_TIME, start:stop]
    position, velocity = scratch[POSITION, start:stop], scratch[VELOCITY, start:stop]
    for r in range(len(times)):
        a, b = sign[r] * (center[r] - position[r]), sign[r] * velocity[r]
        c = abs(center[r] + position[r])
        discriminant = b * b - a * c
        total = abs(b) + math.sqrt(abs(discriminant))
        # Each form of the root is the one without cancellation.
        root = (c if b < 0.0 else total) / (total if b < 0.0 else -a)
        times[r] = root if (discriminant > 0.0) & (root >= 0.0) else np.inf
    index, minimum = 0, np.inf
    for r in range(len(times)):
        if times[r] < minimum:
            index, minimum = r, times[r]
    return index, 2.0 * math.atan(minimum)
