"""Small runs on each kind of a user's data, which a release has begun and saved in the golden folder."""

from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import torch

from zoo.prediction import Predictor

TINY = ["vars.dim=8", "vars.layers=1", "train.epochs=3"]
SGA = [*TINY, "vars.heads=2", "vars.attention_dropout=0"]
RUNS = {
    "molecules": ("sga_molecules", [*SGA, "data.path=mine.csv", "data.targets=[y]"]),
    "graphs": ("sga_graphs", [*SGA, "data.path=graphs"]),
    "nodes": ("grokformer_custom", [*TINY, "vars.hidden=4", "data.path=nodes"]),
    "nodes.bin": ("grokformer_custom", [*TINY, "vars.hidden=4", "data.path=nodes.bin"]),
}
ODD = ["[2H]C([2H])O", "C[C@H](N)C(=O)O", "[CH3:1][C@H]([CH3:2])O", "C/C=C/C", "CS(=O)C", "C[C@H]1CC[C@@H](C)CC1"]


def write_inputs(folder):
    rng = np.random.default_rng(0)
    smiles = [*ODD, *("C" * n + "O" for n in range(1, 15))]
    pd.DataFrame({"smiles": smiles, "y": [*rng.normal(size=19), ">10"]}).to_csv(folder / "mine.csv", index=False)
    g = dgl.graph((np.arange(40), np.arange(40) // 2))
    g.ndata["feat"], g.ndata["label"] = torch.arange(80.0).view(40, 2).cos() + 5, torch.arange(40) % 3
    dgl.save_graphs(str(folder / "nodes.bin"), [g])
    for name, graphs in ("graphs", 10), ("nodes", 1):
        (folder / name).mkdir()
        node, graph = np.divmod(np.arange(40), graphs)
        nodes = {"graph_id": graph, "node_id": node, "year": rng.normal(2000, 9, 40), "rare": (node % 4 == 0) * 70}
        edges = {"graph_id": graph, "src_id": node, "dst_id": node // 2, "size": rng.random(40) * 3}
        labelled = {"graphs": {"graph_id": range(10), "label": rng.normal(size=10)}} if graphs > 1 else {}
        for table, columns in ({"nodes": nodes | {"label": node % 3}, "edges": edges} | labelled).items():
            pd.DataFrame(columns).to_csv(folder / name / f"{table}.csv", index=False)
        meta = "dataset_name: mine\nnode_data: [{file_name: nodes.csv}]\nedge_data: [{file_name: edges.csv}]\n"
        (folder / name / "meta.yaml").write_text(meta + "graph_data: {file_name: graphs.csv}\n" * bool(labelled))


def predictions(run, name):
    Predictor(run, "cpu").predict_file("mine.csv" if name == "molecules" else name, Path("out.csv"))
    return pd.read_csv("out.csv").filter(regex="pred_|prob_").iloc[:8, -1].tolist()
