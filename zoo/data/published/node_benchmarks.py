"""The node classification benchmarks of GrokFormer's paper, and their close relatives."""

from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.io.downloads import Remote, dgl_url
from zoo.data.published import node_formats as formats
from zoo.data.published.base import published
from zoo.data.published.nodes import NodeBenchmark

_GITHUB = "https://github.com"
_fetch = partial(
    published, instead="Without a network, this trains on a generated graph: zoo train grokformer_generated"
)


class _Planetoid(NodeBenchmark):
    dgl_name: ClassVar[str]
    read = staticmethod(formats.read_planetoid)

    def files(self) -> list[Path]:
        name, url = type(self).__name__.lower(), f"{_GITHUB}/kimiyoung/planetoid/raw/master/data"
        official = [Remote(f"ind.{name}.{part}", f"{url}/ind.{name}.{part}") for part in formats.PLANETOID_PARTS]
        archive = dgl_url(f"{self.dgl_name}.zip")
        return _fetch(
            name, official, [Remote(f"ind.{self.dgl_name}.{part}", archive) for part in formats.PLANETOID_PARTS]
        )


class Cora(_Planetoid):
    """2,708 papers and their citations; the topic of each from its words."""

    features, classes, dgl_name = 1433, 7, "cora_v2"


class Citeseer(_Planetoid):
    """3,327 papers and their citations; the topic of each from its words."""

    features, classes, dgl_name = 3703, 6, "citeseer"


class Pubmed(_Planetoid):
    """19,717 papers on diabetes and their citations; the topic of each from its words."""

    features, classes, dgl_name = 500, 3, "pubmed"


class _GeomGCN(NodeBenchmark):
    classes = 5
    revision: ClassVar[str] = "master"

    def files(self) -> list[Path]:
        name = type(self).__name__.lower()
        theirs = "film" if isinstance(self, Actor) else name
        url = f"https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/{self.revision}"
        graph = ["out1_graph_edges.txt", "out1_node_feature_label.txt"]
        splits = [f"{theirs}_split_0.6_0.2_{index}.npz" for index in range(10)]
        official = [Remote(file, f"{url}/new_data/{theirs}/{file}") for file in graph]
        official += [Remote(file, f"{url}/splits/{file}") for file in splits]
        return _fetch(
            name, official, [Remote(file.replace(theirs, name), dgl_url(f"{name}.zip")) for file in graph + splits]
        )

    def read(self, files: list[Path]) -> formats.NodeGraph:
        return formats.read_geom_gcn(files, self.features, lists_ones=isinstance(self, Actor))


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


def heterophilous_file(name: str) -> list[Path]:
    """One of the graphs of Platonov et al. (arXiv:2302.11640)."""
    url = f"{_GITHUB}/yandex-research/heterophilous-graphs/raw/main/data/{name}.npz"
    return _fetch(name, [Remote(f"{name}.npz", url)])


class _Filtered(NodeBenchmark):
    classes = 5
    folder: ClassVar[str]
    read = staticmethod(formats.read_filtered)

    def files(self) -> list[Path]:
        return heterophilous_file(self.folder)


class ChameleonFiltered(_Filtered):
    """The 890 nodes of Chameleon that are left without its duplicates."""

    features, folder = 2325, "chameleon_filtered"


class SquirrelFiltered(_Filtered):
    """The 2,223 nodes of Squirrel that are left without its duplicates."""

    features, folder = 2089, "squirrel_filtered"


class _GNNBenchmark(NodeBenchmark):
    has_public_split = False
    name: ClassVar[str]
    dgl_name: ClassVar[str]
    read = staticmethod(formats.read_gnn_benchmark)

    def files(self) -> list[Path]:
        official = Remote(f"{self.name}.npz", f"{_GITHUB}/shchur/gnn-benchmark/raw/master/data/npz/{self.name}.npz")
        return _fetch(
            type(self).__name__.lower(), [official], [Remote(f"{self.dgl_name}.npz", dgl_url(f"{self.dgl_name}.zip"))]
        )


class Photo(_GNNBenchmark):
    """7,650 products that are bought together; the category of each from its reviews."""

    features, classes, name, dgl_name = 745, 8, "amazon_electronics_photo", "amazon_co_buy_photo"


class Physics(_GNNBenchmark):
    """34,493 physicists and who wrote with whom; the field of each from their keywords."""

    features, classes, name, dgl_name = 8415, 5, "ms_academic_phy", "coauthor_physics"


class WikiCS(NodeBenchmark):
    """11,701 Wikipedia articles on computer science and their links; the branch of each from its word vectors."""

    features, classes = 300, 10
    read = staticmethod(formats.read_wiki_cs)

    def files(self) -> list[Path]:
        official = Remote("data.json", f"{_GITHUB}/pmernyei/wiki-cs-dataset/raw/master/dataset/data.json")
        return _fetch("wikics", [official], [Remote("data.json", dgl_url("wiki_cs.zip"))])


class Penn94(NodeBenchmark):
    """41,554 students and their Facebook friendships; the reported gender of each."""

    features, classes = 4814, 2
    read = staticmethod(formats.read_facebook100)

    def files(self) -> list[Path]:
        url, splits = f"{_GITHUB}/CUAI/Non-Homophily-Large-Scale/raw/master/data", "fb100-Penn94-splits.npy"
        graph = Remote("Penn94.mat", f"{url}/facebook100/Penn94.mat")
        return _fetch("facebook100", [graph, Remote(splits, f"{url}/splits/{splits}")])

    def paper_split(self, labels: np.ndarray, public: np.ndarray, seed: int) -> np.ndarray:
        """Here the paper uses the first public split for every run."""
        return public[0]
