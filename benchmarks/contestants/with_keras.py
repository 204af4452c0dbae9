"""The two papers' networks in Keras, on the library that KERAS_BACKEND names."""

import keras
import numpy as np
from keras import layers

from contestants import AUTOENCODER_STEPS, MLP_STEPS, Timer, per_step


def _stack(widths: list[int], dropout: float = 0) -> list[keras.Layer]:
    return [
        layer
        for width in widths
        for layer in (
            layers.Dense(width, "relu"),
            layers.BatchNormalization(),
            layers.Dropout(dropout),
        )
    ]


class MaskToken(keras.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.token = self.add_weight((), "zeros")
        self.seeds = keras.random.SeedGenerator(0)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, windows: np.ndarray) -> np.ndarray:
        masked = (
            keras.random.uniform((keras.ops.shape(windows)[0], 1, 8, 1), seed=self.seeds) < 0.33
        )
        return keras.ops.where(masked, keras.ops.convert_to_tensor(self.token), windows)


def _training(
    stack: list[keras.Layer], loss: str, x: np.ndarray, y: np.ndarray, batch: int, steps: int
) -> Timer:
    model = keras.Sequential([keras.Input(x.shape[1:]), *stack])
    # XLA speeds up TensorFlow's dense layers, but not its GRUs.
    model.compile("adam", loss, jit_compile=True if x.ndim == 2 else "auto")
    return per_step(
        lambda steps: model.fit(x[: steps * batch], y[: steps * batch], batch, verbose=0), steps
    )


def mlp(batch: int) -> Timer:
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((32768, width), np.float32) for width in (221, 9))
    stack = [layers.Dropout(0.1), *_stack([1024] * 5, 0.2), layers.Dense(9)]
    return _training(stack, "mse", x, y, batch, MLP_STEPS[batch])


def autoencoder(members: int) -> Timer:
    """A sweep is one model after another."""
    windows = np.random.default_rng(0).standard_normal((576, 200, 8, 2), np.float32)
    stack = [
        MaskToken(),
        *_stack([16, 32, 64, 128, 8]),
        layers.Reshape((200, 64)),
        *(
            layers.Bidirectional(layers.GRU(units, return_sequences=True))
            for units in (128, 64, 128, 64)
        ),
        layers.Reshape((200, 8, 16)),
        *_stack([128, 64, 32, 16]),
        layers.Dense(2),
    ]
    timer = _training(stack, "mae", windows, windows, 32, AUTOENCODER_STEPS)
    return lambda: members * timer()
