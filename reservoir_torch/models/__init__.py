"""What users fit: networks, ensembles and classifiers."""
