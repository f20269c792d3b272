"""Made-up datasets of a few graphs, in the layouts that the benchmarks are published in."""

import gzip
import pickle
import zipfile

import dgl
import numpy as np
import pandas as pd
import torch

from zoo.data.published.images import CIFAR10_FILES
from zoo.data.published.moleculenet import SCORED
from zoo.data.published.peptides import SHAPES

SMILES = ["CCO", "c1ccccc1O", "CC(=O)[O-]", "C[C@H](N)C(=O)O", "C/C=C/C#N", "c1cc[nH]c1", "CC[NH3+]", "ClCCBr"]


def folder(root, name):
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name


def ring(n):
    nodes = torch.arange(n)
    return dgl.graph((torch.cat([nodes, nodes.roll(1)]), torch.cat([nodes.roll(1), nodes])))


def superpixel_samples(channels, side, sizes):
    rng = np.random.default_rng(0)
    return [
        (rng.random((n, channels), np.float32), side * rng.random((n, 2), np.float32), np.arange(n, dtype=np.int32))
        for n in sizes
    ]


def superpixels(root):
    with zipfile.ZipFile(folder(root, "superpixels") / "superpixels.zip", "w") as archive:
        for stem, channels, side in [("mnist_75sp", 1, 28), ("cifar10_150sp", 3, 32)]:
            for part, sizes in [("train", [12] * 20), ("test", [30, 10, 9, 7, 2])]:
                content = np.arange(len(sizes), dtype=np.int32) % 10, superpixel_samples(channels, side, sizes)
                archive.writestr(f"superpixels/{stem}_{part}.pkl", pickle.dumps(content, protocol=2))


def mnist_images(root):
    rng = np.random.default_rng(0)
    for part, n in [("train", 10), ("t10k", 3)]:
        images = rng.integers(256, size=(n, 4, 4), dtype=np.uint8).repeat(7, 1).repeat(7, 2)
        header = np.array([2051, n, 28, 28], ">i4").tobytes()
        (folder(root, "mnist") / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + images.tobytes()))
        (root / "mnist" / f"{part}-labels-idx1-ubyte").write_bytes(
            np.array([2049, n], ">i4").tobytes() + bytes(range(n))
        )


def cifar10_images(root):
    """Each image is black, but for a red top half."""
    planes = np.zeros((3, 32, 32), np.uint8)
    planes[0, :16] = 255
    for label, name in enumerate(CIFAR10_FILES):
        (folder(root, "cifar10") / name).write_bytes(bytes([label]) + planes.tobytes())


def zinc_dgl(root):
    for part in ("train", "valid", "test"):
        graphs = [ring(n) for n in range(3, 7)]
        for g in graphs:
            g.ndata["feat"], g.edata["feat"] = torch.arange(g.num_nodes()), torch.ones(g.num_edges(), dtype=torch.int64)
        dgl.save_graphs(str(folder(root, "zinc12k") / f"ZincDGL_{part}.bin"), graphs, {"g_label": torch.arange(3.0, 7)})


def zinc_pickles(root, name="zinc_full"):
    molecules = [
        {
            "num_atom": n,
            "atom_type": torch.arange(n, dtype=torch.int8),
            "bond_type": 2 * (torch.arange(n)[:, None] - torch.arange(n)).abs().eq(1).to(torch.int8),
            "logP_SA_cycle_normalized": torch.tensor([float(n)]),
        }
        for n in range(3, 8)
    ]
    for part in ("train", "val", "test"):
        (folder(root, f"{name}/molecules") / f"{part}.pickle").write_bytes(pickle.dumps(molecules))
        (root / name / f"{part}.index").write_text("4,1\r\n")


def zinc_smiles(root):
    for part in ("train", "val", "test"):
        pd.DataFrame({"smiles": SMILES, "target": range(8)}).to_csv(folder(root, "zinc12k") / f"{part}.csv")


def block_models(root):
    for name, stem, kinds, classes in [("pattern", "SBM_PATTERN", 3, 2), ("cluster", "CLUSTER", 7, 6)]:
        graphs = [ring(n) for n in range(7, 10)]
        for g in graphs:
            g.ndata["feat"], g.ndata["label"] = g.nodes() % kinds, (g.nodes() % classes).short()
            g.edata["feat"] = torch.ones(g.num_edges(), 1)
        for part in ("train", "valid", "test"):
            dgl.save_graphs(str(folder(root, name) / f"{stem}_{part}.bin"), graphs)


