"""Training on a table, and the experiments of Chris Kiefer's paper (NIME 2014)."""
