from dataclasses import replace

import dgl
import networkx as nx
import numpy as np
import pytest

from zoo.cli import main
from zoo.commands.plot import pictures
from zoo.diagnostics import graph_figures
from zoo.graph import as_batch


def test_heat_maps_show_the_papers_metrics():
    adjacency = nx.to_numpy_array(nx.dodecahedral_graph(), nodelist=range(20))
    figure = graph_figures.heat_maps(replace(pictures.generated("dodecahedron"), ks=[2, 6]))
    assert len({ax.images[0].get_clim() for ax in figure.axes if ax.images}) == 1
    shown = {ax.get_title(): ax.images[0].get_array() for ax in figure.axes if ax.images}
    for branch, sign in ("low", 1), ("high", -1):
        expected = np.mean([np.linalg.matrix_power(sign * adjacency / 3, t) for t in range(1, 7)], axis=0)
        np.testing.assert_allclose(shown[f"{branch}-pass metric, k = 6"], expected, atol=1e-7)


def test_plot_writes_pictures_and_compares_the_graphs(tmp_path, capsys):
    pytest.importorskip("rdkit")
    assert main(["plot", "--smiles", "C", "[Na+].[Cl-]", "--k", "3", "--out", str(tmp_path)]) == 0
    kinds = "metrics", "heat-maps", "kept", "semicircle"
    names = {"filters", *(f"{graph}-{kind}" for graph in ("C", "Na_Cl") for kind in kinds)}
    assert {file.stem for file in tmp_path.iterdir() if file.read_bytes().startswith(b"\x89PNG")} == names
    assert "low, k = 3: yes" in capsys.readouterr().out


def test_a_datasets_graph_comes_with_its_classes():
    subject = pictures.from_recipe("gps_cluster", ["data._block_=CLUSTERGenerated", "data.limit=2"], 1)
    assert len(subject.labels) == subject.graph.num_nodes
    assert set(subject.labels) == set("012345")


def test_a_recipes_own_transforms_are_drawn_in_the_format_asked_for(tmp_path):
    keys = ["data._block_=tests.toys.Paths", "vars.k=4", "vars.keep=0.5"]
    assert main(["plot", "--recipe", "sga_mnist", *keys, "--format", "svg", "--out", str(tmp_path)]) == 0
    assert "keep = 0.5, k = 4" in next(tmp_path.glob("*-kept.svg")).read_text()
    looped = pictures.from_recipe("sga_mnist", [keys[0], "transforms=[{_block_: dgl.AddSelfLoop}]"], 0).graph
    assert looped.num_edges == 2 * looped.num_nodes - 1


def test_a_large_graph_is_cut_to_a_neighbourhood():
    part = pictures._neighbourhood(as_batch(dgl.from_networkx(nx.path_graph(2000))), centre=1000)
    assert (part.num_nodes, part.num_edges) == (pictures.NEIGHBOURHOOD, 2 * (pictures.NEIGHBOURHOOD - 1))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--generate", "cube"], "There are: communities"),
        (["--k", "0"], "--k: expected"),
        (["--keep", "30"], "--keep: expected"),
        (["--recipe", "gps_cluster_study", "data.limit=2", "--index", "2"], "training graphs 0 to 1"),
    ],
)
def test_bad_arguments_get_one_message(words, message, tmp_path, capsys):
    assert main(["plot", *words, "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err
