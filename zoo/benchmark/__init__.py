"""Timings beside the authors' way of computing each model.

A suite is a module of this package with ``run(cases, options)``, which yields the rows of a table as dictionaries.
``cases`` is empty for the suite's default set.
"""

from dataclasses import dataclass

SUITES = {
    "step": "a training step of SGA-Former and GRIT: time and peak memory",
    "gpu": "the whole bring-up of a GPU: tests, steps and a short training, as one table for a bug report",
    "counts": "a training step on a simulated GPU: launches, bytes, waits for the device and peak memory",
    "floor": "a training step beside the time of its matrix products alone",
    "variants": "a training step with one part changed, beside the stock step",
    "blocks": "forward and backward of one block, called on a DGL graph",
    "transforms": "walk encodings, spectral metrics and the pruner",
    "commands": "each command from start to end, on an input and on one ten times as large",
    "nodes": "a full-graph epoch of GrokFormer: a step and an evaluation",
    "scale": "GrokFormer on generated graphs of up to a million nodes: time and peak memory",
    "gps": "a training step of GraphGPS, beside PyTorch Geometric",
    "spectra": "the weight spectra of a whole model, beside WeightWatcher",
    "recording": "what recording the spectra adds to an epoch, and the time for the report",
    "predict": "prediction beside the baseline's forward pass, and molecules a second from CSV to CSV",
    "molecules": "test scores and CPU time on MoleculeNet, beside chemprop and trees on descriptors",
    "own_graph": "test scores of grokformer_custom on five graphs, beside boosted trees on the neighbours' means",
}


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    repeats: int = 5
    batch_size: int | None = None
