"""Quorum's benchmarks. Each module here is one, and has `run(options)`, which yields figures."""
