"""MFCCs and Kalman smoothers from other libraries."""

import inputs
import numpy as np

from contestants import Timer, timed

_STEP, _DRIVE = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
_PYKALMAN_FRAMES = 3000


def librosa_mfcc(samples: np.ndarray) -> np.ndarray:
    import librosa

    settings = {
        "n_fft": 256,
        "win_length": 160,
        "hop_length": 80,
        "n_mels": 40,
        "htk": True,
        "lifter": 22,
    }
    emphasised = np.append(samples[:1], samples[1:] - 0.97 * samples[:-1])
    return librosa.feature.mfcc(
        y=emphasised, sr=8000, n_mfcc=13, window="hamming", center=False, **settings
    ).T


def librosa() -> Timer:
    clips = inputs.clips(1000, 8000)
    return timed(lambda: [librosa_mfcc(clip) for clip in clips])


def python_speech_features() -> Timer:
    from python_speech_features import mfcc

    clips = inputs.clips(1000, 8000)
    return timed(
        lambda: [mfcc(clip, 8000, 0.02, nfilt=40, nfft=256, winfunc=np.hamming) for clip in clips]
    )


def dynamax(count: int, shortest: int, longest: int) -> Timer:
    """It takes no missing values, so padding gets a huge variance; equal lengths need none."""
    import jax
    from dynamax.linear_gaussian_ssm import inference

    def smooth_channel(channel: jax.Array, variance: jax.Array) -> jax.Array:
        model = (np.zeros(2), np.eye(2), _STEP, 300 * _DRIVE @ _DRIVE.T, np.eye(1, 2), variance)
        params = inference.make_lgssm_params(*(jax.numpy.asarray(a, "float32") for a in model))
        return inference.lgssm_smoother(params, channel[:, None]).smoothed_means[:, 0]

    @jax.jit
    @jax.vmap
    def smooth(track: jax.Array, length: jax.Array) -> jax.Array:
        variance = jax.numpy.full((1, 1), 0.25)
        if shortest < longest:
            variance = jax.numpy.where(np.arange(longest)[:, None, None] < length, variance, 1e12)
        return jax.vmap(smooth_channel, (1, None), 1)(track, variance)

    tracks = inputs.tracks(count, shortest, longest)

    def work() -> list[np.ndarray]:
        lengths, padded = np.array(list(map(len, tracks))), np.zeros((count, longest, 9), "f4")
        for row, track in zip(padded, tracks, strict=True):
            row[: len(track)] = track
        done = np.asarray(smooth(padded, lengths))
        return [row[:length] for row, length in zip(done, lengths, strict=True)]

    return timed(work)


def pykalman(count: int, shortest: int, longest: int) -> Timer:
    """It would take many minutes, so one short channel is timed and scaled up."""
    from pykalman import KalmanFilter

    model = KalmanFilter(_STEP, np.eye(1, 2), 300 * _DRIVE @ _DRIVE.T, [[0.25]])
    values = np.random.default_rng(0).standard_normal((_PYKALMAN_FRAMES, 1))
    samples = sum(track.size for track in inputs.tracks(count, shortest, longest))
    timer = timed(lambda: model.smooth(values))
    return lambda: timer() * samples / _PYKALMAN_FRAMES
