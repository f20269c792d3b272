"""A recipe's model as an ordinary module on plain DGL graphs, fresh or with the weights of a run."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dgl
import torch
from torch import Tensor, nn

from zoo.assembly import build_dataset, build_model
from zoo.config.recipe import load_recipe, parse_recipe
from zoo.config.tree import Section
from zoo.data.dataset import DataInfo, Level
from zoo.data.store import GraphStore
from zoo.data.transformed import transform_store
from zoo.data.user.inputs import molecule_graphs
from zoo.data.user.scaling import scale
from zoo.errors import ZooError
from zoo.graph import Graph, GraphBatch, as_batch
from zoo.nn.heads import Head
from zoo.training.checkpoint import load_checkpoint
from zoo.training.run_folder import best_checkpoints
from zoo.training.tasks import Regression, task_of


class Model(nn.Module):
    """What :func:`load` and :func:`create_model` give. The recipe's transforms and the scaling of features are inside.

    It takes a DGL graph or a batch, on any device, whose ``feat`` is as it was in the training data.

    Attributes:
        network: The recipe's ``model``.
        info: The widths, the targets and the names of the classes.
    """

    def __init__(self, recipe: Section, info: DataInfo) -> None:
        super().__init__()
        self.recipe, self.info, self.task = recipe, info, task_of(info)
        self.network, self.pipeline = build_model(recipe, info)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(graphs, outputs)`` or ``(nodes, outputs)``: logits of classes, or values in the labels' units."""
        outputs = self.network(self._prepared(g))
        return self.task.predict(outputs) if isinstance(self.task, Regression) else outputs

    def predict(self, g: Graph) -> Tensor:
        """The same with probabilities in place of logits, as ``zoo predict`` writes them."""
        return self(g) if isinstance(self.task, Regression) else self.task.predict(self(g))

    def embed(self, g: Graph, level: Level = "graph") -> Tensor:
        """Return what the head gets: ``(graphs, dim)`` pooled as it pools, or ``(nodes, dim)``."""
        return self.predict_and_embed(g, level)[1]

    def predict_and_embed(self, g: Graph, level: Level) -> tuple[Tensor, Tensor]:
        """Both from one pass."""
        if level not in ("graph", "node"):
            raise ValueError(f"level must be 'graph' or 'node', got {level!r}")
        head, seen = getattr(self.network, "head", None), []
        with (
            head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[-1]))
            if head is not None
            else nullcontext()
        ):
            outputs = self.network(batch := self._prepared(g))
        if not seen or (level == "node" and len(seen[-1]) != batch.num_nodes):
            raise ZooError(f"{type(self.network).__name__} has no head that gets features of {level}s to embed them by")
        pool = getattr(head, "pool", Head(nn.Identity(), "graph", "mean").pool)
        pooled = level == "node" or len(seen[-1]) != batch.num_nodes
        return self.task.predict(outputs), seen[-1] if pooled else pool(batch, seen[-1])

    def molecules(self, smiles: Sequence[str]) -> dgl.DGLGraph:
        """A batch of molecules with the features that this model was trained on."""
        return molecule_graphs(smiles, self.info).take(range(len(smiles))).to_dgl()

    def _prepared(self, g: Graph) -> GraphBatch:
        self.info.check(batch := as_batch(g))
        device, dtype = self.task.mean.device, self.task.mean.dtype

        def scaled(kind: str, data: dict[str, Tensor]) -> dict[str, Tensor]:
            if "feat" not in data or not (described := getattr(self.info, f"{kind}_features")):
                return {}
            feat = scale(
                data["feat"] if data["feat"].dim() == 2 else data["feat"].unsqueeze(-1).flatten(1),
                kind,
                self.info.inputs,
            )
            return {"feat": feat.long() if isinstance(described, list) else feat.to(dtype)}

        batch = batch.with_data(scaled("node", batch.ndata), scaled("edge", batch.edata))
        if self.pipeline.per_graph:
            graphs = GraphStore.from_graphs(dgl.unbatch(batch.to("cpu").to_dgl()))
            batch = transform_store(graphs, self.pipeline.per_graph).take(range(len(graphs)))
        return self.pipeline(batch.to(device))


class Ensemble(nn.Module):
    """The mean of the runs in a folder of seeds or folds."""

    def __init__(self, members: Sequence[Model]) -> None:
        super().__init__()
        self.members, self.info, self.molecules = nn.ModuleList(members), members[0].info, members[0].molecules

    def forward(self, g: Graph) -> Tensor:
        return self.members[0].task.outputs_for(self.predict(g))

    def predict(self, g: Graph) -> Tensor:
        return torch.stack([member.predict(g) for member in self.members]).mean(0)

    def embed(self, g: Graph, level: Level = "graph") -> Tensor:
        """The members' embeddings, side by side."""
        return torch.cat([member.embed(g, level) for member in self.members], dim=1)


def create_model(recipe: str | Path, overrides: Sequence[str] = (), **data: Any) -> Model:
    """Build a recipe's model with fresh weights, for a training loop of your own.

    Args:
        recipe: A recipe file, or the name of a shipped one.
        overrides: Such as ``["vars.layers=3"]``.
        data: ``node_features``, ``edge_features``, ``outputs`` and ``level``, as in a recipe's ``$data``. What is
            left out is as in the recipe's dataset, or else no features and the level ``graph``.

    Example:
        >>> model = create_model("sga_graphs", ["vars.layers=1"], node_features=3, outputs=10)
        >>> g = dgl.graph(([0, 1], [1, 2]))
        >>> g.ndata["feat"] = torch.randn(3, 3)
        >>> model(g).shape, model.embed(g, level="node").shape
        (torch.Size([1, 10]), torch.Size([3, 32]))
    """
    tree, info = load_recipe(recipe, overrides), DataInfo("The model", 0, 0, 0, "graph", "mse", "rmse")
    if unknown := data.keys() - {"node_features", "edge_features", "outputs", "level"}:
        raise TypeError(f"create_model takes node_features, edge_features, outputs and level, and not {min(unknown)}")
    info = replace(info, level="node") if tree["data"]["_block_"] == "CustomGraph" else info
    with suppress(ZooError):  # a recipe for a user's data may name none
        own = build_dataset(tree).describe()
        info = replace(own, name=info.name, loss="mse", metric="rmse", classes=None)
    if not (info := replace(info, **data)).outputs:
        raise TypeError(f"{recipe} has no dataset of its own, so create_model needs outputs=")
    return Model(tree, info)


def load(run: str | Path) -> Model | Ensemble:
    """Open the best weights of a run, on the CPU and in evaluation mode.

    Args:
        run: A run folder, a checkpoint, or the name of a shipped model. A folder of seeds or folds gives their mean.
    """
    members = load_members(run)
    return members[0] if len(members) == 1 else Ensemble(members).eval()


def load_members(run: str | Path) -> list[Model]:
    return [load_model(file) for file in best_checkpoints(run)]


def load_model(file: Path) -> Model:
    weights, facts = load_checkpoint(file)
    with torch.random.fork_rng(devices=[]):
        model = Model(parse_recipe(facts["recipe"], str(file)), DataInfo(**facts["data"]))
    try:
        model.network.load_state_dict(weights)
    except RuntimeError as error:
        raise ZooError(f"{file}: these weights do not fit the model of their recipe. {str(error)[:400]}") from error
    return model.eval()
