import json

import pytest

import claimbook
from claimbook.runner.backends.installer_lines import remove_installer_commands

GET_RUN = "import claimbook\nrun = claimbook.get_run()"


def test_only_code_cells_and_what_they_read_are_inputs(project):
    project.write("checks/data.txt", "3")
    project.write("models/kettle.py", "def boil(random=None):\n    return random or 100\n")
    project.write("checks/sized.txt", "a")
    cells = [
        {"cell_type": "markdown", "source": "Prose"},
        "%pip install no-such-package\n!pip install no-such-package",
        {"source": "raise SystemError", "metadata": {"tags": ["skip-execution"]}},
        f"{GET_RUN}\nimport kettle\n%time total = int(open('data.txt').read()) + kettle.boil()",
        "import os\nsize = os.path.getsize('sized.txt')",
        "run.value('total', total, equals=103, within=0)",
    ]
    path = project.add_notebook("sum", cells)
    content = path.read_bytes()
    project.verify_all_hold()
    assert path.read_bytes() == content and project.get_findings("sum")["total"].basis == "exact"
    document = json.loads(content)
    document["cells"][1]["source"] = "Other prose"
    document["cells"][-1] |= {"execution_count": 4, "outputs": [{"output_type": "stream", "text": "103"}]}
    document["metadata"]["language_info"] = {"name": "python", "version": "3.99"}
    path.write_text(json.dumps(document))
    assert not project.get_stale_checks()
    edits = [("checks/data.txt", "3", "4"), ("checks/sized.txt", "a", "bb"), ("models/kettle.py", "100", "99")]
    for edited_path, old, new in [*edits, (path, "=103", "=999")]:
        project.edit(edited_path, old, new)
        assert project.get_stale_checks() == {"sum"}
        project.edit(edited_path, new, old)
        assert not project.get_stale_checks()


def test_errors_name_the_cell_or_the_kernel(project):
    project.add_notebook("raises", ["x = 1", "raise KeyError('SEC' + 'RET')"])
    project.add_notebook("kernel", ["x = 1"], kernel_name="no-such-kernel")
    project.verify()
    assert project.list_runs("raises")[-1].outcomes[0].error == "KeyError in cell 3 of checks/raises.ipynb"
    assert "SECRET" in project.get_error("raises") and "'no-such-kernel'" in project.get_error("kernel")


def test_assertions_shell_cells_and_replicates(project):
    cells = ["%%bash\ncat ../data.txt > copy.txt", "assert open('copy.txt').read() == '3'", "assert 1 == 2"]
    project.write("data.txt", "3")
    project.add_notebook("asserts", cells, "--assertions --replicates 1")
    project.add_notebook("draws", ["import random\nassert random.random() < 2"], "--assertions --replicates 2")
    project.verify()
    assert project.get_verdicts() == {"asserts": "fails", "draws": "holds"}
    assert [finding.verdict for finding in project.get_findings("asserts").values()] == ["holds", "fails"]
    assert "file:data.txt" in project.list_runs("asserts")[-1].inputs
    assert project.get_findings("draws")["assert random.random() < 2"].basis == "replicated"


def test_an_r_kernel_has_the_basis_and_the_assertions_of_an_r_script(project, r_interpreter, tmp_path, monkeypatch):
    kernel = {"argv": ["R", "-s", "-e", "IRkernel::main()", "--args", "{connection_file}"], "language": "R"}
    (directory := tmp_path / "jupyter/kernels/ir").mkdir(parents=True)
    (directory / "kernel.json").write_text(json.dumps(kernel | {"display_name": "R"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    cells = ["stopifnot(1 < 2)", "stopifnot(1 > 2)"]
    project.add_notebook("exact", cells, "--assertions", "ir", "R")
    project.add_notebook("draws", ["stopifnot(runif(1) < 2)"], "--assertions --replicates 2", "ir", "R")
    project.add_notebook("uuids", ['stopifnot(uuid::UUIDgenerate() != "")'], "--assertions --replicates 1", "ir", "R")
    project.verify()
    assert project.get_verdicts() == {"exact": "fails", "draws": "holds", "uuids": "holds"}
    bases = {name: [finding.basis for finding in project.get_findings(name).values()] for name in project.claims}
    assert bases == {"exact": ["exact", "exact"], "draws": ["replicated"], "uuids": ["single-run"]}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("pip install pandas", ""),
        ("if x:\n    !pip -q install a \\\n b\ny = 1", "if x:\n    pass\ny = 1"),
        ("!{sys.executable} -m pip install 'a; os_name==\"nt\"' > /dev/null 2>&1", "pass"),
        ("%conda install -y a", "pass"),
        ("!cd a && pip3 uninstall -y b && make", "!cd a && true && make"),
        ("%%bash\npython -m pip install a\nls", "%%bash\ntrue \nls"),
        ("!pip list\nprint('pip install a')", "!pip list\nprint('pip install a')"),
    ],
)
def test_installer_commands_are_removed(source, expected):
    assert remove_installer_commands(source) == expected


def test_interactive_run_prints_and_accepts_a_name_again(capsys):
    run = claimbook.get_run()
    verdicts = [run.value("x", value, below=1).verdict for value in (2, 0)]
    assert verdicts == ["fails", "holds"] and capsys.readouterr().err == "x = 2: fails\nx = 0: holds\n"
