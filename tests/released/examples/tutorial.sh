claimbook init intervals
cd intervals
cat > library.bib <<'EOF'
@article{brown2001interval,
  author  = {Brown, Lawrence D. and Cai, T. Tony and DasGupta, Anirban},
  title   = {Interval Estimation for a Binomial Proportion},
  journal = {Statistical Science},
  year    = 2001,
  doi     = {10.1214/ss/1009213286},
}
EOF
claimbook import library.bib
claimbook add reading --paper LIT-1 --from - <<'EOF'
## Contribution

The paper compares the textbook (Wald) interval for a proportion with others, among them Wilson's.

## Claims

| id | claim | strength | support |
|---|---|---|---|
| C1 | In 40 tosses of a fair coin, Wilson's 95% interval covers ½ more than 94% of the time | strong | my example |
| C2 | So does the textbook interval | assertion | the usual rule that np ≥ 5 is enough |
EOF
claimbook add case "Error bars in our pilot of 40"
claimbook link CASE-1 rests_on 'NOTE-1#C2'
claimbook claims --unchecked
cat > checks/coverage.py <<'EOF'
import numpy as np

from claimbook import Run, check

N, P, Z = 40, 0.5, 1.96


def wald_covers(rng, draws):
    estimate = rng.binomial(N, P, draws) / N
    return np.abs(estimate - P) <= Z * np.sqrt(estimate * (1 - estimate) / N)


def wilson_covers(rng, draws):
    estimate = rng.binomial(N, P, draws) / N
    return np.abs(estimate - P) <= Z * np.sqrt(P * (1 - P) / N)


@check("NOTE-001#C1")
def wilson(run: Run) -> None:
    """Simulates experiments of 40 tosses, and counts how often Wilson's interval covers."""
    run.mean("coverage", wilson_covers, above=0.94)


@check("NOTE-001#C2")
def wald(run: Run) -> None:
    """The same for the textbook interval. It says nothing of other n and p."""
    run.mean("coverage", wald_covers, above=0.94, precision=0.002)
EOF
claimbook verify
claimbook list --at-risk
claimbook add note NOTE-1 --title "C2 is false" 'It covers only [92%](value:coverage.wald/coverage) of the time.'
claimbook build
