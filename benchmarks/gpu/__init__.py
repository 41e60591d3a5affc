"""The GPU tests and benchmarks, in one command."""
