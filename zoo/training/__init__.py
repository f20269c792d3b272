"""The Trainer, its tasks and its checkpoints."""
