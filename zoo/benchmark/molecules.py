"""The default molecule recipe beside a random forest on Morgan fingerprints, on the same splits."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse
import torch

from zoo.benchmark import Options
from zoo.config.recipe import load_recipe
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.io.downloads import Remote, fetch
from zoo.data.user.molecules import MoleculeCSV
from zoo.errors import ZooError
from zoo.experiment import Experiment

URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"
SEEDS = (0, 1, 2)


class Case(NamedTuple):
    file: str
    target: str
    split: str

    def path(self) -> Path:
        return fetch("moleculenet", [Remote(self.file, f"{URL}/{self.file}")])[0]

    def overrides(self) -> list[str]:
        return [f"data.path={self.path()}", f"data.targets=[{self.target}]", f"data.split={self.split}"]


# The kinds of split are those that MoleculeNet recommends.
CASES = {
    "esol": Case("delaney-processed.csv", "measured log solubility in mols per litre", "random"),
    "lipophilicity": Case("Lipophilicity.csv", "exp", "random"),
    "bbbp": Case("BBBP.csv", "p_np", "scaffold"),
}


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    logging.getLogger("zoo").setLevel(logging.WARNING)  # keeps the table in one piece
    for name in cases or CASES:
        if name not in CASES:
            raise ZooError(f"unknown case {name!r}. The cases are: {', '.join(CASES)}")
        experiment = Experiment(load_recipe("sga_molecules", CASES[name].overrides()), options.device)
        results = [experiment.fit(experiment.load(seed), replace(experiment.settings, seed=seed)) for seed in SEEDS]
        dataset = cast(MoleculeCSV, experiment.dataset)
        yield {
            "data": name,
            "split": dataset.split,
            "metric": experiment.info.metric,
            "SGA-Former": _spread([result["test"] for result in results]),
            "forest, bits": _spread([forest_score(dataset, seed, counts=False) for seed in SEEDS]),
            "forest, counts": _spread([forest_score(dataset, seed, counts=True) for seed in SEEDS]),
            "seconds a run": float(np.mean([result["seconds"] for result in results])),
        }


def forest_score(dataset: MoleculeCSV, seed: int, *, counts: bool) -> float:
    """The test RMSE or ROC-AUC of 200 trees, on 2,048 Morgan bits or counts of radius 2."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.metrics import roc_auc_score, root_mean_squared_error

    account, _ = dataset.account(seed)
    train, test = (np.flatnonzero(account.parts == part) for part in (0, 2))
    generator = GetMorganGenerator(radius=2, fpSize=2048)
    fingerprint = generator.GetCountFingerprintAsNumPy if counts else generator.GetFingerprintAsNumPy
    known, new = (
        scipy.sparse.csr_matrix([fingerprint(parse_smiles(account.names[row])) for row in rows])
        for rows in (train, test)
    )
    truth, settings = (
        dataset.labels.values[:, 0],
        {"n_estimators": 200, "random_state": seed, "n_jobs": torch.get_num_threads()},
    )
    if dataset.labels.classes:
        forest = RandomForestClassifier(**settings).fit(known, truth[train])
        return roc_auc_score(truth[test], forest.predict_proba(new)[:, 1])
    forest = RandomForestRegressor(max_features=1 / 3, **settings).fit(known, truth[train])  # Breiman's share
    return root_mean_squared_error(truth[test], forest.predict(new))


def _spread(scores: list[float]) -> str:
    return f"{np.mean(scores):.3f} +- {np.std(scores, ddof=1):.3f}"
