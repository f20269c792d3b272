"""A whole training step of the zoo's SGA-Former and GRIT, beside the baseline's on the same graphs."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import dgl
import numpy as np
import torch
from torch import nn

from zoo.assembly import build_model
from zoo.benchmark import Options, baseline
from zoo.benchmark.timing import side_by_side
from zoo.config.recipe import load_recipe
from zoo.data.dataset import DataInfo, Split
from zoo.data.store import GraphStore
from zoo.errors import ZooError
from zoo.stack import can_compile
from zoo.training.captured import CapturedTrainer, capture_obstacles, padding_pays
from zoo.training.device import choose_device
from zoo.training.memory import peak_bytes
from zoo.training.padded_loader import PaddedLoader
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep
from zoo.training.tasks import task_of
from zoo.transforms.pipeline import Pipeline

DEFAULT_CASES = ["sga_mnist", "grit_mnist", "sga_zinc", "sga_peptides_func"]
PAPER_BATCH_SIZES = {"sga_mnist": 64, "sga_zinc": 256, "sga_cifar10": 64, "sga_peptides_func": 32}
INFO = DataInfo("generated", 3, 0, 10, "graph", "cross_entropy", "accuracy")
STEPS_IN_A_ROW = 20
"""On a GPU, so that the host can run ahead as it does in training."""


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    if options.device == "cpu":
        for name in cases or DEFAULT_CASES:
            yield {"case": name} | _on_cpu(pair_case(name), options)
        return
    device = choose_device(options.device)
    for name in cases or PAPER_BATCH_SIZES:
        size = options.batch_size or PAPER_BATCH_SIZES.get(name, 64)
        yield {"case": name, "batch": size} | _on_gpu(pair_case(name), size, device, options.repeats, can_compile())


def summary(name: str, options: Options) -> str:
    """One case on a GPU as a line. It leaves out ``torch.compile``, which takes minutes."""
    row = _on_gpu(
        pair_case(name), PAPER_BATCH_SIZES.get(name, 64), choose_device(options.device), options.repeats, False
    )
    return ", ".join(f"{column} {value:.3g}" for column, value in row.items())


def pair_case(name: str) -> baseline.PairCase:
    if name not in baseline.PAIR_CASES:
        raise ZooError(f"unknown case {name!r}. The cases are: {', '.join(baseline.PAIR_CASES)}")
    return baseline.PAIR_CASES[name]


def case_edges(case: baseline.PairCase, count: int) -> list[baseline.Edges]:
    """The graphs that ``baseline.pair_step`` draws."""
    rng = np.random.default_rng(0)
    return [case.graph(rng, int(rng.integers(*case.nodes))) for _ in range(count)]


def case_graphs(case: baseline.PairCase, count: int) -> GraphStore:
    graphs = [dgl.graph((src, dst), num_nodes=nodes) for nodes, src, dst in case_edges(case, count)]
    for g in graphs:
        g.ndata["feat"] = torch.rand(g.num_nodes(), 3)
    return GraphStore.from_graphs(graphs)


def case_model(case: baseline.PairCase, edits: Sequence[str] = ()) -> tuple[nn.Module, Pipeline]:
    """The zoo's model with the sizes of the baseline's."""
    sizes = {"dim": case.width, "heads": case.heads, "layers": case.layers, "walk_steps": case.steps, "head_layers": 2}
    sizes_of_sga = {"k": case.hops, "keep": case.keep} if case.hops else {}
    overrides = [f"vars.{name}={value}" for name, value in (sizes | sizes_of_sga).items()]
    recipe = load_recipe("sga_mnist" if case.hops else "grit_mnist", [*overrides, "vars.attention_dropout=0.2", *edits])
    return build_model(recipe, INFO)


def _on_cpu(case: baseline.PairCase, options: Options) -> dict[str, object]:
    size = options.batch_size or 16
    store, labels = case_graphs(case, size), torch.randint(10, (size,))
    work: dict[str, Callable[[], object]] = {"baseline": baseline.pair_step(case, size, "cpu")}
    for precision in ("fp32", "bf16"):
        model, pipeline = case_model(case)
        step = TrainStep(model, task_of(INFO), TrainSettings(precision=precision))
        batch = pipeline(store.take(np.arange(size)))
        work[precision] = partial(lambda step, batch: step(replace(batch, derived={}), labels), step, batch)
    work["batching"] = lambda: pipeline(store.take(np.arange(size)))
    ms = side_by_side(work, options.repeats)
    memory = {name: peak_bytes(work[name], torch.device("cpu")) / 2**20 for name in ("baseline", "fp32", "bf16")}
    return _beside_baseline(ms, memory) | {"batching, % of a step": 100 * ms["batching"] / ms["fp32"]}


def _on_gpu(
    case: baseline.PairCase, size: int, device: torch.device, repeats: int, compiled: bool
) -> dict[str, object]:
    """The zoo's steps start from graphs on the host. The baseline's batch is already encoded, and on the device."""
    builders: dict[str, Callable[[], Callable[[], object]]] = {
        "baseline": lambda: baseline.pair_step(case, size, str(device)),
        "fp32": lambda: gpu_step(case, size, "fp32"),
        "bf16": lambda: gpu_step(case, size, "bf16"),
    }
    if compiled:
        builders["torch.compile"] = lambda: _with_compiled_model(baseline.pair_step(case, size, str(device)))
        torch.compiler.reset()  # or the sizes of the last case would make this one's dynamic
    work, memory = {}, {}
    for name, build in builders.items():
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        work[name] = partial(_repeat, build())
        work[name]()
        memory[name] = (torch.cuda.max_memory_allocated(device) - before) / 2**20
    ms = {name: total / STEPS_IN_A_ROW for name, total in side_by_side(work, repeats, str(device)).items()}
    return _beside_baseline(ms, memory)


def _beside_baseline(ms: dict[str, float], memory: dict[str, float]) -> dict[str, object]:
    others = [name for name in memory if name != "baseline"]
    return {
        "baseline ms": ms["baseline"],
        "fp32 ms": ms["fp32"],
        **{f"{name} speed-up": ms["baseline"] / ms[name] for name in others},
        "baseline MB": memory["baseline"],
        **{f"{name} memory share": memory[name] / memory["baseline"] for name in others},
    }


def _with_compiled_model(step: Callable[[], object]) -> Callable[[], object]:
    inspect.getclosurevars(step).nonlocals["model"].compile()
    return step


def gpu_step(case: baseline.PairCase, size: int, precision: str, edits: Sequence[str] = ()) -> Callable[[], object]:
    """A step as a run takes it, from graphs on the host."""
    (model, pipeline), device, graphs = case_model(case, edits), choose_device("cuda"), [np.arange(size)]
    parts = model.to(device), task_of(INFO), (settings := TrainSettings(precision=precision))  # type: ignore[arg-type]
    loader = PaddedLoader(Split(case_graphs(case, size), torch.randint(10, (size,)), "graph"), size, pipeline, device)
    if any(capture_obstacles(model, pipeline, settings)) or not padding_pays(device):
        step = TrainStep(*parts)
        return lambda: step(*next(loader.load(graphs)))
    trainer = CapturedTrainer(*parts, pipeline=pipeline)
    return lambda: trainer.updates(*next(loader.load_padded(graphs)))


def _repeat(step: Callable[[], object]) -> None:
    for _ in range(STEPS_IN_A_ROW):
        step()
