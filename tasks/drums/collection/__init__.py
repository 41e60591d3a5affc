"""The sounds that the shipped classifier learns from, gathered from freely licensed packages."""
