import json

import pytest

from claimbook import Record

R_FUNCTIONS = 'source(Sys.getenv("CLAIMBOOK_R"))\n'


def format_echo(line):
    return f"echo '{line if isinstance(line, str) else json.dumps(line)}' >> \"$CLAIMBOOK_FINDINGS\"\n"


def test_shell_findings_and_errors(project):
    valid_line = format_echo({"name": "slope", "value": -3.9, "below": 0})
    table_line = format_echo({"name": "rows", "table": [{"a": 1}]})
    project.add_script("checks/fit/slope.sh", valid_line + table_line, "--replicates 2")
    project.add_script("checks/tool", format_echo({"name": "ok", "expect": False}), "--replicates=1", "#!/bin/sh\n")
    project.add_script("checks/exits.sh", valid_line + "echo SECRET; exit 3")
    project.add_script("checks/silent.sh", "true")
    project.add_script("checks/missing.jl", "1", '--run "no-such-julia --project"')
    project.add_script("checks/slow.sh", "sleep 60", "--timeout 0.3")
    invalid_lines = {
        "syntax": "{SECRET",
        "key": {"name": "x", "value": 1, "belw": 0},
        "text": {"name": "x", "expect": "false"},
        "nan": '{"name": "x", "value": NaN, "below": 0}',
        "duplicate": {"name": "slope", "expect": True},
    }
    for name, line in invalid_lines.items():
        project.add_script(f"checks/{name}.sh", valid_line + format_echo(line))
    project.verify()
    verdicts = project.get_verdicts()
    assert (verdicts.pop("fit.slope"), verdicts.pop("tool"), set(verdicts.values())) == ("holds", "fails", {"error"})
    findings = project.get_findings("fit.slope")
    assert (findings["slope"].basis, findings["rows"].data) == ("single-run", {"columns": ["a"], "rows": [[1]]})
    assert "status 3" in project.get_error("exits") and "no-such-julia" in project.get_error("missing")
    assert all("line 2 of" in project.get_error(name) for name in invalid_lines) and "{SECRET" in project.get_error(
        "syntax"
    )
    assert not any("SECRET" in path.read_text() for path in (project.root / "record").rglob("*.json"))


def test_script_runs_after_its_producer_and_only_the_first_seed_writes(project):
    project.write("pyproject.toml", '[tool.claimbook]\ncheck_paths = ["analysis"]\n')
    line = 'echo "{\\"name\\": \\"seed\\", \\"value\\": $SEED, \\"above\\": -1}" >> "$CLAIMBOOK_FINDINGS"'
    project.add_script("analysis/a_read.sh", f"set -e; SEED=$(cat analysis/seed.txt)\n{line}", "--replicates 1")
    source = f"SEED=$CLAIMBOOK_SEED; echo $SEED > seed.txt\n{line}"
    project.add_script("analysis/b_write.sh", source, "--cwd analysis --replicates 3")
    project.verify_all_hold()
    finding = project.get_findings("b_write")["seed"]
    assert (finding.basis, finding.seed_count) == ("replicated", 3)
    assert (
        int((project.root / "analysis/seed.txt").read_text())
        == finding.estimate
        == project.get_values("a_read")["seed"]
    )


def test_python_scripts(project):
    project.write("models/kettle.py", "def boil(litres):\n    assert litres > 0\n    return 100\n")
    source = (
        "import claimbook, sys\nif __name__ == '__main__':\n    claimbook.get_run().expect('ok', True)\nsys.exit(0)"
    )
    project.add_script("checks/main.py", source)
    source = """
        import os
        stream = open(os.environ["CLAIMBOOK_FINDINGS"], "a")
        stream.write('{"name": "ok", "expect": true}')
    """
    project.add_script("checks/unclosed.py", source)
    project.add_script("checks/unasserted.py", "assert 1 == 2")
    cases = {
        "passes": ("for n in (1, 2):\n    assert kettle.boil(n) == 100", "holds"),
        "fails": ("assert True\nassert kettle.boil(1) == 90", "fails"),
        "precondition": ("assert kettle.boil(0) == 100", "error"),
        "unreached": ("def verify():\n    assert True", "error"),
        "random": ("assert random.random() < 0.5", "inconclusive"),
    }
    for name, (source, _) in cases.items():
        project.add_script(f"checks/{name}_case.py", f"import random, kettle\n{source}", "--assertions")
    project.verify()
    expected = {f"{name}_case": verdict for name, (_, verdict) in cases.items()}
    assert project.get_verdicts() == {"main": "holds", "unclosed": "holds", "unasserted": "error", **expected}
    assert project.get_findings("passes_case")["assert kettle.boil(n) == 100"].basis == "exact"
    project.edit("checks/passes_case.py", " --assertions", "")
    assert project.get_stale_checks() == {"passes_case"}


