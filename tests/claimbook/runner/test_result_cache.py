"""`@cache_result`. The cached function returns its process id, which shows whether it was computed again."""

import re
import socket

from claimbook import Record, cache_result

MODEL = """
    import os, random, socket
    from claimbook import cache_result
    @cache_result
    def fit(size, scale=1):
        return os.getpid(), size * int(open('data.txt').read())
    @cache_result
    def draw(size):
        return random.random()
    @cache_result
    def download(port):
        socket.create_connection(('127.0.0.1', port)).close()
        return os.getpid()
    @cache_result
    def fail():
        raise KeyError('private')
"""


def add_caller(lab, name, call, before=""):
    lab.check(name, f"import m\n{before}\npid, x = m.{call}\nrun.value('pid', pid); run.value('x', x, below=10)")


def test_outside_claimbook_it_is_a_plain_call():
    calls = []
    append = cache_result(calls.append)
    assert (append(1), append(1), calls) == (None, None, [1, 1])


def test_checks_share_one_computation_and_inherit_only_its_inputs(lab, is_traced):
    lab.write("models/m.py", MODEL)
    for path in ("data.txt", "own.txt"):
        lab.write(path, "1")
    add_caller(lab, "a", "fit(2)", before="open('own.txt')")
    add_caller(lab, "b", "fit(size=2, scale=1)")
    add_caller(lab, "c", "fit(3)")
    lab.verify_all_hold()
    pid = lab.get_values("a")["pid"]
    assert lab.get_values("b")["pid"] == pid != lab.get_values("c")["pid"]
    lab.write("own.txt", "2")
    assert lab.verify().keys() == {"a"} and lab.get_values("a")["pid"] == pid
    lab.write("data.txt", "4")
    assert lab.verify().keys() == {"a", "b", "c"} and lab.get_verdicts() == {"a": "holds", "b": "holds", "c": "fails"}
    lab.edit("models/m.py", "size * int", "-size * int")
    assert lab.verify().keys() == {"a", "b", "c"} and lab.get_values("c")["x"] == -12


def test_its_random_stream_depends_on_its_arguments_and_the_seed_but_not_on_the_caller(lab):
    lab.write("models/m.py", MODEL)
    lab.check("a", "import m; run.value('x', m.draw(1), below=1); run.value('y', m.draw(2))", "replicates=3")
    lab.check("b", "import m, random; random.random(); run.value('x', m.draw(1), below=1)", "replicates=3")
    lab.verify("a.it")
    lab.verify("b.it", rerun=True)
    first, second = (lab.get_findings(name)["x"] for name in "ab")
    assert first == second and first.basis == "replicated" and first.range_low < first.range_high
    assert lab.get_values("a")["y"] != first.estimate


def test_a_generator_in_an_argument_or_a_result_counts_only_if_it_is_consumed(lab):
    model = """
        import numpy as np
        from claimbook import cache_result
        @cache_result
        def echo(value):
            return value
    """
    lab.write("models/m.py", model)
    call = "import m, numpy as np\nmean, generator = m.echo((2.0, np.random.mtrand._rand))\n"
    lab.check("unused", call + "run.value('x', mean, above=0)", "replicates=2")
    lab.check("consumed", call + "run.value('x', generator.random(), above=0)", "replicates=2")
    lab.verify()
    assert [lab.get_findings(name)["x"].basis for name in ("unused", "consumed")] == ["exact", "replicated"]


def test_a_download_is_kept_until_a_rerun(lab):
    lab.write("models/m.py", MODEL)
    with socket.create_server(("127.0.0.1", 0)) as server:
        lab.check("a", f"import m; run.value('pid', m.download({server.getsockname()[1]}), above=0)")
        lab.verify_all_hold()
        values = lab.get_values("a")
        lab.edit("checks/a.py", "above=0", "above=1")
        assert lab.verify() and lab.get_values("a") == values
        assert lab.verify(rerun=True) and lab.get_values("a") != values


def test_an_exception_reaches_the_caller_and_an_unpicklable_argument_is_an_error(lab):
    lab.write("models/m.py", MODEL)
    lab.check("caught", "import m\ntry: m.fail()\nexcept KeyError: run.expect('x', True)")
    lab.check("unpicklable", "import m; m.draw(lambda: 1)")
    lab.verify()
    assert lab.get_verdicts() == {"caught": "holds", "unpicklable": "error"} and "picklable" in lab.get_error(
        "unpicklable"
    )
    lab.edit("models/m.py", "KeyError", "OSError")
    assert "caught" in lab.get_stale_checks()


def test_the_example_in_the_manual_holds(lab, request):
    page = (request.config.rootpath / "docs/explanation/inputs.md").read_text()
    for path, source in zip(
        ["models/fits.py", "checks/line.py"], re.findall(r"```python\n(.*?)```", page, re.DOTALL), strict=True
    ):
        lab.write(path, source)
    lab.write("checks/data/points.csv", "0,1\n1,3\n2,5\n")
    Record(lab.root).verify()
    assert [tuple(row) for row in Record(lab.root).sql("SELECT verdict, basis FROM findings").rows] == [
        ("holds", "exact")
    ] * 2
    assert len(list(lab.root.glob(".claimbook/compiled/results/*/*.entry"))) == 1
