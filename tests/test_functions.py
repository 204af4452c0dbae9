"""Models as pure functions, under each of JAX's transformations."""

from pathlib import Path

import jax
import jax.numpy as jnp
import layouts
import numpy as np
import pytest
import scipy.signal
from test_platforms import unasked_products

import artinv_jax

STORED = Path(__file__).parent / "stored/v1"


@pytest.fixture(scope="module", params=["mlp", "whisper", "wav2vec2", "imported"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "imported":
        published = request.getfixturevalue("real") / "reference/published_model"
        artinv_jax.import_model(next(published.glob("*.mat")), folder)
        return artinv_jax.load_model(folder)
    if request.param == "wav2vec2":
        encoder = layouts.write_encoder(folder / "encoder", 0)
        return artinv_jax.load_model(STORED / "encoder").with_encoder(encoder)
    return artinv_jax.load_model(request.getfixturevalue(f"{request.param}_workdir"))


@pytest.fixture(scope="module")
def speech(model):
    samples = scipy.signal.resample_poly(layouts.utterance(1, 6)[2], model.sample_rate, 8000)
    return (samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))).astype("f4")


def padded_batch(speech):
    """A whole clip, a shorter one before rubbish, and silence."""
    short = len(speech) * 3 // 5 + 17
    rubbish = np.r_[speech[:short], np.full(len(speech) - short, 9, "f4")]
    return np.stack([speech, rubbish, 0 * speech]), np.array([len(speech), short, short])


def test_apply_gives_what_invert_gives_whatever_the_padding(model, speech):
    samples, lengths = padded_batch(speech)
    found = jax.jit(model.apply)(model.params, samples, lengths)
    assert found.shape == (3, len(model.times(len(speech))), len(model.variables))
    for rows, length in zip(found[:2], lengths, strict=False):
        track = artinv_jax.invert(speech[:length], sample_rate=model.sample_rate, model=model)
        assert track.names == model.variables and track.values.std() > 0.01
        np.testing.assert_array_equal(track.times, model.times(length))
        np.testing.assert_allclose(rows[: model.rows(length)], track.values, atol=2e-3)
        assert not rows[model.rows(length) :].any()
    mapped = jax.jit(jax.vmap(model.apply, (None, 0, 0)))
    one_by_one = mapped(model.params, samples[:, None], lengths[:, None])
    np.testing.assert_allclose(one_by_one[:, 0], found, atol=2e-3)


def test_the_heads_read_the_features(model, speech):
    hidden = jax.jit(model.features)(model.params, speech[None], np.array([len(speech)]))[0]
    head = model.weights["params"]["head0"]
    rows = (hidden @ head["kernel"] + head["bias"]).reshape(-1, model.head_sizes[0])
    track = artinv_jax.invert(speech, sample_rate=model.sample_rate, model=model)
    assert np.corrcoef(rows[: len(track.times), 0], track.values[:, 0])[0, 1] > 0.8  # unsmoothed


def test_gradients_are_finite_and_agree_with_finite_differences(model, speech):
    samples, lengths = padded_batch(speech[: len(speech) // 2])
    rng, start = np.random.default_rng(0), (model.params, samples)

    @jax.jit
    def loss(params, samples):
        return jnp.sum(jnp.sin(model.apply(params, samples, lengths))[:2])

    def whole(params, samples):
        return loss(params, samples), model.apply(params, samples, lengths)[2].sum()

    @jax.jit
    def gradient(point, of_silence):
        return jax.vjp(whole, *point)[1]((1.0, of_silence))

    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient(start, 1.0)))
    to_params, to_samples = gradient(start, 0.0)
    assert not to_samples[1, lengths[1] :].any()

    def moved(tangents, step):
        return jax.tree.map(lambda x, d: x + np.float32(step) * d, start, tangents)

    def slope(tangents, step):
        found = gradient(moved(tangents, step), 0.0)
        return float(
            sum(map(np.vdot, jax.tree.leaves(found), jax.tree.leaves(tangents), strict=True))
        )

    # Along a smooth change of level, and uphill along the weights, so that their terms add up.
    ramp = samples * np.sin(np.linspace(0, 20, samples.shape[1], dtype="f4"))
    nudge = jax.tree.map(
        lambda x, g: np.copysign(x * rng.uniform(0, 0.1, x.shape).astype("f4"), g),
        model.params,
        to_params,
    )
    for tangents in ((jax.tree.map(np.zeros_like, nudge), ramp), (nudge, 0 * ramp)):
        # A difference is the mean slope between its ends: ReLUs and maxima put kinks there.
        difference = (loss(*moved(tangents, 5e-3)) - loss(*moved(tangents, -5e-3))) / 1e-2
        slopes = [slope(tangents, step) for step in np.linspace(-5e-3, 5e-3, 33)[1::2]]
        assert np.mean(slopes) == pytest.approx(float(difference), rel=0.02, abs=0.1)
        forward = jax.jvp(loss, start, tangents)[1]
        assert float(forward) == pytest.approx(slope(tangents, 0), rel=0.01, abs=0.01)
        assert abs(difference) > 1


def test_prediction_is_in_float32_on_an_accelerator(model, speech):
    export = jax.export.export(jax.jit(model.apply), platforms=["cuda", "tpu"])
    assert not unasked_products(export(model.params, *padded_batch(speech)).mlir_module())


@pytest.mark.parametrize("method", ["hybrid", "autoencoder"])
def test_repair_is_a_function_too(request, method):
    model = artinv_jax.load_model(request.getfixturevalue(f"{method}_workdir"))
    speaker, whole = (
        model.only_speaker(),
        artinv_jax.read_recording(layouts.SAMPLE / "sim1/sim1_006.csv"),
    )
    times = np.arange(0, 2, 1 / speaker.rate)
    columns = whole.select(speaker.sensors).positions.reshape(len(whole.times), -1).T
    truth = np.transpose([np.interp(times, whole.times, c) for c in columns]).reshape(
        len(times), -1, 2
    )
    gapped, lengths = truth.copy(), np.array([len(truth)])
    gapped[140:190, 3] = np.nan
    fills, deviations = jax.jit(model.apply)(model.params, gapped[None], lengths)
    expected = artinv_jax.repair(gapped, sample_rate=speaker.rate, model=model, detect=False)
    np.testing.assert_allclose(fills[0], expected.recording.positions, atol=0.1)
    assert (deviations[0, 140:190, 3] > 0).all() == (method == "hybrid")

    longer = np.pad(gapped, ((0, 37), (0, 0), (0, 0)), constant_values=99)
    mapped = jax.jit(jax.vmap(model.apply, (None, 0, 0)))(
        model.params, longer[None, None], lengths[None]
    )
    np.testing.assert_allclose(mapped[0][0, :, : len(truth)], fills, atol=1e-3)

    def error(params):
        return jnp.sum((model.apply(params, gapped[None], lengths)[0] - truth) ** 2)

    value, gradient = jax.jit(jax.value_and_grad(error))(model.params)
    size = sum(np.vdot(leaf, leaf) for leaf in jax.tree.leaves(gradient))
    stepped = jax.tree.map(lambda x, g: x - 0.002 * value / size * g, model.params, gradient)
    assert jax.jit(error)(stepped) / value == pytest.approx(0.998, abs=3e-4)
