"""Hydra configs. Hydra finds a folder in an installed package only if it has this file."""
