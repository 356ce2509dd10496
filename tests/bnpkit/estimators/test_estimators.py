"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bnpkit import hold_out
from bnpkit.estimators import DirichletProcessMixture, LatentFeatureImputer, LatentFeatureTransformer

pytestmark = pytest.mark.filterwarnings("ignore::bnpkit.ConvergenceWarning")

SHORT = {"sweeps": 100, "chains": 1, "max_draws": 10, "random_state": 0}
RNG = np.random.default_rng(0)
LABELS = np.arange(150) % 3
X = 10.0 * np.eye(3, 2)[LABELS] + RNG.normal(size=(150, 2))
FRAME = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": np.array(["a", "b", "c"])[LABELS]}, index=np.arange(150) + 7)
Z = RNG.random((150, 2)) < 0.5
FEATURE_DATA = (Z @ np.kron(np.eye(2), np.ones(4)) + RNG.normal(0, 0.1, (150, 8))) * 10.0 ** np.arange(8)


@pytest.mark.parametrize("estimator_class", [DirichletProcessMixture, LatentFeatureTransformer, LatentFeatureImputer])
def test_scikit_learn_estimator_checks_pass(estimator_class):
    check_estimator(estimator_class(sweeps=30, chains=1, max_draws=3), on_skip=None)


def test_the_mixture_assigns_new_rows_to_the_clusters_that_it_found():
    mixture = DirichletProcessMixture(**SHORT).fit(X[:120])
    assert adjusted_rand_score(LABELS, [*mixture.labels_, *mixture.predict(X[120:])]) == 1
    assert mixture.means_[mixture.labels_[:3]] == pytest.approx(10 * np.eye(3, 2), abs=0.5)
    probabilities = mixture.predict_proba([[0, np.nan], [np.nan, np.nan]])[:, mixture.labels_[:3]]
    assert probabilities == pytest.approx(np.array([[0, 0.5, 0.5], [1 / 3] * 3]), abs=0.1)


def test_the_mixture_density_integrates_to_one_and_matches_its_samples():
    mixture, grid = DirichletProcessMixture(**SHORT).fit(X[:, :1]), np.linspace(-60, 70, 2601)
    density = np.exp(mixture.score_samples(grid[:, None])) * 0.05
    assert density.sum() == pytest.approx(1, abs=1e-3)
    rows, labels = mixture.sample(20_000)
    for threshold in (-1, 1, 5, 10):
        assert (rows < threshold).mean() == pytest.approx(density[grid < threshold].sum(), abs=0.02)
    assert rows[labels == mixture.labels_[0]].mean() == pytest.approx(10, abs=0.5)


def test_the_mixture_accepts_and_samples_categories():
    mixture = DirichletProcessMixture(**SHORT).fit(FRAME)
    new_row = pd.DataFrame({"u": [pd.NA], "v": [None], "kind": ["b"]})
    assert mixture.predict(new_row) == mixture.labels_[1]
    rows, labels = mixture.sample(200)
    assert list(rows.columns) == ["u", "v", "kind"]
    assert (rows["kind"][labels == mixture.labels_[1]] == "b").mean() > 0.9


def test_grid_search_prefers_full_covariance_for_correlated_columns():
    x = np.random.default_rng(0).normal(size=(90, 4)) * 0.1 + np.random.default_rng(1).normal(size=(90, 1))
    pipeline = make_pipeline(StandardScaler(), DirichletProcessMixture(**SHORT))
    search = GridSearchCV(pipeline, {"dirichletprocessmixture__covariance": ["diagonal", "full"]}, cv=2).fit(x)
    assert search.best_params_ == {"dirichletprocessmixture__covariance": "full"}


def test_latent_features_of_new_rows_predict_the_true_features():
    pipeline = make_pipeline(LatentFeatureTransformer(**SHORT), LogisticRegression())
    classes = Z @ [1, 2]
    assert pipeline.fit(FEATURE_DATA[:100], classes[:100]).score(FEATURE_DATA[100:], classes[100:]) > 0.95


def test_the_imputer_fills_new_rows_in_raw_units_and_keeps_observed_values():
    masked = hold_out(FEATURE_DATA, 0.1, rng=0)
    imputed = LatentFeatureImputer(**SHORT).fit(masked[:100]).transform(masked[100:])
    errors, is_missing = (imputed - FEATURE_DATA[100:]) / FEATURE_DATA.std(axis=0), np.isnan(masked[100:])
    assert not errors[~is_missing].any()
    assert np.sqrt(np.mean(errors[is_missing] ** 2)) < 0.35


def test_the_imputer_fills_categories_and_keeps_unknown_ones():
    new_rows = FRAME[:3].assign(kind=[None, "unknown", "c"])
    imputed = LatentFeatureImputer(**SHORT).fit(FRAME).transform(new_rows)
    assert imputed["kind"].to_dict() == {7: "a", 8: "unknown", 9: "c"}
