"""Fitting chains to histories: each role's laws are estimated, ranked and checked."""
