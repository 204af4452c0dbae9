import dataclasses

import flax.linen as nn
import jax
import layouts
import numpy as np
import pykalman
import pytest

import artinv_jax
from artinv_jax.core import config
from artinv_jax.core.records import Recording, runs
from artinv_jax.corpora import catalogue
from artinv_jax.geometry import mistracks
from artinv_jax.nn import gru
from artinv_jax.nn.layers import DilatedStack
from artinv_jax.reporting import repair_tables
from artinv_jax.tasks.repair import linear
from artinv_jax.tasks.repair.autoencoder import task as autoencoder_task
from artinv_jax.tasks.repair.autoencoder import train as autoencoder_train
from artinv_jax.tasks.repair.autoencoder.network import MaskedAutoencoder
from artinv_jax.tasks.repair.hybrid import pool
from artinv_jax.tasks.repair.methods import METHODS

DYNAMICS = np.array([[1.3, 0.2, -0.5, -0.1], [0.1, 1.2, 0.0, -0.6], [1, 0, 0, 0], [0, 1, 0, 0]])
NOISE = np.array([[1.0, 0.5], [0.5, 0.8]])


def autoregression(frames):
    state, track = np.zeros(4), []
    for shock in np.random.default_rng(0).multivariate_normal([0, 0], NOISE, frames):
        state = DYNAMICS @ state + [*shock, 0, 0]
        track.append(state[:2])
    return np.array(track)


def test_the_linear_smoother_is_the_kalman_smoother_of_the_true_model():
    track = autoregression(60_000)
    gapped = track[:120].copy()
    gapped[:3] = gapped[30:36] = gapped[38:45] = gapped[115:] = np.nan
    noise = np.pad(NOISE, (0, 2))
    stationary = np.linalg.solve(np.eye(16) - np.kron(DYNAMICS, DYNAMICS), noise.ravel()).reshape(
        4, 4
    )
    reference = pykalman.KalmanFilter(
        DYNAMICS, np.eye(2, 4), noise, 1e-9 * np.eye(2), initial_state_covariance=stationary
    )
    expected = reference.smooth(np.ma.masked_invalid(gapped))[0][:, :2]
    np.testing.assert_allclose(
        linear.fill(linear.fit([track], 2, 100), gapped), expected, atol=0.15
    )


@pytest.mark.parametrize("frames", [2, 7, 8, 40])
def test_the_banded_solve_equals_the_dense_one(frames):
    table, rng = linear.fit([autoregression(2000)], 3, 100), np.random.default_rng(frames)
    length = max(frames, 7)
    precision = np.zeros((2 * length, 2 * length))
    for start in range(length - 6):  # each further frame adds the same last equation
        last = table[:, -2:] @ np.linalg.solve(table[-2:, -2:], table[-2:])
        precision[2 * start : 2 * start + 14, 2 * start : 2 * start + 14] += (
            last if start else table
        )
    values = np.full((length, 2), np.nan)
    values[:frames] = np.where(rng.random((frames, 2)) < 0.4, np.nan, rng.normal(size=(frames, 2)))
    lost, expected = np.isnan(values).ravel(), values.ravel().copy()
    expected[lost] = -np.linalg.solve(
        precision[lost][:, lost], precision[lost][:, ~lost] @ expected[~lost]
    )
    np.testing.assert_allclose(
        linear.fill(table, values[:frames]), expected.reshape(-1, 2)[:frames], atol=1e-8
    )


def test_the_smoother_is_learnt_even_if_no_recording_is_whole():
    pair = autoregression(9000)
    truth = (
        np.column_stack([pair, pair @ (1, -0.5) + np.random.default_rng(1).normal(0, 0.5, 9000)])
        / 4
    )
    tracks = np.split(truth[:8100].copy(), 27)
    for index, track in enumerate(tracks):
        track[:, index % 3] = np.nan
    gapped = truth[8100:] * (1, 1, np.nan)
    errors = [
        np.std(linear.fill(linear.fit(data, 2, 100), gapped)[:, 2] - truth[8100:, 2])
        for data in (tracks, [truth[:8100]])
    ]
    assert errors[0] < 1.3 * errors[1]


def test_a_simulation_of_the_smoothers_model_has_the_true_dynamics():
    table = linear.fit([autoregression(60_000)], 2, 100)
    tracks = linear.simulated(table, 2, 60_000, np.random.default_rng(0))
    past = np.concatenate([tracks[:, 1:-1], tracks[:, :-2]], 2).reshape(-1, 4)
    dynamics = np.linalg.lstsq(past, tracks[:, 2:].reshape(-1, 2))[0]
    np.testing.assert_allclose(dynamics.T, DYNAMICS[:2], atol=0.03)
    np.testing.assert_allclose(
        np.cov((tracks[:, 2:].reshape(-1, 2) - past @ dynamics).T), NOISE, atol=0.03
    )


