"""Blocks: runs of steps that each decode independently.

A history is cut into `sections`, and each is stored as a `block` under one of the `codecs`. Its
`pieces` hold the coded steps, their `labels`, and the `residual` that net form leaves out.
"""
