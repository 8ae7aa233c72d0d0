#!/usr/bin/env bash
# Builds the starter model, for `make starter-model`.
# usage: models/starter/build.sh <speech> <exp>; <speech> holds train and wild-train.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
speech=$1 exp=$2
# shellcheck source=path.sh
. "$root/path.sh"
"$root/.ci/install-packages" codec2 libopencore-amrnb0

# Most of these speakers have one clip. Cutting it shows PLDA how a voice varies with what is said.
prepare-data --speakers-from-folders --always-segments=false "$speech/wild-train" "$exp/wild"
[[ -f $exp/wild-short/segments ]] || cut-segments --speech-only --min-length=0.6 --mean-length=2.2 "$exp/wild" "$exp/wild-short"
prepare-data "$speech/train" "$exp/wild-short" "$exp/both"
devices=(
  --clean-prob=0.1 --band-prob=0.55 --noise-prob=0.7 --reverb-prob=0.15 --low-pass-prob=0.2 --tone-prob=0.15
  --codec-prob=0.4 "--codecs=mp3,mp3,mp3,opus,amr,gsm,codec2,codec2,ulaw"
)
"$root/recipes/cluster/run.sh" --conf "$root/conf/starter.conf" --augment-options "${devices[*]}" --train "$exp/both" \
  --backend-options --calibrate=false --report false "$root/demo" "$exp/recipe"
cp "$exp"/recipe/model/{final.dubm,final.ie,mean.vec,transform.mat,plda,mfcc.conf,features.conf} "$root/models/starter"
echo "Its profile is now out of date: run make calibration." >&2
