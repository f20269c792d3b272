"""Predict with a trained run, from files or from Python."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from zoo.data.io.numbers import Decimal
from zoo.data.io.tables import Row, write_table
from zoo.data.store import GraphStore
from zoo.data.transformed import transform_store
from zoo.data.user.inputs import Chunk, graph_chunk, molecule_chunks, open_input
from zoo.data.user.scaling import scale_features
from zoo.data.user.sources import DGLGraphs
from zoo.errors import ZooError
from zoo.experiment import Trained, load_trained
from zoo.training.failures import explaining_failures
from zoo.training.loader import cuts
from zoo.training.run_folder import require_spare

log = logging.getLogger(__name__)

BATCH_PAIRS = {"cpu": 1 << 16, "cuda": 1 << 21}
"""Node pairs in a batch: few enough for a CPU's cache, and enough to fill a GPU."""
FAULTS_SHOWN = 10


class Predictor:
    """The best weights of a run folder, or the ensemble of a ``--seeds`` folder. No training data is needed.

    Every result has one row for each row of the input, in order, with these columns:

    - ``pred_<target>``: a value in the units of the training labels, or the name of a class;
    - ``prob_<target>_<class>``: the probability of each class, or of the second of two;
    - ``std_<target>``, for an ensemble: the standard deviation of its members' values, or of their probabilities
      for the predicted class;
    - ``warning`` and ``error``: why a prediction is doubtful, or why there is none.
    """

    def __init__(self, run: str | Path, device: str | None = None) -> None:
        self.members: list[Trained] = load_trained(run, device)
        self.info = self.members[0].info
        if "elements" in self.info.inputs:  # each seed drew its own training split
            self.info.inputs["elements"] = sorted(
                {e for member in self.members for e in member.info.inputs["elements"]}
            )

    def predict_smiles(self, smiles: Iterable[str]) -> pd.DataFrame:
        """Predict molecules. What is not text, such as a missing value in a pandas column, gets an ``error``."""
        texts = [smiles] if isinstance(smiles, str) else smiles
        rows = (Row(0, [text if isinstance(text, str) else ""]) for text in texts)
        return self._frame(["smiles"], molecule_chunks(rows, 0, self.info))

    def predict_graphs(self, graphs: dgl.DGLGraph | Sequence[dgl.DGLGraph]) -> pd.DataFrame:
        """Predict DGL graphs, batched or not, whose ``feat`` is like the training data's."""
        listed = dgl.unbatch(graphs) if isinstance(graphs, dgl.DGLGraph) else graphs
        header, chunk = graph_chunk(DGLGraphs(listed, {}, "the input"), self.info)
        return self._frame(header, [chunk]).astype(dict.fromkeys(header, int))

    def predict_file(
        self, path: str | Path, out: str | Path, smiles: str | None = None, decimal: Decimal = None
    ) -> int:
        """Write a CSV file that adds predictions to the columns of ``path``, and return how many rows got one.

        Args:
            path: A table of SMILES; a ``CSVDataset`` folder; or a ``.bin`` file of DGL graphs.
            out: A file, which is replaced only when the new one is complete; a pipe; or ``-``.
            smiles: The SMILES column. By default it has the name it had in training, or ``smiles``.
            decimal: The decimal mark of a folder's features, where its tables do not show it.
        """
        start, out = time.perf_counter(), Path(out).expanduser()
        (source, *others), header, chunks = open_input(Path(path).expanduser(), self.info, smiles, decimal)
        require_spare(out, [source, *others, Path(str(self.members[0].recipe["data"].get("path"))).expanduser()])
        total = failed = 0

        def rows() -> Iterator[list[Any]]:
            nonlocal total, failed
            with tqdm(desc="Predicting", unit=" rows", leave=False, disable=None) as progress:
                for chunk in chunks:
                    columns = self._columns(chunk)
                    for row, *added in zip(chunk.rows, *map(_cells, columns.values()), strict=True):
                        total, failed = total + 1, failed + bool(added[-1])
                        if added[-1] and failed <= FAULTS_SHOWN:
                            log.warning("%s: %s", f"{source}:{row.line}" if row.line else f"Row {total}", added[-1])
                        yield [*row.cells[:-1], row.cells[-1] + row.surplus, *added]
                    progress.update(len(chunk.rows))
            if failed == total:
                raise ZooError(f"{source}: none of its {total} rows could be predicted, so nothing was written.")

        write_table(out, header + self._names(header), rows())
        seconds = time.perf_counter() - start
        rest = f" The last column says why {failed:,} got none." if failed else ""
        log.info(f"Wrote {out}: predictions for {total - failed:,} of {total:,} rows, in {seconds:.1f} s.{rest}")
        return total - failed

    def _columns(self, chunk: Chunk) -> dict[str, np.ndarray]:
        info = self.info
        each = np.full((len(self.members), len(chunk.rows), info.outputs), np.nan, np.float32)
        if chunk.graphs is not None:
            each[:, chunk.positions] = [_outputs(member, chunk.graphs) for member in self.members]
        failed = ~np.isfinite(each).all((0, 2))
        each[:, failed] = np.nan
        values, spreads = {}, {}
        probabilities: dict[str, np.ndarray] = {}
        multi_class = info.loss.endswith("cross_entropy")
        for index, target in enumerate(info.targets):
            own = each if multi_class else each[..., index, None]
            if info.loss.endswith("binary"):
                own = np.concatenate([1 - own, own], axis=2)
            mean = own.mean(0)
            best = mean.argmax(1)
            values[f"pred_{target}"] = mean[:, 0]
            if mean.shape[1] > 1:
                classes = np.array(info.classes or [str(number) for number in range(mean.shape[1])], dtype=object)
                values[f"pred_{target}"] = np.where(failed, None, classes[best])  # type: ignore[call-overload]
                shown = range(len(classes)) if multi_class else [1]
                probabilities |= {f"prob_{target}_{classes[number]}": mean[:, number] for number in shown}
            if len(self.members) > 1:
                spreads[f"std_{target}"] = own[:, np.arange(len(best)), best].std(0, ddof=1)
        warnings = np.full(len(failed), "", object)
        warnings[chunk.positions] = chunk.warnings
        errors = [
            row.fault or ("the model's output is not finite" if bad else "")
            for row, bad in zip(chunk.rows, failed, strict=True)
        ]
        return values | probabilities | spreads | {"warning": warnings, "error": np.array(errors, object)}

    def _names(self, header: list[str]) -> list[str]:
        """The names of the added columns. The input's own columns keep theirs."""
        names = []
        for name in self._columns(Chunk([], None, np.arange(0))):
            while name in header:
                log.warning(f"The input already has a column '{name}', so the new one is '{name}_new'.")
                name += "_new"
            names.append(name)
        return names

    def _frame(self, header: list[str], chunks: Iterable[Chunk]) -> pd.DataFrame:
        frames = [
            pd.DataFrame([row.cells for row in chunk.rows], columns=header).assign(**self._columns(chunk))
            for chunk in chunks
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=header + self._names(header))


def _outputs(member: Trained, graphs: GraphStore) -> np.ndarray:
    """A row of values or probabilities for each graph or node. Each member scales the features its own way."""
    graphs = transform_store(scale_features(graphs, member.info.inputs), member.pipeline.per_graph)
    starts = cuts(graphs.node_counts.double().numpy() ** 2 / BATCH_PAIRS[member.device.type])
    with explaining_failures(member.model, "Predict smaller graphs, or use another --device."):
        outputs = [member.predict(graphs.take(part)) for part in np.split(np.arange(len(graphs)), starts)]
    return torch.cat(outputs).cpu().numpy()


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype == object:
        return [cell or "" for cell in column]
    return np.where(np.isnan(column), "", column.astype(str)).tolist()  # the shortest text that is the same float32
