"""A record with something of everything that the site can show. Its evidence is written directly, to save time."""

import re

from claimbook.evidence import store
from claimbook.evidence.model import Evidence, Finding, Outcome
from claimbook.fingerprints.current import Fingerprints
from scratch import TABLE, Scratch

MARKUP = "<img src=x onerror=window.injected=1><script>window.injected=1</script>\"'&amp;"
PLOT = b'<svg xmlns="http://www.w3.org/2000/svg" width="320" height="90"><path d="M0 80 99 30 320 9V90"/></svg>'

MODEL = '''"""Coins, fair and otherwise, after Okafor."""

import random


class Coin:
    """A coin that lands heads with probability `bias`."""

    def __init__(self, bias: float = 0.5) -> None:
        self.bias = bias

    def toss(self, times: int) -> int:
        """The number of heads."""
        return sum(uniform() < self.bias for _ in range(times))


def uniform() -> float:
    """A number between 0 and 1."""
    return random.random()


def unused() -> None:
    """Nothing calls this."""
'''

CHECKS = '''
import coins


@check("NOTE-001#C1")
def fair(run):
    """Tosses a fair coin, and compares the share of heads with one half.

    It says nothing of NOTE-001#C2.
    """
    run.value("heads", coins.Coin().toss(1000) / 1000, equals=0.5, within=0.05)


@check("NOTE-001#C2", regimes={"level": 0.5, "tilted": 0.7}, descriptions={"tilted": "One leg is short."})
def any_table(run, bias):
    """Tosses on a level table and on a tilted one."""
    run.value("heads", coins.Coin(bias).toss(1000) / 1000, equals=0.5, within=0.05)


@check("NOTE-001#C3")
def edge(run):
    """Counts landings on the edge."""


@check("NOTE-001#C4")
def wear(run):
    """Looks for wear."""


@check("NOTE-001#C5")
def spin(run):
    """Spins the coin."""


@check("NOTE-001#C6")
def not_run(run):
    """Has no evidence."""


@check("THEORY-001")
def variance(run):
    """Computes the variance of the count."""
'''

FAIR_INPUTS = (
    *("function:code:models/coins.py::Coin.toss", "function:code:models/coins.py::uniform"),
    *("file:checks/data/optional.csv", "import:absent_module"),
)

READING = rf"""# NOTE-001: A reading

<!-- a private remark -->

## Contribution

The share of heads is [0.50](value:tosses.fair/heads "±0.01") on a level table, and not
[0.9](value:tosses.any_table/tilted/heads) on a tilted one, where it is
[0.70](value:tosses.any_table/tilted/heads "±0.02").[^tilt] With $n$ tosses the variance is

$$\operatorname{{Var}} X = \sum_{{i=1}}^n p(1 - p) = np(1-p).$$

- The count is $X = x_1 + x_2 + x_3 + x_4 + x_5 + x_6 + x_7 + x_8 + x_9 + x_{{10}} + x_{{11}} + x_{{12}}$.

See THEORY-001, [its scope](../theory.d/THEORY-001.md#scope), LIT-099 and GPT-4. Schrödinger tossed 硬币 too.
我们使用贝叶斯方法。 The buffet cost 7.06 crowns.

![A trend](../figures/trend.svg)

[The model](../../models/coins.py) and [the data](../../checks/data/tosses.csv).

[^tilt]: By thirty degrees.

## Claims

{TABLE}| C1 | A fair coin lands heads half of the time, $p = \frac12$ | strong | §2, by symmetry |
| C2 | That is so on any table[^tilt] | strong (derived) | §3 |
| C3 | A coin often lands on its edge | weak | an aside in §4 |
| C4 | Wear changes the odds by under [0.50](value:tosses.fair/heads "±0.01") | moderate | Table 1 |
| C5 | Spinning is as good as tossing | moderate | §5 |
| C6 | Old coins are fairer | weak | none |
| C7 | People prefer heads | assertion | none |

## Note of 2026-10-27: tilted tables

Measured again.
"""


def make_mean_finding(name, verdict, estimate, half_width, target_low, target_high):
    bounds = estimate - half_width, estimate + half_width, target_low, target_high
    return Finding(name, "mean", verdict, estimate, *bounds, 65536, 1e-6, "exact binomial", basis="guaranteed")


def save_run(root, check, claims, *outcomes, started="2026-10-28T09:30:00.000000+00:00", extra_keys=(), **overrides):
    """Evidence that is current, unless `overrides` has other fingerprints."""
    keys = "python", f"code:checks/{check.partition('.')[0]}.py", "code:models/coins.py", "file:checks/data/tosses.csv"
    inputs = {key: Fingerprints(root).get_fingerprint(key) for key in (*keys, *extra_keys)} | overrides
    return store.save_evidence(root, Evidence(check, claims, 0, started, outcomes, inputs))


