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


def dynamax(tracks: int, frames: int) -> Timer:
    import jax
    from dynamax.linear_gaussian_ssm import inference

    arrays = (
        np.zeros(2),
        np.eye(2),
        _STEP,
        300 * _DRIVE @ _DRIVE.T,
        np.eye(1, 2),
        np.array([[0.25]]),
    )
    params = inference.make_lgssm_params(*(jax.numpy.asarray(array, "float32") for array in arrays))
    smooth = jax.jit(
        jax.vmap(lambda track: inference.lgssm_smoother(params, track).smoothed_means[:, 0])
    )
    values = np.random.default_rng(0).standard_normal((tracks * 9, frames, 1), np.float32)
    return timed(lambda: np.asarray(smooth(values)))


def pykalman(tracks: int, frames: int) -> Timer:
    """It would take many minutes, so one short channel is timed and scaled up."""
    from pykalman import KalmanFilter

    model = KalmanFilter(_STEP, np.eye(1, 2), 300 * _DRIVE @ _DRIVE.T, [[0.25]])
    values = np.random.default_rng(0).standard_normal((_PYKALMAN_FRAMES, 1))
    timer = timed(lambda: model.smooth(values))
    return lambda: timer() * tracks * frames * 9 / _PYKALMAN_FRAMES
