#!/usr/bin/env bash
# A training command on every host of a TPU VM or pod. Each needs artinv, and the same paths to
# the data and the workdir, on a file system that they share.
#   launch/tpu.sh TPU_NAME ZONE train_inversion --data=/mnt/XRMB --workdir=/mnt/runs/xrmb
set -euo pipefail
name=${1:?the TPU} zone=${2:?its zone}
shift 2
gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all \
  --command="JAX_PLATFORMS=tpu artinv $(printf '%q ' "$@") --distributed"
