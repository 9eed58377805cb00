"""Compiled building blocks that know nothing of models.

`channel`, `decisions`, `subsets` and `adaptive_counts` put a model's random decisions to
`range_coder` or to `random`. `simd`, `fast_math` and `portable_math` give the same bits on every
processor. `graph` and `sum_tree` are data structures. `jit` and `numba_patches` compile them all.
"""