def create_showcase(root):
    scratch = Scratch(root)
    scratch.write("pyproject.toml", '[tool.claimbook]\ntitle = "Coins, checked"\ndescription = "What tossing shows."\n')
    scratch.write("models/coins.py", MODEL)
    scratch.write("checks/data/tosses.csv", "unpublished,measurements\n")
    scratch.write("record/figures/trend.svg", PLOT)
    scratch.write_checks("tosses", CHECKS)
    paper = "authors: [Ana Okafor, 'García López, Luis']\nyear: 2012\nvenue: Journal of Coins\nvolume: 7\npages: 1-9"
    scratch.write_entry(
        "LIT-001",
        f"{paper}\ndoi: 10.1000/coins.7\ntags: [coins, C++]\npdf: {root}/papers/coins.pdf",
        "Read. It took 7 days and 06 hours. 叶子和贝壳在斯里兰卡。",
    )
    scratch.write_entry("NOTE-001", "paper: LIT-001\nstatus: Read\ndate: 2026-10-20\ntags: [coins]", READING)
    scratch.write_entry(
        "THEORY-001", "rests_on: NOTE-001#C1\nformerly: [THEORY-tmpab12c]", "A variance.\n\n## Scope\n\nCoins."
    )
    scratch.write_entry(
        "CASE-001", "rests_on: [NOTE-001#C2, THEORY-tmpab12c]", "A wager on a ship, after THEORY-tmpab12c."
    )
    scratch.write_entry("QUESTION-001", "presupposes: CASE-001\nstatus: Open", "Who should call?")
    scratch.write_entry("QUESTION-002", "status: Open", "Crowns cost the buffet nothing?")
    scratch.write_entry("CASE-002", "answers: QUESTION-002")
    _add_evidence(root)
    _add_markup(scratch)
    return scratch


def _add_evidence(root):
    plot = Finding("heads by toss", "figure", data=store.save_figure(root, "tosses.fair", PLOT))
    rows = [[*row, *range(7)] for row in (["penny", 1846, 0.498], ["euro", 2002, None], ["dime", 1965, 0.5])]
    table = Finding("runs", "table", data={"columns": ["coin", "minted", "heads", *"abcdefg"], "rows": rows})
    fair, biased = (
        make_mean_finding("heads", "holds", 0.5012, 0.004, 0.45, 0.55),
        make_mean_finding("heads", "fails", 0.7, 0.01, 0.45, 0.55),
    )
    earlier = {"started": "2026-10-01T08:00:00.000000+00:00", "code:models/coins.py": "older"}
    save_run(root, "tosses.fair", ("NOTE-001#C1",), Outcome("", (biased,)), **earlier)
    save_run(
        root,
        "tosses.fair",
        ("NOTE-001#C1",),
        Outcome("", (fair, plot, table), seconds=1.2),
        extra_keys=(*FAIR_INPUTS, f"file:{plot.data}"),
    )
    save_run(
        root,
        "tosses.any_table",
        ("NOTE-001#C2",),
        Outcome("level", (fair,)),
        Outcome("tilted", (biased,)),
        extra_keys=FAIR_INPUTS[:1],
    )
    save_run(
        root,
        "tosses.edge",
        ("NOTE-001#C3",),
        Outcome("", (make_mean_finding("edge", "fails", 0.002, 0.001, 0.1, None),)),
    )
    save_run(
        root,
        "tosses.wear",
        ("NOTE-001#C4",),
        Outcome("", (make_mean_finding("drift", "inconclusive", 0.4, 0.2, None, 0.5),)),
    )
    save_run(root, "tosses.spin", ("NOTE-001#C5",), Outcome("", error="ValueError", output="unpublished output"))
    save_run(
        root,
        "tosses.variance",
        ("THEORY-001",),
        Outcome("", (Finding("as derived", "expect", "holds", basis="exact"),)),
    )


def _add_markup(scratch):
    """Markup wherever an author can type it."""
    quoted = "'" + MARKUP.replace("'", "''") + "'"
    front = f"title: zebra {MARKUP}\nstatus: {quoted}\ntags: [{quoted}, ../up, Coins]\n{quoted}: {quoted}"
    cell = f"{MARKUP} $\\text{{{MARKUP}}}$"
    body = (
        f"## {MARKUP}\n\nzebra {MARKUP} [x](javascript:window.injected=1)\n\n{TABLE}| C1 | {cell} | {cell} | {cell} |\n"
    )
    name = re.sub("/", "", MARKUP)
    scratch.write(
        f"record/{name}/NOTE-002.md", f"---\n{front}\npaper: LIT-002\nrests_on: CASE-001\n---\n{body}".encode()
    )
    scratch.write_entry("LIT-002", f"authors: [{quoted}]\nyear: 2020\ndoi: {quoted}\nurl: javascript:window.injected=1")
    scratch.write_checks(
        "markup", f'@check("NOTE-002#C1", regimes={{{MARKUP!r}: 1, "b": 2}})\ndef shown(run, x):\n    {MARKUP!r}\n'
    )
    table = Finding(f"t {MARKUP}", "table", data={"columns": [MARKUP], "rows": [[MARKUP]]})
    findings = Finding(MARKUP, "value", "holds", 1, 1, 1, 0, 2, method=MARKUP, note=MARKUP), table
    outcomes = Outcome(MARKUP, findings), Outcome("b", error=MARKUP)
    save_run(scratch.root, "markup.shown", ("NOTE-002#C1",), *outcomes)


def read_files(directory):
    """Each file of a site, by its path."""
    matches = (file for file in directory.rglob("*") if file.is_file() and file.name != ".gitignore")
    return {str(file.relative_to(directory)): file.read_bytes() for file in matches}
