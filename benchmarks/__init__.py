"""Quorum's benchmarks. Each module here is one benchmark, and has `run(options)`, which yields figures."""
