"""What a release stored must open in every later one. Never regenerate `stored/`; add to it."""

import shutil
from pathlib import Path

import layouts
import numpy as np
import pytest

import artinv_jax
from artinv_jax.formats import sensor_csv
from artinv_jax.training.metrics_log import read_metrics

STORED = Path(__file__).parent / "stored"
TINY_MLP = {"mlp.context": 1, "mlp.depth": 1, "mlp.width": 4, "train.max_steps": 30}
TINY_HYBRID = {
    "sound.encoder": "",
    "hybrid.width": 4,
    "hybrid.dilations": [1],
    "data.window": 32,
    "train.batch_size": 2,
}


def encoder_of(version, folder):
    return layouts.write_encoder(folder, 0) if version == "v1" else layouts.write_whisper(folder)


def output_of(name, model, encoder):
    if name in ("mlp", "encoder"):
        samples, is_sure = layouts.utterance(1, 6)[2], bool(artinv_jax.load_model(model).doubt)
        options = {"model": model, "encoder": encoder, "uncertainty": is_sure}
        return artinv_jax.invert(samples, sample_rate=8000, **options).values[::20]
    recording = artinv_jax.read_recording(layouts.SAMPLE / "sim1/sim1_006.csv")
    recording.positions[100:130, 3] = np.nan
    return artinv_jax.repair(recording, model=model).recording.positions[100:130:3, 3]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("name", ["mlp", "encoder", "hybrid", "autoencoder"])
def test_a_stored_model_gives_what_it_gave(version, name, tmp_path):
    found = output_of(name, STORED / version / name, encoder_of(version, tmp_path / "encoder"))
    np.testing.assert_allclose(found, np.load(STORED / version / name / "expected.npy"), atol=5e-3)


def test_a_stored_ear_of_one_tap_still_listens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoder_of("v2", Path("whisper"))
    recording = artinv_jax.read_recording(layouts.SAMPLE / "sim1/sim1_006.csv")
    recording.positions[60:160, 3:6] = np.nan
    Path("sim1").mkdir()
    Path("sim1/a.csv").write_bytes(sensor_csv.encode(recording))
    shutil.copy(layouts.SAMPLE / "sim1/sim1_006.flac", "sim1/a.flac")
    artinv_jax.repair("sim1", "out", STORED / "v2/hybrid")
    # The sound moves this fill by up to 5 mm. The smoother that it is weighed against differs.
    np.testing.assert_allclose(
        artinv_jax.read_recording("out/a.csv").positions[60:160:10, 3],
        np.load(STORED / "v2/hybrid/expected_with_sound.npy"),
        atol=0.4,
    )


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_run_resumes(version, tmp_path):
    workdir = shutil.copytree(STORED / version / "mlp", tmp_path / "run")
    (workdir / "metrics.jsonl").unlink()
    artinv_jax.train_inversion(
        layouts.SAMPLE / "sim1", workdir, "inversion_paper", TINY_MLP | {"train.max_steps": 60}
    )
    steps = [row["step"] for row in read_metrics(workdir)]
    assert 30 < steps[0] <= steps[-1] == 60


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_repair_run_resumes_with_its_own_optimiser(version, tmp_path):
    workdir = shutil.copytree(STORED / version / "hybrid_run", tmp_path / "run")
    artinv_jax.train_repair(
        layouts.SAMPLE / "sim1", workdir, overrides=TINY_HYBRID | {"train.max_steps": 20}
    )
    config = artinv_jax.load_model(workdir).config
    assert [row["step"] for row in read_metrics(workdir)] == [20]
    expected = ("adam", False) if version == "v1" else ("muon", True)
    assert (config.train.optimiser, config.hybrid.overview) == expected


def test_a_run_of_the_first_default_preset_resumes_as_it_began(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "v1/encoder_run", "run")
    encoder_of("v1", Path("encoder"))
    same = {"encoder.name": "encoder", "encoder.layers": [0, 1], "temporal.width": 4}
    artinv_jax.train_inversion(
        layouts.SAMPLE / "sim1", "run", overrides=same | {"train.max_steps": 20}
    )
    config = artinv_jax.load_model("run").config
    assert [row["step"] for row in read_metrics(Path("run"))] == [20]
    assert (config.data.drift_span, config.data.sensors, config.temporal.context_noise) == (
        4,
        False,
        0,
    )
