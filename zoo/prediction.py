"""Predict with a trained run, from files or from Python."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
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
from zoo.data.user.inputs import Chunk, graph_chunk, molecule_chunks, open_input
from zoo.data.user.sources import DGLGraphs
from zoo.errors import ZooError
from zoo.graph import GraphBatch
from zoo.trained import Model, load_members
from zoo.training.device import choose_device
from zoo.training.failures import explaining_failures
from zoo.training.loader import cuts
from zoo.training.run_folder import require_spare
from zoo.training.tasks import Binary, Multiclass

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
    - ``emb_0``, ``emb_1`` and so on, with ``embeddings``: what the head gets;
    - ``warning`` and ``error``: why a prediction is doubtful, or why there is none.
    """

    def __init__(self, run: str | Path, device: str | None = None, *, embeddings: bool = False) -> None:
        self.run, self.members, self.embeddings = run, load_members(run), embeddings
        self.device = choose_device(device, self.members[0])
        inputs = [member.to(self.device).info.inputs for member in self.members]
        # Each member drew its own training split.
        seen = {"elements": sorted({name for own in inputs for name in own.get("elements", ())})}
        self.info = replace(self.members[0].info, inputs=inputs[0] | (seen if seen["elements"] else {}))

    def predict_smiles(self, smiles: Iterable[str]) -> pd.DataFrame:
        """Predict molecules. What is not text, such as a missing value in a pandas column, gets an ``error``."""
        texts = [smiles] if isinstance(smiles, str) else smiles
        rows = (Row(0, [text if isinstance(text, str) else ""]) for text in texts)
        return self._frame(["smiles"], molecule_chunks(rows, 0, self.info))

    def predict_graphs(self, graphs: dgl.DGLGraph | Iterable[dgl.DGLGraph]) -> pd.DataFrame:
        """Predict DGL graphs, batched or not, whose ``feat`` is like the training data's."""
        listed = dgl.unbatch(graphs) if isinstance(graphs, dgl.DGLGraph) else list(graphs)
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
        require_spare(out, [source, *others], self.run)
        (names, tables), total, failed = self._tables(chunks), 0, 0

        def rows() -> Iterator[list[Any]]:
            nonlocal total, failed
            with tqdm(desc="Predicting", unit=" rows", leave=False, disable=None) as progress:
                for chunk, columns in tables:
                    for row, *added in zip(chunk.rows, *map(_cells, columns), strict=True):
                        total, failed = total + 1, failed + bool(added[-1])
                        if added[-1] and failed <= FAULTS_SHOWN:
                            log.warning("%s: %s", f"{source}:{row.line}" if row.line else f"Row {total}", added[-1])
                        yield [*row.cells[:-1], row.cells[-1] + row.surplus, *added]
                    progress.update(len(chunk.rows))
            if failed == total:
                raise ZooError(f"{source}: none of its {total} rows could be predicted, so nothing was written.")

        write_table(out, header + [_beside(header, name) for name in names], rows())
        seconds = time.perf_counter() - start
        rest = f" The last column says why {failed:,} got none." if failed else ""
        log.info(f"Wrote {out}: predictions for {total - failed:,} of {total:,} rows, in {seconds:.1f} s.{rest}")
        return total - failed

    def _columns(self, chunk: Chunk) -> dict[str, np.ndarray]:
        info = self.info
        found = np.array([self._outputs(member, chunk.graphs) for member in self.members] if chunk.graphs else [])
        rows = np.full((len(self.members), len(chunk.rows), found.shape[-1] or info.outputs), np.nan, np.float32)
        rows[:, chunk.positions] = found.reshape(len(rows), len(chunk.positions), rows.shape[2])
        each, embedded = rows[..., : info.outputs], np.hstack(list(rows[..., info.outputs :]))
        failed = ~np.isfinite(each).all((0, 2))
        each[:, failed] = np.nan
        values, spreads = {}, {}
        probabilities: dict[str, np.ndarray] = {}
        multi_class = isinstance(self.members[0].task, Multiclass)
        for index, target in enumerate(info.targets):
            own = each if multi_class else each[..., index, None]
            if isinstance(self.members[0].task, Binary):
                own = np.concatenate([1 - own, own], axis=2)
            mean = own.mean(0)
            best = mean.argmax(1)
            values[f"pred_{target}"] = mean[:, 0]
            if mean.shape[1] > 1:
                classes = np.array(info.class_names, dtype=object)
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
        spreads |= {f"emb_{at}": column for at, column in enumerate(embedded.T)}
        return values | probabilities | spreads | {"warning": warnings, "error": np.array(errors, object)}

    @torch.no_grad()
    def _outputs(self, member: Model, graphs: GraphStore) -> np.ndarray:
        """A row of values or probabilities for each graph or node, and then its embedding."""

        def rows(g: GraphBatch) -> torch.Tensor:
            return torch.cat(member.predict_and_embed(g, self.info.level), 1) if self.embeddings else member.predict(g)

        starts = cuts(graphs.node_counts.double().numpy() ** 2 / BATCH_PAIRS[self.device.type])
        with explaining_failures(member.network, "Predict smaller graphs, or use another --device."):
            return (
                torch.cat([rows(graphs.take(part)) for part in np.split(np.arange(len(graphs)), starts)]).cpu().numpy()
            )

    def _tables(self, chunks: Iterable[Chunk]) -> tuple[list[str], Iterator[tuple[Chunk, list[np.ndarray]]]]:
        """The names of the added columns, and each chunk with them. Only a graph shows how many they are."""
        tables, held = ((chunk, self._columns(chunk)) for chunk in chunks), []
        for table in tables:
            held.append(table)
            if table[0].graphs or not self.embeddings:
                break
        names = list(held[-1][1] if held else self._columns(Chunk([], None, np.arange(0))))
        return names, (
            (chunk, [columns.get(name, np.full(len(chunk.rows), np.nan)) for name in names])
            for chunk, columns in chain(held, tables)
        )

    def _frame(self, header: list[str], chunks: Iterable[Chunk]) -> pd.DataFrame:
        names, tables = self._tables(chunks)
        frames = [
            pd.DataFrame([row.cells for row in chunk.rows], columns=header).join(
                pd.DataFrame(dict(zip(names, columns, strict=True)))
            )
            for chunk, columns in tables
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=header + names)


def _beside(header: list[str], name: str) -> str:
    """The input's own columns keep their names."""
    while name in header:
        log.warning(f"The input already has a column '{name}', so the new one is '{name}_new'.")
        name += "_new"
    return name


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype == object:
        return [cell or "" for cell in column]
    return np.where(np.isnan(column), "", column.astype(str)).tolist()  # the shortest text that is the same float32
