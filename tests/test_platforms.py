"""Each method's training on several devices and hosts, and lowered for accelerators."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import hosts
import jax
import layouts
import numpy as np
import pytest

import artinv_jax
from artinv_jax.training import devices, loop, steps
from artinv_jax.training.metrics_log import read_metrics

METHODS = {
    "mlp": ("train_inversion", "inversion_paper", layouts.SMALL_MLP),
    "encoder": ("train_inversion", "inversion", layouts.SMALL_ENCODER),
    "autoencoder": ("train_repair", "repair_paper", layouts.SMALL_AUTOENCODER),
    "hybrid": ("train_repair", "repair", layouts.SMALL_HYBRID),
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return layouts.write_encoder(tmp_path_factory.mktemp("tiny") / "encoder", 0)


def train(method, workdir, encoder, changes):
    command, preset, overrides = METHODS[method]
    if method == "encoder":
        overrides = overrides | {"encoder.name": str(encoder), "augment.copies": 0}
    getattr(artinv_jax, command)(layouts.SAMPLE / "sim1", workdir, preset, overrides | changes)


class Built(Exception):
    pass


def step_of(method, workdir, encoder, changes):
    """The method's jitted step for a mesh, and the shapes of its arguments."""

    def stop(task, members, data, *_):
        raise Built(task, members, data)

    with mock.patch.object(loop, "train", stop), pytest.raises(Built) as built:
        train(method, workdir, encoder, changes)
    task, members, data = built.value.args
    mesh = devices.make_mesh(len(members.names))
    inputs = steps.Inputs(data, members.specs, np.zeros((len(members.names), 2), np.uint32))
    learner, _ = jax.eval_shape(lambda inputs: steps.start.__wrapped__(task, mesh, inputs), inputs)

    def step_on(mesh):
        return jax.jit(lambda *state: steps.advance.__wrapped__(task, mesh, *state, 0, 2))

    return step_on, mesh, (learner, inputs)


@pytest.mark.parametrize("method", METHODS)
def test_steps_lower_for_gpu_and_tpu_in_mixed_precision(tmp_path, encoder, method):
    step_on, mesh, state = step_of(method, tmp_path, encoder, {"train.precision": "bfloat16"})
    program = jax.export.export(step_on(mesh), platforms=["cuda", "tpu"])(*state).mlir_module()
    products = [line for line in program.splitlines() if "dot_general" in line and "bf16>" in line]
    assert products and all("xf32>" in line.partition("-> tensor")[2] for line in products)


def unasked_products(program):
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products
    return [line for line in products if "HIGHEST, HIGHEST" not in line]


@pytest.mark.parametrize("method", METHODS)
def test_float32_means_float32_on_an_accelerator(tmp_path, encoder, method):
    step_on, mesh, state = step_of(method, tmp_path, encoder, {"train.precision": "float32"})
    exported = jax.export.export(step_on(mesh), platforms=["cuda", "tpu"])(*state)
    assert not unasked_products(exported.mlir_module())


@pytest.mark.parametrize("status", [0, 1, 143])
@pytest.mark.parametrize("cancelled", [False, True])
def test_slurm_requeues_a_job_that_was_warned_and_no_other(tmp_path, status, cancelled):
    signal = "kill -TERM $PPID; " * cancelled
    for name, body in {"srun": f"{signal}exit {status}", "scontrol": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run(
        ["bash", Path(__file__).parents[1] / "launch/slurm.sbatch"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (
        status,
        "requeue 7\n" * (status == 143 and not cancelled),
    )


def count_operations(folder, encoder):
    """For each method, what one of two devices computes in a step, over what one alone does."""
    shares = {}
    for method in METHODS:
        changes = {"mask.n": [3]} if method == "autoencoder" else {}  # one member
        step_on, both, state = step_of(method, Path(folder, method), encoder, changes)
        alone = jax.sharding.Mesh(both.devices[:1, :1], both.axis_names)
        split, whole = (step_on(m).lower(*state).compile().cost_analysis() for m in (both, alone))
        shares[method] = split["flops"] / whole["flops"]
    Path(folder, "shares.json").write_text(json.dumps(shares))


def test_devices_share_a_batch_instead_of_each_computing_it(tmp_path, encoder):
    program = "import test_platforms; test_platforms.count_operations(*sys.argv[1:])"
    assert hosts.launch(program, tmp_path, encoder, devices=2).wait() == 0
    shares = json.loads((tmp_path / "shares.json").read_text())
    assert max(shares.values()) < 0.7, shares


def train_all(folder, encoder):
    for method in METHODS:
        changes = {"train.max_steps": 8, "train.warmup_steps": 0, "train.learning_rate": 0.001}
        changes |= {"train.precision": "float32"}
        if method == "autoencoder":  # on four devices: two members, each with a split batch
            changes |= {"autoencoder.members_at_once": 2}
        if method == "hybrid":  # Muon's updates are a fifth of Adam's first ones
            changes |= {"train.learning_rate": 0.01}
        train(method, Path(folder, method), encoder, changes)


def test_two_hosts_of_two_devices_train_every_method_as_one_device_does(tmp_path, encoder):
    train_all(tmp_path / "alone", encoder)
    program = "import test_platforms; test_platforms.train_all(*sys.argv[1:])"
    with hosts.two(program, tmp_path / "four", encoder) as both:
        assert [host.wait(600) for host in both] == [0, 0]
    for method in METHODS:
        alone, four = (read_metrics(tmp_path / run / method) for run in ("alone", "four"))
        assert alone[-1]["validation"] != pytest.approx(alone[0]["validation"], rel=1e-3)
        for key in ("train_loss", "validation"):
            found, expected = (
                np.array([row[key] for row in rows], float) for rows in (four, alone)
            )
            np.testing.assert_allclose(found, expected, rtol=1e-4, err_msg=method)
        artinv_jax.load_model(tmp_path / "four" / method)
