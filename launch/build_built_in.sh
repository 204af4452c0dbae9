#!/usr/bin/env bash
# Rebuilds the built-in model from simulated speech; simulate_voices.py lists what to install.
#   launch/build_built_in.sh SCRATCH
set -euo pipefail
scratch=${1:?a folder to write}
root=$(dirname "$0")/..

[ -d "$scratch/simulated" ] || python "$root/launch/simulate_voices.py" --out="$scratch/simulated"
artinv train_inversion --config=inversion_built_in --data="$scratch/simulated" --workdir="$scratch/run"
rm -f "$root"/artinv_jax/built_in/{model.json,arrays-*.npz}
cp "$scratch"/run/model/* "$root/artinv_jax/built_in/"
