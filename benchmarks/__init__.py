"""Benchmarks of reservoir_torch: against its peers, and against the hardware."""
