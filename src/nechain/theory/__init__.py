"""What a chain implies: stationary distributions, entropy rates, property chains and timing.

Numbers of sections, definitions, theorems and equations are those of Farzaneh and Coon, "An
Information Theory Approach to Network Evolution Models" (2022), called "the paper" here.

`chain` offers all of it as methods. Results are in closed form for the Erdős-Rényi chain, exact by
`enumeration` for small chains, and otherwise estimated by `monte_carlo`.
"""
