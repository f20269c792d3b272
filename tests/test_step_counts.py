"""What a step asks of the simulated GPU. Counts do not depend on the machine."""

import os
import subprocess
import sys

import pytest

from zoo.benchmark import Options, counts, simulated_gpu

pytestmark = pytest.mark.skipif(not simulated_gpu.is_available(), reason="needs the simulated GPU")

ONE_LARGE_GRAPH = """
import zoo.benchmark.simulated_gpu.card, dgl, numpy, torch, zoo
from zoo.graph import as_batch
from zoo.training.memory import peak_bytes
from zoo.training.padded_loader import PaddedLoader
from zoo.transforms.pipeline import Pipeline
from tests.padded_cases import labelled_split
pipeline, device = Pipeline([zoo.RRWPTransform(12), zoo.SpectralMetricTransform(12, 0.3)]), torch.device("cuda", 0)
for sizes in [20] * 256, [20] * 255 + [150]:
    paths = labelled_split([dgl.graph((range(n - 1), range(1, n))) for n in sizes])
    loader = PaddedLoader(paths, 256, pipeline, device)
    every = [numpy.arange(256)]
    batch = next(loader.load_padded(every))[0] if {padded} else loader.split.take(every[0])[0]
    print(peak_bytes(lambda: pipeline(batch.to(device)), device) / sum(n * n for n in sizes))
"""


def test_a_step_is_few_launches_and_never_waits_and_without_kernels_is_no_worse_than_the_baseline():
    fused, plain, baseline = counts.run([], Options(batch_size=8))
    assert fused["launches"] <= 450 and fused["waits"] == 0
    assert plain["GB moved"] <= baseline["GB moved"] and plain["peak MB"] <= baseline["peak MB"]


@pytest.mark.parametrize("kernels", ["counted", "missing"])
def test_the_transforms_memory_follows_the_squared_sizes(kernels):
    command = [sys.executable, "-c", ONE_LARGE_GRAPH.format(padded=kernels == "counted")]
    even, uneven = map(float, subprocess.check_output(command, env=os.environ | {"SIMULATED_KERNELS": kernels}).split())
    assert uneven < 2 * even
