"""Fitting beside NetworkX with xlogit, on real histories, and in seeded studies of recovery.

The studies take most of the time. NECHAIN_STUDY_RUNS sets their number of runs for each law.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np
from xlogit import MultinomialLogit

import nechain as nc
from benchmarks.harness import Figure, best_seconds, run_nechain
from benchmarks.planted import PLANTED, change_error, recover
from nechain import laws
from nechain.support.parallel import core_count

STUDY_STEPS = 20_000
STUDY_RUNS = int(os.environ.get("NECHAIN_STUDY_RUNS", "100"))
CHOICES, ALTERNATIVES = 20_000, 25
POWER = nc.Family(lambda exponent: laws.Preferential(exponent, 1.0), {"exponent": 0.5})


def measure(data: Path | None) -> Iterator[Figure]:
    yield from beside_xlogit()
    if data is not None:
        yield from on_real_histories(data)
    with ProcessPoolExecutor(core_count(), get_context("spawn")) as pool:
        yield from recovery(pool)
        errors = list(pool.map(partial(change_error, STUDY_STEPS), range(STUDY_RUNS)))
    found = 100 * float(np.mean(np.array(errors) <= 0.01))
    job = f"Change point found within 1% of the length, {STUDY_RUNS} runs"
    yield Figure(job, found, "%", target="at least 95", met=found >= 95)


def xlogit_exponent(history):
    """Build a table of each link and a uniform sample of the other nodes, and fit a logit to it."""
    generator, graph, nodes, degrees = np.random.default_rng(0), nx.Graph(), [], []
    draws = iter(generator.random((CHOICES + 1, ALTERNATIVES - 1)))
    for _, event, source, target in history.to_frame().iter_rows():
        if event == "add_edge":
            new, old = max(source, target), min(source, target)
            others = [nodes[place] for place in (next(draws) * (len(nodes) - 1)).astype(int)]
            degrees.append([graph.degree[node] for node in (old, *others)])
            graph.add_edge(new, old)
        elif event == "add_node":
            nodes.append(source)
            graph.add_node(source)
    count, model = len(degrees), MultinomialLogit()
    model.fit(
        X=np.log1p(np.array(degrees, float)).reshape(-1, 1),
        y=np.tile(np.arange(ALTERNATIVES) == 0, count),
        varnames=["exponent"],
        ids=np.repeat(np.arange(count), ALTERNATIVES),
        alts=np.tile(np.arange(ALTERNATIVES), count),
        verbose=0,
    )
    return float(model.coeff_[0]), float(model.stderr[0])


def own_exponent(history):
    fit = nc.fit(history, attachment=POWER, links="fixed", schedule="constant")
    return fit.model.attachment.to.exponent


def beside_xlogit() -> Iterator[Figure]:
    attachment = laws.Attach(laws.Fixed(1), laws.Preferential(0.8, 1.0))
    simulated = nc.Chain(nc.Schedule.constant(), attachment).simulate(CHOICES, seed=1)
    # Read back, so that neither side gets the simulator's own record of the transitions.
    history = nc.History.from_frame(simulated.to_frame(), kind="events", directed=False)
    ours, (theirs, error) = own_exponent(history), xlogit_exponent(history)
    speed, peer_speed = (
        CHOICES / best_seconds(partial(fit, history)) for fit in (own_exponent, xlogit_exponent)
    )
    peer = f"NetworkX and xlogit, {ALTERNATIVES} sampled alternatives"
    job = "Fit an attachment exponent, from the history"
    yield Figure(job, speed, "choices/s", peer, peer_speed, "5 times", speed >= 5 * peer_speed)
    target = f"within its error, {error:.3f}"
    yield Figure("That exponent", ours, "", "xlogit", theirs, target, abs(ours - theirs) <= error)


def on_real_histories(data: Path) -> Iterator[Figure]:
    for name in ("as733.tar.xz", "hepth_citations.csv.gz"):
        run_nechain("fit", data / name, "--schedule", "constant", "--quick")
        seconds = run_nechain("fit", data / name).seconds
        yield Figure(f"nechain fit {name}", seconds, "s", target="under 30", met=seconds < 30)


def recovery(pool) -> Iterator[Figure]:
    covered = []
    for name in PLANTED:
        outcomes = list(pool.map(partial(recover, name, STUDY_STEPS), range(STUDY_RUNS)))
        chosen = 100 * float(np.mean([outcome.is_chosen for outcome in outcomes]))
        job = f"True law ranked first, {STUDY_RUNS} runs: {name}"
        yield Figure(job, chosen, "%", target="at least 95", met=chosen >= 95)
        for key in PLANTED[name].truth:
            covered.append([outcome.covered[key] for outcome in outcomes])
    shares = 100 * np.mean(covered, axis=1)
    overall, least = float(shares.mean()), 95 - 350 * np.sqrt(0.95 * 0.05 / STUDY_RUNS)
    job = f"95% intervals that hold the truth, over {len(shares)} parameters"
    yield Figure(job, overall, "%", target="93 to 97", met=93 <= overall <= 97)
    worst, target = float(shares.min()), f"at least {least:.0f}, given the runs"
    yield Figure("The same, for the worst parameter", worst, "%", target=target, met=worst >= least)
