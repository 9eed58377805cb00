import re

import pytest

import nechain as nc


@pytest.mark.parametrize(
    "schedule",
    [
        nc.Schedule([0.5, 0.3, 0], [0, 0.3, 0.4]),
        nc.Schedule.of_size(9, lambda size: 0.6 - size / 20, lambda size: 0.1 + size / 20),
    ],
)
def test_the_table_says_what_the_model_does(schedule):
    fit = nc.fit(nc.ErdosRenyiChain(schedule, q=0.8).simulate(30_000, seed=1))
    rows = [
        (found[1], int(found[2]), estimate)
        for name, estimate in fit.table.select("parameter", "estimate").rows()
        if (found := re.fullmatch(r"(add|remove)\[(\d+)\]", name))
    ]
    assert len(rows) >= 2
    for step, size, estimate in rows:
        assert getattr(fit.model.schedule, step)[size - 1] == pytest.approx(estimate)
