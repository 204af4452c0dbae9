"""What a release stored must open in every later one. Never regenerate `stored/`; add to it."""

import shutil
from pathlib import Path

import layouts
import numpy as np
import pytest

import artinv_jax
from artinv_jax.training.metrics_log import read_metrics

STORED = Path(__file__).parent / "stored/v1"
TINY_MLP = {"mlp.context": 1, "mlp.depth": 1, "mlp.width": 4, "train.max_steps": 30}


def output_of(name, model, encoder=None):
    if name in ("mlp", "encoder"):
        samples = layouts.utterance(1, 6)[2]
        return artinv_jax.invert(samples, sample_rate=8000, model=model, encoder=encoder).values[
            ::20
        ]
    recording = artinv_jax.read_recording(layouts.SAMPLE / "sim1/sim1_006.csv")
    recording.positions[100:130, 3] = np.nan
    return artinv_jax.repair(recording, model=model).recording.positions[100:130:3, 3]


@pytest.mark.parametrize("name", ["mlp", "encoder", "hybrid", "autoencoder"])
def test_a_stored_model_gives_what_it_gave(name, tmp_path):
    found = output_of(
        name,
        STORED / name,
        layouts.write_encoder(tmp_path / "encoder", 0) if name == "encoder" else None,
    )
    np.testing.assert_allclose(found, np.load(STORED / name / "expected.npy"), atol=5e-3)


def test_a_stored_run_resumes(tmp_path):
    workdir = shutil.copytree(STORED / "mlp", tmp_path / "run")
    (workdir / "metrics.jsonl").unlink()
    artinv_jax.train_inversion(
        layouts.SAMPLE / "sim1", workdir, "inversion_paper", TINY_MLP | {"train.max_steps": 60}
    )
    steps = [row["step"] for row in read_metrics(workdir)]
    assert 30 < steps[0] <= steps[-1] == 60
