"""Encoders: from a dataset's features and the positional encodings to the model's width."""
