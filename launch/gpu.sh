#!/usr/bin/env bash
# Any command on this host's GPUs. It fails, instead of crawling on the CPU, if JAX finds none.
#   launch/gpu.sh train_repair --config=repair_paper --data=XRMB --workdir=runs/sweep
set -euo pipefail
nvidia-smi --list-gpus >&2  # without a GPU, this names the cause and JAX does not
export JAX_PLATFORMS=cuda
# A resumed run equals an unbroken one only if the GPU adds in a fixed order.
export XLA_FLAGS="--xla_gpu_deterministic_ops=true ${XLA_FLAGS:-}"
exec artinv "$@"
