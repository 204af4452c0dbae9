#!/usr/bin/env bash
# The inversion paper's search over depth and width. Choose by Table 1, which is validation data.
#   launch/search_depth_and_width.sh CORPUS[,CORPUS...] OUT [FLAG...]
set -euo pipefail
data=${1:?the corpora} out=${2:?a folder to write}
shift 2

models=()
for depth in 2 3 4 5; do
  for width in 512 1024; do
    models+=("$out/${depth}x$width")
    # Status 1 means that some recordings were left out; the model is trained.
    artinv train_inversion --config=inversion_paper --data="$data" --workdir="${models[-1]}" \
      --set=mlp.depth=$depth --set=mlp.width=$width "$@" || [ $? = 1 ]
  done
done
artinv evaluate --model="$(IFS=,; echo "${models[*]}")" --data="$data" --out="$out/scores"
