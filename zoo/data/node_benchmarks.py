"""The node classification benchmarks of GrokFormer's paper, and their close relatives."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data import node_formats as formats
from zoo.data.files import Remote, dgl_url, fetch
from zoo.data.node_checksums import SHA256
from zoo.data.node_dataset import NodeDataset, NodeGraph

_GITHUB = "https://github.com"
_OFFLINE = "Without a network, this trains on a generated graph: zoo train grokformer_generated"


def _fetch(folder: str, official: list[Remote], *mirrors: list[Remote]) -> list[Path]:
    sums = (SHA256.get(f"{folder}/{remote.name}") for remote in official)
    checked = [remote._replace(checksum=sha and f"sha256:{sha}") for remote, sha in zip(official, sums, strict=True)]
    return list(fetch(folder, checked, *mirrors, instead=_OFFLINE).values())


class _Planetoid(NodeDataset):
    dgl_name: ClassVar[str]

    @classmethod
    def files(cls) -> list[Path]:
        name, url = cls.__name__.lower(), f"{_GITHUB}/kimiyoung/planetoid/raw/master/data"
        official = [Remote(f"ind.{name}.{part}", f"{url}/ind.{name}.{part}") for part in formats.PLANETOID_PARTS]
        archive = dgl_url(f"{cls.dgl_name}.zip")
        return _fetch(
            name, official, [Remote(f"ind.{cls.dgl_name}.{part}", archive) for part in formats.PLANETOID_PARTS]
        )

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_planetoid(files)


class Cora(_Planetoid):
    """2,708 papers and their citations; the topic of each from its words."""

    features, classes, dgl_name = 1433, 7, "cora_v2"


class Citeseer(_Planetoid):
    """3,327 papers and their citations; the topic of each from its words."""

    features, classes, dgl_name = 3703, 6, "citeseer"


class Pubmed(_Planetoid):
    """19,717 papers on diabetes and their citations; the topic of each from its words."""

    features, classes, dgl_name = 500, 3, "pubmed"


class _GeomGCN(NodeDataset):
    classes = 5
    revision: ClassVar[str] = "master"

    @classmethod
    def files(cls) -> list[Path]:
        name = cls.__name__.lower()
        theirs, url = (
            "film" if cls is Actor else name,
            f"https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/{cls.revision}",
        )
        graph = ["out1_graph_edges.txt", "out1_node_feature_label.txt"]
        splits = [f"{theirs}_split_0.6_0.2_{index}.npz" for index in range(10)]
        official = [Remote(file, f"{url}/new_data/{theirs}/{file}") for file in graph]
        official += [Remote(file, f"{url}/splits/{file}") for file in splits]
        return _fetch(
            name, official, [Remote(file.replace(theirs, name), dgl_url(f"{name}.zip")) for file in graph + splits]
        )

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_geom_gcn(files, cls.features, lists_ones=cls is Actor)


class Texas(_GeomGCN):
    """183 university web pages and their links; the kind of each page from its words."""

    features = 1703


class Cornell(_GeomGCN):
    """183 university web pages and their links; the kind of each page from its words."""

    features = 1703


class Wisconsin(_GeomGCN):
    """251 university web pages and their links; the kind of each page from its words."""

    features = 1703


class Actor(_GeomGCN):
    """7,600 actors, joined where they share a Wikipedia page; the category of each from its keywords."""

    features = 932


class Chameleon(_GeomGCN):
    """2,277 Wikipedia pages and their links; the traffic of each. Duplicate nodes leak labels."""

    features, revision = 2325, "f1fc0d14b3b019c562737240d06ec83b07d16a8f"


class Squirrel(_GeomGCN):
    """5,201 Wikipedia pages and their links; the traffic of each. Duplicate nodes leak labels."""

    features, revision = 2089, Chameleon.revision


class _Filtered(NodeDataset):
    classes = 5
    folder: ClassVar[str]

    @classmethod
    def files(cls) -> list[Path]:
        url = f"{_GITHUB}/yandex-research/heterophilous-graphs/raw/main/data/{cls.folder}.npz"
        return _fetch(cls.folder, [Remote(f"{cls.folder}.npz", url)])

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_filtered(files[0])


class ChameleonFiltered(_Filtered):
    """The 890 nodes of Chameleon that are left without its duplicates."""

    features, folder = 2325, "chameleon_filtered"


class SquirrelFiltered(_Filtered):
    """The 2,223 nodes of Squirrel that are left without its duplicates."""

    features, folder = 2089, "squirrel_filtered"


class _GNNBenchmark(NodeDataset):
    has_public_split = False
    name: ClassVar[str]
    dgl_name: ClassVar[str]

    @classmethod
    def files(cls) -> list[Path]:
        official = Remote(f"{cls.name}.npz", f"{_GITHUB}/shchur/gnn-benchmark/raw/master/data/npz/{cls.name}.npz")
        return _fetch(cls.__name__.lower(), [official], [Remote(f"{cls.dgl_name}.npz", dgl_url(f"{cls.dgl_name}.zip"))])

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_gnn_benchmark(files[0])


class Photo(_GNNBenchmark):
    """7,650 products that are bought together; the category of each from its reviews."""

    features, classes, name, dgl_name = 745, 8, "amazon_electronics_photo", "amazon_co_buy_photo"


class Physics(_GNNBenchmark):
    """34,493 physicists and who wrote with whom; the field of each from their keywords."""

    features, classes, name, dgl_name = 8415, 5, "ms_academic_phy", "coauthor_physics"


class WikiCS(NodeDataset):
    """11,701 Wikipedia articles on computer science and their links; the branch of each from its word vectors."""

    features, classes = 300, 10

    @classmethod
    def files(cls) -> list[Path]:
        official = Remote("data.json", f"{_GITHUB}/pmernyei/wiki-cs-dataset/raw/master/dataset/data.json")
        return _fetch("wikics", [official], [Remote("data.json", dgl_url("wiki_cs.zip"))])

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_wiki_cs(files[0])


class Penn94(NodeDataset):
    """41,554 students and their Facebook friendships; the reported gender of each."""

    features, classes = 4814, 2

    @classmethod
    def files(cls) -> list[Path]:
        url, splits = f"{_GITHUB}/CUAI/Non-Homophily-Large-Scale/raw/master/data", "fb100-Penn94-splits.npy"
        graph = Remote("Penn94.mat", f"{url}/facebook100/Penn94.mat")
        return _fetch("facebook100", [graph, Remote(splits, f"{url}/splits/{splits}")])

    @classmethod
    def read(cls, files: list[Path]) -> NodeGraph:
        return formats.read_facebook100(*files)

    def paper_split(self, labels: np.ndarray, public: np.ndarray, seed: int) -> np.ndarray:
        """Here the paper uses the first public split for every run."""
        return public[0]