def peptides(root):
    split = pickle.dumps({"train": np.array([7, 0, 1, 2]), "val": np.array([3, 4]), "test": np.array([5, 6])})
    table = pd.DataFrame({"smiles": SMILES, "labels": [str([row % 2] * 10) for row in range(8)]})
    table.to_csv(folder(root, "peptides_func") / "peptide_multi_class_dataset.csv.gz")
    (root / "peptides_func" / "splits_random_stratified_peptide.pickle").write_bytes(split)
    table = pd.DataFrame({"smiles": SMILES} | {name: np.arange(8) * (1 + len(name)) for name in SHAPES})
    table.to_csv(folder(root, "peptides_struct") / "peptide_structure_dataset.csv.gz")
    (root / "peptides_struct" / "splits_random_stratified_peptide_structure.pickle").write_bytes(split)


def pretraining_sources(root):
    """MOSES and MoleculeNet. The scored sets have alanine as a salt, and an ethanol with deuterium."""
    amides = [f"{'C' * left}C(=O)N{'C' * right}c1ccccc1" for left in range(1, 7) for right in range(1, 7)]
    pd.DataFrame({"SMILES": [*amides, "C[C@@H](N)C(=O)O"]}).to_csv(folder(root, "moses") / "test.csv", index=False)
    varied = {"tox21.csv.gz": SMILES, "clintox.csv.gz": ["not a molecule", "[Na+].[Cl-]"]}
    scored = {each.file: ["CC(N)C(=O)[O-].[Na+]", "[2H]OCC", "c1ccccc"] for each in SCORED.values()}
    for name, smiles in (varied | scored).items():
        table = pd.DataFrame({"mol" if name == "bace.csv" else "smiles": smiles})
        table.to_csv(folder(root, "moleculenet") / name, index=False)


def molecule_table(path, rows=20):
    """Alcohols of 1 to ``rows`` carbons, with a label of each kind."""
    sizes = np.arange(1, rows + 1)
    table = {
        "name": [f"C{n}" for n in sizes],
        "smiles": ["C" * n + "O" for n in sizes],
        "logS": 100.25 - 3 * sizes,
        "toxic": sizes % 2,
        "long": (sizes > rows // 2).astype(int),
        "state": np.array(["gas", "liquid", "solid"])[3 * (sizes - 1) // rows],
    }
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def graph_folder(path, graphs=10):
    """Directed paths of 1 to ``graphs`` nodes. The rows of different graphs are interleaved."""
    path.mkdir()
    nodes = [(g, n, f"{g}.5,{n}") for n in range(graphs) for g in range(n, graphs)]
    edges = [(g, n, n + 1, g + n / 4) for n in range(graphs) for g in range(n + 1, graphs)]
    pd.DataFrame(nodes, columns=["graph_id", "node_id", "feat"]).to_csv(path / "nodes.csv", index=False)
    pd.DataFrame(edges, columns=["graph_id", "src_id", "dst_id", "weight"]).to_csv(path / "edges.csv", index=False)
    pd.DataFrame({"graph_id": range(graphs), "label": np.arange(graphs) % 2}).to_csv(path / "graphs.csv", index=False)
    (path / "meta.yaml").write_text(
        "dataset_name: paths\nnode_data: [{file_name: nodes.csv}]\nedge_data: [{file_name: edges.csv}]\n"
        "graph_data: {file_name: graphs.csv}\n"
    )
    return path


def tu(root):
    g = dgl.batch([ring(3 + n) for n in range(30)])
    tables = {
        "A": [f"{src + 1}, {dst + 1}" for src, dst in zip(*(ends.tolist() for ends in g.edges()), strict=True)],
        "graph_indicator": np.arange(1, 31).repeat(g.batch_num_nodes().numpy()),
        "graph_labels": [-1, 1] * 15,
        "node_labels": np.arange(g.num_nodes()) % 2,
    }
    with zipfile.ZipFile(folder(root, "tu") / "MUTAG.zip", "w") as archive:
        for name, rows in tables.items():
            archive.writestr(f"MUTAG//MUTAG_{name}.txt", "\n".join(map(str, rows)))
