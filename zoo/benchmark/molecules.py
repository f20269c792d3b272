"""The default molecule recipe beside chemprop and beside trees on descriptors, on the same scaffold splits.

Each of the three is given a table with the split in it, and one thread. Its time is the CPU time of all that it does.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from zoo.benchmark import Options
from zoo.benchmark.processes import run_command
from zoo.benchmark.table import mean_and_spread
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.published.moleculenet import SCORED, smiles_column, tables
from zoo.data.user.molecules import MoleculeCSV
from zoo.errors import ZooError
from zoo.training.results import read_result

RECIPE, SEEDS = "sga_molecules", (0, 1, 2)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
Scored = tuple[float, float]
"""The test RMSE or ROC-AUC, and the CPU seconds."""


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    for name in (name for name in cases if name not in SCORED):
        raise ZooError(f"unknown case {name!r}. The cases are: {', '.join(SCORED)}")
    _chemprop_program()
    methods = {"SGA-Former": zoo_score, "chemprop": chemprop_score, "trees": trees_score}
    for name in cases or SCORED:
        found: dict[str, list[Scored]] = {method: [] for method in methods}
        for seed in SEEDS:
            with TemporaryDirectory() as scratch:
                (table := split_table(name, seed)).to_csv(path := Path(scratch, "molecules.csv"), index=False)
                for method, score in methods.items():
                    found[method].append(score(path, seed))
        columns = {method: np.array(own).T for method, own in found.items()}
        yield (
            {"data": name, "molecules": len(table), "metric": "ROC-AUC" if _is_binary(table) else "RMSE"}
            | {method: mean_and_spread(own, 3) for method, (own, _) in columns.items()}
            | {f"{method}, s a run": float(seconds.mean()) for method, (_, seconds) in columns.items()}
        )


def split_table(name: str, seed: int, fractions: tuple[float, ...] = (0.8, 0.1, 0.1)) -> pd.DataFrame:
    """The usable rows, with the columns ``smiles``, ``y`` and ``split``."""
    (path,) = tables(SCORED[name].file)
    smiles = smiles_column(list(pd.read_csv(path, nrows=0)))
    dataset = MoleculeCSV(
        str(path), targets=SCORED[name].target, smiles=smiles, split="random_scaffold", fractions=fractions
    )
    account, _ = dataset.account(seed)
    columns = {"smiles": account.names, "y": dataset.labels.values[:, 0]}
    return pd.DataFrame(columns | {"split": np.array(["train", "val", "test"])[account.parts]})[account.parts >= 0]


def zoo_score(path: Path, seed: int) -> Scored:
    words = ["train", RECIPE, f"data.path={path}", "data.targets=[y]", f"--seed={seed}"]
    out, variables = path.with_name("zoo"), ONE_THREAD | {"ZOO_CACHE": str(path.with_name("cache"))}
    cost = run_command([*words, "--device=cpu", f"--out={out}"], variables)
    return (read_result(out) or {})["test"], cost.cpu_seconds


def chemprop_score(path: Path, seed: int) -> Scored:
    """With its defaults: one D-MPNN, 50 epochs, and the epoch with the lowest validation loss."""
    table, out = pd.read_csv(path), path.with_name("chemprop")
    words = ["train", f"--data-path={path}", "--smiles-columns=smiles", "--target-columns=y", "--splits-column=split"]
    words += [f"--task-type={'classification' if _is_binary(table) else 'regression'}", f"--pytorch-seed={seed}"]
    words += ["--accelerator=cpu", f"--output-dir={out}", "-qq"]
    cost = run_command(words, ONE_THREAD, program=[_chemprop_program()])
    return _score(table, pd.read_csv(out / "model_0" / "test_predictions.csv")["y"]), cost.cpu_seconds


def trees_score(path: Path, seed: int) -> Scored:
    """500 extremely randomised trees, on RDKit's descriptors and 2,048 Morgan counts of radius 2."""
    from rdkit import rdBase
    from rdkit.Chem.Descriptors import CalcMolDescriptors
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    start, table = time.process_time(), pd.read_csv(path)
    counts = GetMorganGenerator(radius=2, fpSize=2048).GetCountFingerprintAsNumPy
    with rdBase.BlockLogs():
        rows = [[*CalcMolDescriptors(mol, 0).values(), *counts(mol)] for mol in map(parse_smiles, table["smiles"])]
    x = np.nan_to_num(np.array(rows, float)).clip(-1e9, 1e9)
    train, test = table["split"] == "train", table["split"] == "test"
    if _is_binary(table):
        said = (
            ExtraTreesClassifier(500, random_state=seed).fit(x[train], table["y"][train]).predict_proba(x[test])[:, 1]
        )
    else:  # a third of the columns at each split, as Breiman advises
        said = (
            ExtraTreesRegressor(500, max_features=1 / 3, random_state=seed)
            .fit(x[train], table["y"][train])
            .predict(x[test])
        )
    return _score(table, said), time.process_time() - start


def _score(table: pd.DataFrame, said: np.ndarray) -> float:
    return (roc_auc_score if _is_binary(table) else root_mean_squared_error)(table["y"][table["split"] == "test"], said)


def _is_binary(table: pd.DataFrame) -> bool:
    return table["y"].isin((0, 1)).all()


def _chemprop_program() -> str:
    if not (program := shutil.which(os.environ.get("CHEMPROP", "chemprop"))):
        raise ZooError(
            "This benchmark needs chemprop, which needs another torch than DGL does. Install it apart, and name it:\n"
            f"  {Path(sys.executable).name} -m venv .venv-chemprop && .venv-chemprop/bin/pip install chemprop==2.3.1\n"
            "  export CHEMPROP=.venv-chemprop/bin/chemprop"
        )
    return program
