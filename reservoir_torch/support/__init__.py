"""What every room needs: checks, threads, compiling, settings and safe writing."""
