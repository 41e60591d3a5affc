"""The drum models on real audio: quality beside baselines, speed, memory and latency."""
