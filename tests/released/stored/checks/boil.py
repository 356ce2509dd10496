from matplotlib.figure import Figure

from claimbook import check


@check("NOTE-1#C1", "THEORY-1")
def lid(run):
    run.value("minutes", 3.14, below=4)
    run.mean("heads", lambda rng, n: rng.random(n) < 0.9, above=0.5)
    run.table("times", [{"lid": True, "minutes": 3.14}])
    run.figure("blank", Figure(figsize=(1, 1)))


@check("NOTE-1#C2", regimes={"little": 0, "much": 1})
def salt(run, amount):
    run.expect("faster", amount == 0)


@check("NOTE-1#C3")
def copper(run):
    print("private " + "output")
    raise ValueError("private " + "message")
