#!/usr/bin/env bash
# The inversion paper's Tables 1 to 5 and Figures 2 to 4: a model a corpus, and one for all three.
#   launch/inversion_paper.sh XRMB EMA_IEEE MOCHA OUT [FLAG...]
set -euo pipefail
xrmb=${1:?XRMB} ieee=${2:?EMA-IEEE} mocha=${3:?MOCHA-TIMIT} out=${4:?a folder to write}
shift 4

# Status 1 means that some recordings were left out; the model is trained.
train() { artinv train_inversion --config=inversion_paper "$@" || [ $? = 1 ]; }
train --data="$xrmb" --workdir="$out/xrmb" --set=mlp.width=512 "$@"
train --data="$ieee" --workdir="$out/ieee" "$@"
train --data="$mocha" --workdir="$out/mocha" "$@"
train --data="$xrmb,$ieee,$mocha" --workdir="$out/multi" "$@"
artinv evaluate --model="$out/xrmb,$out/ieee,$out/mocha,$out/multi" \
  --data="$xrmb,$ieee,$mocha" --out="$out/scores"
