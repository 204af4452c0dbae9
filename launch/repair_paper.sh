#!/usr/bin/env bash
# The repair paper's Table 1 and Figures 1 to 9: the sweep with and without overlap, then the repair.
#   launch/repair_paper.sh XRMB OUT [FLAG...]
set -euo pipefail
data=${1:?XRMB} out=${2:?a folder to write}
shift 2

# Status 1 means that some recordings were left out; the rest is done.
run() { artinv "$@" || [ $? = 1 ]; }
run inspect "$data"
run train_repair --config=repair_paper --data="$data" --workdir="$out/overlap" "$@"
run train_repair --config=repair_paper --data="$data" --workdir="$out/no_overlap" \
  --set=data.overlap=false --set='mask.n=[1,3,5]' "$@"
run evaluate --model="$out/overlap,$out/no_overlap" --data="$data" --out="$out/scores"
run repair "$data" --model="$out/overlap" --out="$out/repaired" --plot
