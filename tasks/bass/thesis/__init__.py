"""The network and the corpus of Kuqi's thesis."""