def test_the_dilated_stack_convolves_as_lax_does():
    rng, stack = np.random.default_rng(0), DilatedStack((3,), 0.0)
    x, inside = rng.normal(size=(2, 12, 4)).astype("f4"), np.ones((2, 12), bool)
    params = stack.init(jax.random.key(0), x, inside, None)["params"]

    def unit(values):
        return values / np.sqrt(np.mean(values**2, -1, keepdims=True))

    kernel, layout = params["convolution0"]["kernel"].reshape(3, 4, 4), ("NWC", "WIO", "NWC")
    hidden = jax.lax.conv_general_dilated(unit(x), kernel, [1], "SAME", None, [3], layout)
    expected = unit(x + np.maximum(hidden, 0) @ params["mix0"]["kernel"])
    np.testing.assert_allclose(
        stack.apply({"params": params}, x, inside, None), expected, atol=1e-4
    )


def test_the_gru_and_its_gradient_equal_flaxs():
    rng, layer = np.random.default_rng(0), gru.BiGru(4)
    x = rng.normal(0, 0.5, (3, 9, 2, 5)).astype("f4")  # three members
    params = jax.tree.map(
        lambda leaf: rng.normal(0, 0.5, (3, *leaf.shape)).astype("f4"),
        jax.eval_shape(layer.init, jax.random.key(0), x[0])["params"],
    )

    def ours(params, x):
        return layer.apply({"params": params}, x)

    def flaxs(params, x):
        def direction(name):
            names, cell = ("input_kernel", "input_bias", "kernel", "bias"), {}
            parts = (jax.numpy.split(params[name][each], 3, -1) for each in names)
            for gate, w, a, u, b in zip("zrn", *parts, strict=True):
                cell[f"i{gate}"] = {"kernel": w, "bias": a + b * (gate != "n")}
                cell[f"h{gate}"] = {"kernel": u} | ({"bias": b} if gate == "n" else {})
            rnn = nn.RNN(
                nn.GRUCell(4), time_major=True, reverse=name == "backward", keep_order=True
            )
            return rnn.apply({"params": {"cell": cell}}, x)

        return jax.numpy.concatenate([direction("forward"), direction("backward")], -1)

    weights = rng.normal(size=(9, 2, 8))
    found, expected = (
        jax.jit(jax.vmap(jax.value_and_grad(lambda *a, f=f: (weights * f(*a)).sum(), (0, 1))))(
            params, x
        )
        for f in (ours, flaxs)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), found, expected)


def test_the_preset_is_the_papers_autoencoder():
    settings = config.load(METHODS, "repair_paper")
    assert settings == METHODS["autoencoder"].Config()
    inputs = np.zeros((1, 200, 8, 2)), np.zeros((1, 8), bool)
    shapes = jax.eval_shape(
        MaskedAutoencoder(settings.autoencoder).init, jax.random.key(0), *inputs
    )
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == pytest.approx(620_000, rel=0.01)


@pytest.mark.parametrize("n", [0, 1, 3, 8])
def test_masks_come_from_n_draws_with_replacement(n):
    counts = autoencoder_task.draw_masks(jax.random.key(0), n, 4000, 8).sum(1)
    assert counts.max() <= n and counts.mean() == pytest.approx(8 * (1 - (7 / 8) ** n), abs=0.05)


def test_windows_leave_out_mistracking_and_silence():
    track, speech = np.zeros((1500, 2, 2)), np.arange(1500) >= 150
    track[500, 1] = np.nan
    speech[900:1300] = False
    assert autoencoder_train.window_starts(track, speech, 200, 100).tolist() == [
        150,
        250,
        550,
        650,
        750,
        1250,
    ]


