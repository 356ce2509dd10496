import ast
import csv
import gzip
import io
import json
import statistics
import textwrap
from pathlib import Path

import numpy as np
import pytest

from claimbook.runner.mutation.data_operators import list_data_mutations
from claimbook.runner.mutation.python_operators import PythonSource
from claimbook.runner.mutation.script_operators import list_script_mutations, offset_fixed_seeds


def list_python_mutations(text, encoding="utf-8", **options):
    source = PythonSource(textwrap.dedent(text).encode(encoding))
    return source.list_mutations(source.tree, **options)


def mutate_data(name, content):
    return {mutation.change: mutation.build_content() for mutation in list_data_mutations(name, content)}


def test_each_mutant_of_a_library_module_compiles_differs_and_keeps_its_line_numbers():
    content = Path(statistics.__file__).read_bytes()
    source = PythonSource(content)
    mutations = source.list_mutations(source.tree)
    assert len(mutations) > 500
    for mutation in mutations[::25]:
        mutated = mutation.build_content()
        compile(mutated, "mutant", "exec")
        assert mutated.count(b"\n") == content.count(b"\n")
        assert ast.dump(ast.parse(mutated)) != ast.dump(source.tree)


@pytest.mark.parametrize(
    ("header", "encoding", "newline"), [("", "utf-8-sig", "\r\n"), ("# coding: latin-1", "latin-1", "\n")]
)
def test_a_mutant_changes_only_its_expression_in_any_encoding(header, encoding, newline):
    text = f"{header}\ndef f(x):\n    é = 'é'; x += (x -\n  3)\n    return é, x\n".replace("\n", newline)
    results = {}
    for mutation in list_python_mutations(text, encoding):
        scope = {}
        exec(mutation.build_content(), scope)
        if "result" not in mutation.operator:
            results[mutation.line, mutation.change] = scope["f"](10)
    assert results == {
        (3, "x += x - 3 → x -= x - 3"): ("é", 3),
        (3, "x - 3 → x + 3"): ("é", 23),
        (4, "3 → 6"): ("é", 14),
    }


def test_the_description_of_a_long_expression_shows_the_changed_operator():
    (mutation,) = list_python_mutations(f"y = {'a' * 80} / {'b' * 80}")
    before, after = mutation.change.split(" → ")
    assert "a / b" in before and "a * b" in after and len(before) < 65


def test_validation_logging_seeds_and_indices_are_not_mutated():
    text = """
        def f(x: Literal[1]) -> None:
            assert x > 0
            if x < 0:
                raise ValueError(x + 1)
            print(x + 1)
            y = default_rng(0).normal(size=5)[x + 1]
    """
    assert list_python_mutations(text) == []


def test_a_checks_targets_and_literals_are_not_mutated():
    text = """
        tolerance = 0.1
        run.value("a", 1 + 1, equals=2)
        run.expect("b", f(x) < 3)
        run.value("c", x + y, equals=x - y, within=2 * tolerance)
    """
    assert [mutation.change for mutation in list_python_mutations(text, is_check_code=True)] == ["x + y → x - y"]


def test_r_operators_are_mutated_outside_strings_comments_and_assertions():
    content = b'y <- x * 2 # a + b\nname <- "a + b"\nstopifnot(y > 0)\n'
    mutations = list_script_mutations(content, ".r")
    assert [mutation.build_content().split(b" #")[0] for mutation in mutations] == [b"y <- x / 2", b"y <- x * 4"]


def test_fixed_seeds_in_scripts_are_offset():
    assert offset_fixed_seeds(b"set.seed(1); set.seed(seed = s)", 3) == b"set.seed(3 + 1); set.seed(seed = 3 + s)"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'name,2020\n"a, b",1.5\nc,-2\n', b'name,2020\n"a, b",4.0\nc,-3\n'),
        (b"\xef\xbb\xbfname;x\r\nM\xfcller;1,5\r\nb;NA\r\n", b"\xef\xbb\xbfname;x\nM\xfcller;4,0\nb;NA\n"),
        (b"1,2\n3,4\n", b"1,5\n3,9\n"),
    ],
)
def test_a_table_keeps_its_header_types_and_other_cells(content, expected):
    assert mutate_data("data.csv", content)["double and add 1 to column 2"] == expected


def test_shuffling_a_column_breaks_only_the_association():
    content = "x,y\n" + "".join(f"{index},{index}\n" for index in range(20))
    rows = list(csv.reader(io.StringIO(mutate_data("data.csv", content.encode())["shuffle column 2"].decode())))[1:]
    x, y = ([int(row[column]) for row in rows] for column in (0, 1))
    assert x == sorted(y) == list(range(20)) and x != y


def test_only_the_columns_that_the_code_names_are_perturbed_singly():
    changes = [mutation.change for mutation in list_data_mutations("x.csv", b"a,b,c\n1,2,3\n4,5,6\n", {"b", "f"})]
    assert {change[-1] for change in changes if change[-1].isdigit()} == {"2"}
    assert "shuffle each column separately" in changes


def test_a_table_is_shuffled_before_it_is_negated():
    mutations = sorted(list_data_mutations("x.csv", b"a,b,c\n1,2,3\n4,5,6\n"), key=lambda mutation: mutation.priority)
    assert [m.change for m in mutations[:2]] == ["double and add 1 to every number", "shuffle each column separately"]


def test_json_text_arrays_and_gzip_are_perturbed():
    buffer = io.BytesIO()
    np.savez(buffer, a=np.arange(3), b=np.ones(2))
    arrays = np.load(io.BytesIO(mutate_data("x.npz", buffer.getvalue())["negate array 1"]))
    assert (arrays["a"].tolist(), arrays["b"].tolist()) == ([0, -1, -2], [1, 1])
    document = mutate_data("x.json", b'{"a": [1, 2.5], "b": 3, "c": true, "d": "4"}')["negate numeric field 1"]
    assert json.loads(document) == {"a": [-1, -2.5], "b": 3, "c": True, "d": "4"}
    text = mutate_data("x.txt.gz", gzip.compress(b"x1 2020-01-02 7"))["negate every number"]
    assert gzip.decompress(text) == b"x1 2020-01-02 -7"


@pytest.mark.parametrize(
    ("name", "content"), [("x.h5", b"\x89HDF\0"), ("x.json", b"{"), ("x.gz", b"no"), ("x.csv", b"")]
)
def test_an_unsupported_or_invalid_file_has_no_mutants(name, content):
    assert list_data_mutations(name, content) == []
