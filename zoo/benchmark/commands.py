"""Each command as a user runs it, on an input and on one ten times as large."""

from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import dgl
import numpy as np
import torch

from zoo.benchmark import Options, baseline
from zoo.benchmark.processes import run_command

FRAGMENTS = ["C", "CC", "CO", "CN", "C(=O)", "C(F)", "C(Cl)", "c1ccccc1", "c1ccncc1", "C1CCOC1", "C(C)", "CS"]


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for label, words in _commands(folder, options.device):
            cost = run_command(words, {"ZOO_CACHE": str(folder / "cache")}, fails="syntax error" in label)
            megabytes = cost.peak_bytes / 1e6 if cost.seconds > 1 else ""
            yield {"command": label, "seconds": cost.seconds, "peak MB": megabytes}


def _commands(folder: Path, device: str) -> Iterator[tuple[str, list[str]]]:
    def train(recipe: str, out: str, *overrides: str) -> list[str]:
        return ["train", recipe, "train.epochs=1", *overrides, "--device", device, "--out", str(folder / out)]

    yield "--help", ["--help"]
    (folder / "broken.yaml").write_text("model: [")
    yield "a recipe's syntax error", ["train", str(folder / "broken.yaml")]
    yield "show", ["show", "sga_mnist"]
    for graphs in (400, 4000):
        limit = f"data.limit={graphs}"
        yield f"build {graphs:,} training digits and train an epoch", train("sga_mnist_quick", f"cold{graphs}", limit)
        yield "the same from the cache", train("sga_mnist_quick", f"warm{graphs}", limit)
    for nodes in (60, 600):
        path = _write_graphs(folder / f"{nodes}.bin", nodes)
        yield f"predict 20 graphs of {nodes} nodes", ["predict", f"{folder}/warm400", path, "--out", f"{path}.csv"]
    for rows in (500, 5000):
        data = f"data.path={_write_molecules(folder / f'{rows}.csv', rows)}", "data.targets=[y]"
        yield f"read {rows:,} molecules and train an epoch", train("sga_molecules", f"molecules{rows}", *data)
    for rows in (2000, 20_000):
        path = _write_molecules(folder / f"{rows}.csv", rows)
        yield f"predict {rows:,} molecules", ["predict", f"{folder}/molecules500", path, "--out", f"{path}.csv"]
    small = ["--base", "sga_mnist_quick", "data.limit=32", "train.epochs=1", "--seeds", "0", "1", "--devices", device]
    yield "a sweep of 12 one-step runs", ["sweep", "mnist_ablations", *small, "--out", f"{folder}/sweep"]
    yield "diagnose, with the report", ["diagnose", f"{folder}/warm4000"]
    yield "plot a molecule", ["plot", "--smiles", "c1ccc(cc1)-c1ccccn1", "--out", f"{folder}/plots"]


def _write_graphs(path: Path, nodes: int) -> str:
    rng = np.random.default_rng(0)
    graphs = [dgl.graph(baseline.knn_graph(rng, nodes)[1:]) for _ in range(20)]
    for g in graphs:
        g.ndata["feat"], g.edata["feat"] = torch.rand(nodes, 3), torch.rand(g.num_edges(), 1)
    dgl.save_graphs(str(path), graphs)
    return str(path)


def _write_molecules(path: Path, rows: int) -> str:
    """Chains of six fragments, of about 17 atoms."""
    chains = map("".join, islice(product(FRAGMENTS, repeat=6), 0, 149 * rows, 149))
    path.write_text("smiles,y\n" + "".join(f"{smiles},{len(smiles) / 7}\n" for smiles in chains))
    return str(path)
