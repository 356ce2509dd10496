"""`fit`, on a model whose posterior is known."""

import _thread
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import bnpkit
from bnpkit import validation
from bnpkit.inference.chains import Schedule
from bnpkit.inference.diagnostics import ConvergenceWarning
from toy_model import NormalMean

# The posterior of the mean is N(1.5, 1/4).
X = np.array([[1, np.nan], [2, 3]])
fit = partial(bnpkit.fit, NormalMean(), None, X, rng=0)


def test_the_same_seed_gives_the_same_draws_on_any_number_of_threads():
    one, two, many = (fit(threads=n, sweeps=60, diagnose=False).trace("mu") for n in (1, 2, 9))
    assert np.array_equal(one, two) and np.array_equal(one, many)
    assert len(np.unique(one[:, -1])) == 4


def test_thinning_keeps_every_nth_state_of_the_same_path():
    unthinned, thinned = (fit(sweeps=33, warmup=10, thin=thin, diagnose=False) for thin in (1, 5))
    assert [draw.position[0] for draw in thinned.chains[0]] == [15, 20, 25, 30]
    assert np.array_equal(thinned.trace("mu"), unthinned.trace("mu")[:, 4::5])


@pytest.mark.parametrize(("warmup", "message"), [(10, "draws so far"), (10**8, "last state")])
def test_ctrl_c_returns_the_draws_so_far(warmup, message):
    pending = [True]

    def send_interrupt(state):
        if state.sweeps >= 100 and pending and pending.pop():
            _thread.interrupt_main()

    with pytest.warns(ConvergenceWarning, match=message):
        interrupted = fit(sweeps=10**9, warmup=warmup, thin=1, chains=2, threads=1, on_sweep=send_interrupt)
    assert interrupted.interrupted
    assert interrupted.best.position[0] >= 11
    assert interrupted.trace("mu").shape[1] == min(map(len, interrupted.chains))


def test_chains_run_until_they_converge_and_keep_the_draws_of_a_fixed_run():
    posterior = fit(step=0.1)
    schedule = posterior.schedule
    assert 500 < schedule.sweeps < 16_000
    assert posterior.rhat("mu") <= 1.05 and posterior.ess("mu") >= 200
    assert posterior.trace("mu").mean() == pytest.approx(1.5, abs=5 * 0.5 / 200**0.5)
    fixed = fit(step=0.1, sweeps=schedule.sweeps, warmup=schedule.warmup, thin=schedule.thin)
    assert schedule.warmup + schedule.thin >= schedule.sweeps // 5
    assert np.array_equal(posterior.trace("mu"), fixed.trace("mu"))


def test_a_fit_that_exhausts_its_budget_warns():
    with pytest.warns(ConvergenceWarning, match=r"(?s)max_sweeps=1300 .* mu: R-hat .* ESS"):
        posterior = fit(step=0.01, max_sweeps=1300)
    assert posterior.schedule.sweeps == 1300
    assert not posterior.converged


@pytest.mark.parametrize("arguments", [{"sweeps": 500}, {"warmup": 250}, {"thin": 1}, {"diagnose": False}])
@pytest.mark.filterwarnings("ignore::bnpkit.ConvergenceWarning")
def test_an_explicit_schedule_is_never_extended(arguments):
    assert fit(step=0.01, **arguments).schedule == Schedule(sweeps=500, warmup=250, thin=1)


def test_an_error_in_one_chain_stops_them_all():
    with pytest.raises(ZeroDivisionError):
        fit(sweeps=10**9, threads=2, on_sweep=lambda state: 1 / (state.sweeps - 50))


def test_progress_is_shown_only_if_requested(capsys, monkeypatch):
    fit(sweeps=20, diagnose=False)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    fit(sweeps=20, diagnose=False, progress=True)
    assert "0/80" in capsys.readouterr().err


def test_sampling_a_partition_imports_no_slow_package():
    script = "import sys, bnpkit; bnpkit.CRP(1).sample(5); print({'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    environment = os.environ | {"PYTHONPATH": str(Path(bnpkit.__file__).parent.parent)}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=environment) == "set()\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(sweeps=0), "sweeps must be at least 1"),
        (lambda: fit(sweeps=10, warmup=10), "warmup must be at most 9"),
        (lambda: fit(sweeps=10, thin=6), "thin must be at most 5"),
        (lambda: fit(chains=True), "chains must be an integer"),
        (lambda: fit(sweeps=100, max_sweeps=200), "max_sweeps cannot be combined with sweeps"),
        (lambda: fit(rng="seed"), "rng must be"),
        (lambda: fit(steps=1), "no argument 'steps'; the options for NormalMean are: step"),
        (lambda: bnpkit.fit(NormalMean, None, X), r"write NormalMean\(\)"),
        (lambda: bnpkit.fit("crp", None, X), "prior must be one of"),
        (lambda: bnpkit.fit(NormalMean(), None, [[np.nan]]), "at least one observed value"),
        (lambda: bnpkit.fit(NormalMean(), None, [[1, 2], [3]]), "x must be a dense array"),
        (lambda: bnpkit.fit(NormalMean(), None, [[1j]]), "complex"),
        (lambda: bnpkit.fit(NormalMean(), None, np.zeros((0, 2))), "x must not be empty"),
        (lambda: bnpkit.fit(NormalMean(), None, [[1e200]]), "x must be at most 1e"),
        (lambda: fit(sweeps=4, diagnose=False).rhat(), "run more sweeps"),
        (lambda: fit(sweeps=4, diagnose=False).trace("sigma"), "name must be one of 'log_joint', 'mu'"),
        (lambda: fit(sweeps=4, diagnose=False).score(X), "no value that the fit did not see"),
        (lambda: fit(sweeps=4, diagnose=False).score([[1, 2]]), "truth must have the data's shape"),
        (lambda: fit(sweeps=4, diagnose=False).score_new(X), "cannot score whole new rows"),
        (lambda: validation.require_probability("q", 1, one=False), r"q must lie in \[0, 1\)"),
    ],
)
def test_bad_arguments_raise_errors_that_name_them(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
