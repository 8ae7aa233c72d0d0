#!/usr/bin/env bash
# Both papers' experiments on NIST SRE 2008, at the mean-shift paper's settings.
#
# usage: recipes/sre08/run.sh [options] --train DATA [--train DATA]... <LDC2011S05> <LDC2011S08> <exp>
#
# Leaves in <exp>/results: figure1.png, incremental/ (Figures 2 and 3), lctd_*.md and verification.md.
# Stages: 1 data, 2 features, 3 UBM, 4 extractor, 5 i-vectors, 6 backends, 7 mean shift, 8 LCTD, 9 verification.
# Example: see recipes/sre08/README.md
set -euo pipefail

train=                           # a labelled Kaldi data folder of whole recordings; may be repeated
num_gauss=2048                   # Gaussians in the UBM
ubm_frames=4000000               # frames sampled for the UBM
ubm_iters=4                      # further UBM iterations on all frames
ivector_dim=400                  # rank of the extractor
tv_iters=5                       # iterations of the extractor
plda_dim=200                     # dimensions kept by PCA
k=10                             # neighbours in mean shift
threshold=0.4                    # merging threshold of mean shift
speakers=3,7,15,22,30,40,50,60   # numbers of speakers in the mean-shift experiments
num_seeds=10                     # draws of each mean-shift experiment
lctd_seeds=3                     # runs of each method in the LCTD tables

numbers=(num_gauss ubm_frames ubm_iters ivector_dim tv_iters plda_dim k num_seeds lctd_seeds)
options=(train threshold speakers "${numbers[@]}")
repeatable=(train)
recipe=sre08
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/../.." && pwd)
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"
# shellcheck source=recipes/steps/features.sh
. "$root/recipes/steps/features.sh"
# shellcheck source=recipes/steps/training.sh
. "$root/recipes/steps/training.sh"

parse_options "$@"
((${#arguments[@]} == 3)) || die "expected <LDC2011S05> <LDC2011S08> <exp>; see --help"
[[ $train ]] || die "give at least one --train folder"
mapfile -t folders <<<"${train%$'\n'}"
for folder in "${folders[@]}"; do
  [[ -f $folder/wav.scp && (-f $folder/utt2spk || -f $folder/spk2utt) ]] || die "$folder lacks wav.scp or utt2spk"
done
start_recipe "${arguments[2]}" "${arguments[@]:0:2}" "${folders[@]}"
data=$exp/data model=$exp/model results=$exp/results

# These check everything, programs for shorten included, before any long work starts.
logged prepare_sre08 prepare-sre08 --overwrite -- "${arguments[@]:0:2}" "$data/sre08"
for name in enrol test test7_male; do logged "prepare_$name" prepare-data --overwrite "$data/sre08/$name" "$data/$name"; done
logged prepare_train prepare-data --overwrite --always-segments=false -- "${folders[@]}" "$data/train"
((${#feature_options[@]})) || feature_options=("--config=$root/recipes/sre08/conf/features.conf")
logged front_end write-front-end "${feature_options[@]}" "$model"

cut_short() {
  as_job cut-segments --overwrite --speech-only --segments-per-speaker=34 "--seed=$seed" "${@:2}" "$data/$1" "$data/$1_short"
  cp "$data/$1/audio.stamps" "$data/$1_short"
}

current_stage=1
step cut_train "$data"/train/{wav.scp,segments,utt2spk,audio.stamps} -- "$data/train_short/segments" -- cut_short train
step cut_test "$data"/test7_male/{wav.scp,segments,utt2spk,audio.stamps} -- "$data/test7_male_short/segments" \
  "$results/figure1.png" -- cut_short test7_male "--figure=$results/figure1.png"

current_stage=2
make_features features "$data/train" "$model" "$exp/train" scp
current_stage=3
train_ubm "$exp/train/feats.scp" "$model" "$num_gauss" "$ubm_frames" "$ubm_iters" @features
current_stage=4
train_extractor "$exp/train/feats.scp" "$model" "$ivector_dim" "$tv_iters" @features

current_stage=5
ivectors_from_features ivectors_train "$exp/train/feats.scp" "$model" "$exp/train" @features
for name in train_short test7_male_short enrol test; do
  ivectors_from_audio "ivectors_$name" "$data/$name" "$model" "$exp/$name" scp
done

current_stage=6
# Clustering uses PLDA from short cuts, as the paper does; verification uses PLDA from whole recordings.
step plda_short @ivectors_train_short "$data/train_short/utt2spk" -- "$model/plda" -- as_job train-plda \
  "--dim=$plda_dim" "--seed=$seed" "scp:$exp/train_short/ivector.scp" "$data/train_short/utt2spk" "$model"
step plda_long @ivectors_train "$data/train/utt2spk" -- "$exp/backend_long/plda" -- as_job train-plda \
  "--dim=$plda_dim" --calibrate=false "scp:$exp/train/ivector.scp" "$data/train/utt2spk" "$exp/backend_long"

current_stage=7
step mean_shift @ivectors_test7_male_short @plda_short -- "$results/incremental/table.md" -- \
  as_job evaluate-incremental "--backend=$model" "--k=$k" "--threshold=$threshold" "--speakers=$speakers" \
  "--num-seeds=$num_seeds" "--seed=$seed" "scp:$exp/test7_male_short/ivector.scp" "$data/test7_male_short/utt2spk" \
  "$results/incremental"

# compare NAME UTT2SPK
compare() {
  awk 'NR == FNR { wanted[$1]; next } $1 in wanted' "$2" "$exp/train/ivector.scp" >"$exp/train/$1.scp"
  step "$1" @ivectors_train "$2" -- "$results/$1.md" -- as_job_to "$results/$1.md" compare-clustering --whiten \
    "--num-seeds=$lctd_seeds" "--seed=$seed" "--figure=$results/$1.png" "scp:$exp/train/$1.scp" "$2"
}

current_stage=8
for place in "${!folders[@]}"; do
  name=$(basename "${folders[place]}")
  name=lctd_$((place + 1))_${name//[^a-zA-Z0-9_.-]/_}
  logged "prepare_$name" prepare-data --overwrite --always-segments=false -- "${folders[place]}" "$data/$name"
  compare "$name" "$data/$name/utt2spk"
done
((${#folders[@]} == 1)) || compare lctd_union "$data/train/utt2spk"

current_stage=9
conditions=()
for key in "$data"/sre08/trials.[1-8]; do
  if grep -q ' target$' "$key" && grep -q ' nontarget$' "$key"; then conditions+=("--also=$key"); fi
done
step score @ivectors_enrol @ivectors_test @plda_long "$data"/sre08/{trials,model2utt} -- "$results/scores" -- \
  as_job score-trials "--backend=$exp/backend_long" "--model2utt=$data/sre08/model2utt" \
  "scp:$exp/enrol/ivector.scp" "scp:$exp/test/ivector.scp" "$data/sre08/trials" "$results/scores"
step verification @score "$data"/sre08/trials.[1-8] -- "$results/verification.md" -- \
  as_job_to "$results/verification.md" score-verification --c-miss=10 --c-fa=1 --p-target=0.01 \
  "--det=$results/det.png" "${conditions[@]}" "$data/sre08/trials" "$results/scores"

[[ ! -f ${arguments[1]}/SIMULATED ]] || echo "A miniature tree: these figures say nothing about SRE 2008."
cat "$results/verification.md"
say "results are in $results"
