"""A race of our public API against other reservoir libraries, on the CPU."""
