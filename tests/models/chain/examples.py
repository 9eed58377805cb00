"""Small chains that between them use every law."""

from nechain import Chain, ErdosRenyiChain, Schedule, laws

NODES = Schedule.of_size(6, 0.45, 0.3)
EDGES = Schedule.of_size(6, 0.3, 0.2, add_edge=0.25, remove_edge=0.15)
RICH = laws.Preferential(1.3, 0.5)
YOUNG = laws.Ageing(3.0)
BINNED = laws.ByAge((0, 2, 7), (5.0, 1.0, 0.3))
COIN = laws.Independent(0.4)
SOME = laws.Poisson(1.7)

CHAINS = {
    "erdos_renyi": ErdosRenyiChain(NODES, q=0.7),
    "sparse": ErdosRenyiChain(NODES, q=0.15),
    "uniform": Chain(NODES, laws.Attach(laws.NegativeBinomial(2.0, 1.5))),
    "preferential": Chain(NODES, laws.Attach(SOME, RICH), laws.Preferential(-1.0)),
    "barabasi_albert": Chain(NODES, laws.BarabasiAlbert(2)),
    "tables": Chain(
        NODES, laws.Attach(laws.Counts((1, 0, 3, 2)), laws.ByDegree((1, 4, 2))), BINNED
    ),
    "mixture": Chain(
        NODES,
        laws.Attach(laws.Fixed(3), laws.Mixture((RICH, YOUNG, laws.Triadic()), (0.3, 0.3, 0.4))),
        laws.Ageing(-4.0),
    ),
    "edge_steps": Chain(EDGES, COIN, returning=0.3),
    "weighted_edges": Chain(
        EDGES,
        COIN,
        new_edge=laws.NewEdge(RICH, laws.Mixture((YOUNG, laws.Triadic()), (0.5, 0.5)), loops=0.2),
        edge_removal=laws.Preferential(2.0),
    ),
    "ageing_edges": Chain(EDGES, COIN, new_edge=laws.NewEdge(target=RICH), edge_removal=BINNED),
    "directed": Chain(
        EDGES,
        laws.Attach(
            SOME, laws.Mixture((laws.Preferential(degree="in"), laws.Copying()), (0.6, 0.4))
        ),
        incoming=laws.Independent(0.1),
        new_edge=laws.NewEdge(
            laws.Preferential(degree="out"), laws.Mixture((RICH, laws.Copying()), (0.5, 0.5)), 0.1
        ),
        edge_removal=YOUNG,
        directed=True,
    ),
    "directed_plain": Chain(NODES, COIN, incoming=laws.Attach(SOME), returning=0.5, directed=True),
    "multigraph": Chain(EDGES, COIN, new_edge=laws.NewEdge(loops=0.2), multigraph=True),
    "directed_multigraph": Chain(
        EDGES,
        COIN,
        new_edge=laws.NewEdge(RICH, laws.Mixture((RICH, laws.Triadic()), (0.5, 0.5)), 0.2),
        edge_removal=RICH,
        directed=True,
        multigraph=True,
    ),
}

# Chains that need version 2 of the model file.
LEVELLED = Schedule(
    EDGES.add, EDGES.remove, add_edge=0.25, remove_edge=0.15, edge_exponent=1.5, edge_scale=2
)
VERSION_2_CHAINS = {
    "by_edges": Chain(LEVELLED, laws.Attach(laws.Counts((2, 0, 1), tail=0.6))),
    "by_edges_directed": Chain(LEVELLED, COIN, new_edge=laws.NewEdge(loops=0.2), directed=True),
    "by_edges_multigraph": Chain(LEVELLED, COIN, multigraph=True),
}
