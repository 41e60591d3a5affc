"""Scores for predictions, and measures of layers."""