def test_duplicate_ids_are_an_error_until_one_file_is_renamed(project):
    project.add_script("checks/fit.sh", format_echo({"name": "ok", "expect": True}), "--replicates 1")
    project.verify_all_hold()
    project.write("checks/fit.R", f"# claimbook: {project.add_claim('other')}\n")
    assert any("checks/fit.R and checks/fit.sh" in problem.message for problem in Record(project.root).lint())
    assert project.get_verdicts() == {"fit": "error", "other": "error"}
    (project.root / "checks/fit.R").rename(project.root / "checks/other.R")
    assert project.get_verdicts() == {"fit": "holds", "other": "stale"}


@pytest.mark.usefixtures("r_interpreter")
def test_r_functions_and_inputs(project):
    project.write("R/model.R", "fit <- function(data) lm(y ~ x, data)\n")
    project.write("data.csv", "x,y\n1,3\n2,2\n3,0\n")
    source = """
        source("R/model.R")
        model <- fit(read.csv("data.csv"))
        if (sys.nframe() == 0) claimbook_value("slope", coef(model)["x"], below = 0)
        claimbook_value('a "third" β', 1 / 3, printed = "0.333")
        claimbook_table("coefficients", coef(summary(model)))
        claimbook_figure("points", plot(1:3))
    """
    project.add_script("checks/slope.R", R_FUNCTIONS + source)
    project.verify_all_hold()
    findings = project.get_findings("slope")
    assert (findings["slope"].basis, findings['a "third" β'].estimate) == ("exact", 1 / 3)
    assert findings["coefficients"].data["rows"][1][:2] == ["x", pytest.approx(-1.5)]
    assert "<svg" in (project.root / findings["points"].data).read_text()
    assert {"file:R/model.R", "file:data.csv", "rpackage:stats"} <= project.list_runs("slope")[-1].inputs.keys()
    project.edit("R/model.R", "y ~ x", "-y ~ x")
    assert project.get_stale_checks() == {"slope"}


@pytest.mark.usefixtures("r_interpreter")
def test_r_randomness_decides_the_basis(project):
    draw = 'claimbook_value("draw", runif(1), below = 2)'
    sources = {
        "seeded": f'claimbook_expect("before", TRUE)\n{draw}',
        "fixed": f"set.seed(1)\n{draw}",
        "forked": 'claimbook_value("draw", parallel::mclapply(1:2, runif, mc.cores = 2)[[1]], below = 2)',
    }
    for name, source in sources.items():
        project.add_script(f"checks/{name}.R", R_FUNCTIONS + source, "--replicates 2")
    project.verify()
    bases = {name: project.get_findings(name)["draw"].basis for name in sources}
    assert bases == {"seeded": "replicated", "fixed": "single-run", "forked": "replicated"}
    assert project.get_findings("seeded")["before"].basis == "exact"
    first_value = project.get_values("seeded")["draw"]
    project.edit("checks/seeded.R", "below = 2", "below = 3")
    project.verify()
    assert project.get_values("seeded")["draw"] == first_value


@pytest.mark.usefixtures("r_interpreter")
def test_r_assertions(project):
    project.write("helper.R", "boil <- function(litres) { stopifnot(litres > 0); 100 }\n")
    cases = {
        "passes": ("for (n in 1:2) stopifnot(boil(n) == 100, mtcars[, 1] > 0)", "holds"),
        "fails": ('stopifnot(TRUE)\nstopifnot("boils" = boil(1) == 90)', "fails"),
        "block": ("stopifnot(exprs = { TRUE; boil(1) == 90 })", "fails"),
        "precondition": ("stopifnot(boil(0) == 100)", "error"),
        "helper_only": ("boil(1)", "error"),
        "expectation": ("testthat::expect_equal(boil(1), 100)", "holds"),
        "test_that": ('library(testthat)\ntest_that("boils", { expect_equal(boil(1), 90) })', "fails"),
    }
    for name, (source, _) in cases.items():
        project.add_script(f"checks/{name}.R", f'source("helper.R")\n{source}', "--assertions --replicates 2")
    project.verify()
    assert project.get_verdicts() == {name: verdict for name, (_, verdict) in cases.items()}
    assert project.get_findings("passes")["stopifnot(boil(n) == 100, mtcars[, 1] > 0)"].basis == "exact"