def test_a_member_of_the_sweep_follows_the_course_it_would_alone(tmp_path, monkeypatch):
    def train(name, data, **changes):
        overrides = (
            layouts.SMALL_AUTOENCODER | {"train.max_steps": 25, "mask.warmup_epochs": 0} | changes
        )
        artinv_jax.train_repair(data, tmp_path / name, "repair_paper", overrides)

    for speaker in (1, 2):
        layouts.copy_speaker(tmp_path / "two", speaker)
    train("sweep", tmp_path / "two", **{"autoencoder.members_at_once": 4})
    train("alone", tmp_path / "two/sim2", **{"mask.n": [3]})
    together, alone, other = (
        artinv_jax.load_model(tmp_path / p).speaker("sim2")
        for p in ("sweep/sweep/n3", "alone", "sweep/sweep/n1")
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), together.arrays, alone.arrays
    )
    assert other.notes["validation PPMC"] != alone.notes["validation PPMC"]
    scored = []

    def noting(subject, scores):
        scored.append(subject.name)
        return masked_rows(subject, scores)

    masked_rows = repair_tables.masked_rows
    monkeypatch.setattr(repair_tables, "masked_rows", noting)
    for name in ("_TRIALS", "_MIN_TRIALS"):
        monkeypatch.setattr(f"artinv_jax.reporting.repair_scores.{name}", 8)
    for name in ("_ALL_SETS", "_SWEEP_SETS"):
        monkeypatch.setattr(f"artinv_jax.reporting.repair.{name}", 1)
    artinv_jax.evaluate(tmp_path / "sweep", tmp_path / "two", tmp_path / "out")
    assert (
        scored == ["sim1", "sim2"] * 3
    )  # the chosen models, then each N: every speaker's own rows
    chosen = artinv_jax.load_model(tmp_path / "sweep").speaker("sim2").notes
    assert chosen == max(together.notes, other.notes, key=lambda notes: notes["validation PPMC"])


def test_a_larger_pool_starts_with_the_smaller_one():
    tracks = np.split(autoregression(2000).reshape(-1, 2, 1), 5)
    table = linear.fit(tracks, 2, 100)
    small, large = (
        pool.make(tracks, table, frames, METHODS["hybrid"].Config(), training=True)
        for frames in (1000, 3000)
    )
    for part, whole in zip(small, large, strict=True):
        np.testing.assert_array_equal(part, whole[: len(part)])


def _shift(track):
    track[100:125] += (9, -8)


def _spike(track):
    track[100] += 12


def _freeze(track):
    track[100:125] = track[99]


def _zero(track):
    track[100:125] = 0


def _fall_off(track):
    track[100:] += np.minimum(np.arange(len(track) - 100), 20)[:, None] * (0, -5)


@pytest.mark.parametrize(
    ("damage", "cause", "span"),
    [
        (_shift, "jump", (100, 125)),
        (_spike, "jump", (100, 101)),
        (_freeze, "frozen", (100, 125)),
        (_zero, "zeros", (100, 125)),
        (_fall_off, "detached", (101, None)),
    ],
)
def test_mistracks_without_a_flag_are_found_with_their_cause(damage, cause, span):
    recordings = [
        artinv_jax.read_recording(path)
        for path in sorted((layouts.SAMPLE / "sim1").glob("sim*.csv"))
    ]
    damage(recordings[0].positions[:, 3])
    first, *others = mistracks.causes(recordings)
    assert not any(codes.any() for codes in others) and not np.delete(first, 3, 1).any()
    ((start, end),) = runs(first[:, 3] > 0)
    assert {mistracks.CAUSES[code] for code in first[start:end, 3]} == {cause}
    assert span[0] - 6 <= start <= span[0] and 0 <= end - (span[1] or len(first)) <= 6
    assert not mistracks.causes(recordings, detect=False)[0].any()


def test_another_origin_and_coarse_rounding_are_no_mistracks():
    recordings = [
        artinv_jax.read_recording(path)
        for path in sorted((layouts.SAMPLE / "sim1").glob("sim*.csv"))
    ]
    recordings[0] = dataclasses.replace(recordings[0], positions=recordings[0].positions + 70)
    times = np.arange(2000) / 500
    slow = (
        np.sin(times[:, None, None] * 3 + np.arange(16).reshape(8, 2)).round(1)
        + recordings[1].positions[0].round()
    )
    assert not any(
        codes.any()
        for codes in mistracks.causes([*recordings, Recording(layouts.SENSORS, times, slow)])
    )


def test_the_real_failure_is_found_and_clean_recordings_are_spared(real):
    for speaker in catalogue.find_speakers(
        [real / "mocha", real / "stem", *(real / "samples" / n for n in ("xrmb", "hprc", "mocha"))],
        [],
    ):
        recordings = {each.path.stem: each.read() for each in speaker.utterances}
        found = dict(zip(recordings, mistracks.causes(list(recordings.values())), strict=True))
        if speaker.name == "msak0":
            failed, codes = recordings["msak0_118"], found.pop("msak0_118")
            flagged = failed.times[codes[:, failed.sensors.index("TT")] > 0]
            assert (
                0.4 < flagged[0] <= 0.436
                and 0.644 <= flagged[-1] < 0.675
                and np.diff(flagged).max() < 0.003
            )
        assert np.mean(np.concatenate(list(found.values()))[:, :7] > mistracks.MISSING) < 0.001
