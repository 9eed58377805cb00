"""Benchmarks. Each module in `suites` has ``measure(data)``, which yields its figures."""
