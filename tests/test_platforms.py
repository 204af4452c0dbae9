"""What can be checked about accelerators without one."""

import jax
import layouts
import numpy as np
import pytest

import artinv_jax
from artinv_jax.training import devices, loop, steps


class Lowered(Exception):
    pass


def lower_instead_of_training(task, members, data, *_):
    mesh = devices.make_mesh(len(members.names))
    inputs = steps.Inputs(data, members.specs, np.zeros((len(members.names), 2), np.uint32))
    learner, _ = jax.eval_shape(lambda inputs: steps.start.__wrapped__(task, mesh, inputs), inputs)
    step = jax.jit(
        lambda learner, inputs: steps.advance.__wrapped__(task, mesh, learner, inputs, 0, 2)
    )
    raise Lowered(jax.export.export(step, platforms=["cuda", "tpu"])(learner, inputs).mlir_module())


@pytest.mark.parametrize(
    ("command", "preset", "overrides"),
    [
        ("train_inversion", "inversion_paper", layouts.SMALL_MLP),
        ("train_repair", "repair_paper", layouts.SMALL_AUTOENCODER),
        ("train_repair", "repair", layouts.SMALL_HYBRID),
    ],
)
def test_steps_lower_for_gpu_and_tpu_in_mixed_precision(
    tmp_path, monkeypatch, command, preset, overrides
):
    monkeypatch.setattr(loop, "train", lower_instead_of_training)
    with pytest.raises(Lowered, match=r"dot_general.*xbf16>.*-> tensor<\S*xf32>"):
        getattr(artinv_jax, command)(
            layouts.SAMPLE / "sim1", tmp_path, preset, overrides | {"train.precision": "bfloat16"}
        )
