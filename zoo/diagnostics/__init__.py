"""What a model has learned: weight spectra, plots and the report."""
