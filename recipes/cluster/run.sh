#!/usr/bin/env bash
# Group speech segments by speaker, with no speaker count given.
#
# usage: recipes/cluster/run.sh [options] <data> <exp>
#
# <data> is a Kaldi data folder, or a folder of audio files with one segment each. With neither --train
# nor --model, the starter model is used. Leaves in <exp>: labels, segments.csv, segments.rttm,
# report.html, skipped, ivector.scp, model/ and log/.
#
# Stages: 1 training features, 2 UBM, 3 extractor, 4 backend, 5 i-vectors, 6 clustering, 7 results.
# Example: recipes/cluster/run.sh demo exp/demo
set -euo pipefail

train=                      # train a model on this data; without utt2spk, on the speakers found in it
model=                      # use this model folder, ours or Kaldi's, and train nothing
speakers_from_folders=false # in a folder of audio, each sub-folder is one speaker
method=refined              # refined, paper (mean shift as published) or lctd
cluster_options=            # more options for cluster-meanshift or cluster-lctd
report=true                 # write report.html
copies=5                    # augmented copies of each training segment; 0 for none
num_gauss=32                # Gaussians in the UBM
ubm_frames=500000           # frames sampled for the UBM
ubm_iters=1                 # further UBM iterations on all frames
ivector_dim=200             # rank of the extractor
tv_iters=4                  # iterations of the extractor
plda_dim=0                  # dimensions kept by PCA; 0 for all
label_rounds=3              # rounds of clustering and PLDA, when training without labels

numbers=(copies num_gauss ubm_frames ubm_iters ivector_dim tv_iters plda_dim label_rounds)
options=(train model speakers_from_folders method cluster_options report "${numbers[@]}")
recipe=cluster
root=$(cd "$(dirname "$(readlink -f "$0")")/../.." && pwd)
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"
# shellcheck source=recipes/steps/features.sh
. "$root/recipes/steps/features.sh"
# shellcheck source=recipes/steps/training.sh
. "$root/recipes/steps/training.sh"

parse_options "$@"
((${#arguments[@]} == 2)) || die "expected <data> <exp>; see --help"
data=${arguments[0]}
[[ -z $train || -z $model ]] || die "give --train or --model, not both"
[[ $train ]] || ((${#feature_options[@]} == 0)) || die "$conf: ${feature_options[0]%%=*} applies only with --train; a model brings its own features"
[[ $method =~ ^(refined|paper|lctd)$ ]] || die "--method takes refined, paper or lctd, not '$method'"
[[ $train || $model ]] || model=$root/models/starter
for folder in "$data" "$train" "$model"; do
  [[ -z $folder || -d $folder ]] || die "$folder: no such folder"
done
start_recipe "${arguments[1]}"

# prepare SOURCE NAME: sets `wav`. An unreadable file is an error in a wav.scp, but only skipped in a folder.
prepare() {
  local by_folder=$speakers_from_folders
  # Labelled training folders and a flat folder of new clips go well together.
  [[ $2 == train/data || -z $train || $(find -L "$1" -mindepth 1 -maxdepth 1 -type d) ]] || by_folder=false
  logged "prepare_${2%%/*}" prepare-data "--speakers-from-folders=$by_folder" "--skip=$exp" -- "$1" "$exp/$2"
  [[ -f $1/wav.scp ]] && wav=scp || wav=scp,p
}

fit_backend() {
  local dim=()
  ((plda_dim == 0)) || dim=("--dim=$plda_dim")
  step "$1" @train_ivectors "$2" -- "$3/plda" -- \
    as_job train-plda --augmented "${dim[@]}" "--seed=$seed" "${@:4}" "scp:$exp/train/ivector.scp" "$2" "$3"
}

# Cluster the originals, fit PLDA to the clusters and their copies, and cluster again with that.
find_training_speakers() {
  local round folder backend=() inputs=(@train_ivectors)
  awk 'NR == FNR { original[$1]; next } $1 in original' "$exp/train/clean/feats.scp" "$exp/train/ivector.scp" >"$exp/train/clean/ivector.scp"
  for ((round = 1; ; round++)); do
    folder=$exp/train/round$round speakers=$exp/train/round$round/labels
    step "find_speakers_$round" "${inputs[@]}" -- "$speakers" -- \
      as_job cluster-meanshift "${backend[@]}" "scp:$exp/train/clean/ivector.scp" "$speakers"
    ((round < label_rounds)) || break
    fit_backend "backend_$round" "$speakers" "$folder" --calibrate=false
    backend=("--backend=$folder") inputs=(@train_ivectors "$folder/plda")
  done
}

train_model() {
  local feats=$exp/train/feats.scp sources=(@train_features) lists=("$exp/train/clean/feats.scp")
  local speakers=$exp/train/data/utt2spk calibrate=true
  prepare "$train" train/data
  ((${#feature_options[@]})) || feature_options=("--config=$root/conf/default.conf")
  logged front_end write-front-end "${feature_options[@]}" "$exp/model"
  current_stage=1
  make_features train_features "$exp/train/data" "$exp/model" "$exp/train/clean" "$wav"
  if ((copies)); then
    make_features augment "$exp/train/data" "$exp/model" "$exp/train/augmented" "$wav" "$copies" "--seed=$seed"
    sources+=(@augment) lists+=("$exp/train/augmented/feats.scp")
  fi
  merge_lists "$feats" "${lists[@]}"
  current_stage=2
  train_ubm "$feats" "$exp/model" "$num_gauss" "$ubm_frames" "$ubm_iters" "${sources[@]}"
  current_stage=3
  train_extractor "$feats" "$exp/model" "$ivector_dim" "$tv_iters" "${sources[@]}"
  current_stage=4
  ivectors_from_features train_ivectors "$feats" "$exp/model" "$exp/train" "${sources[@]}"
  # Calibration against the model's own clusters would only confirm them.
  if [[ ! -f $speakers ]]; then
    calibrate=false
    find_training_speakers
  fi
  fit_backend backend "$speakers" "$exp/model" "--calibrate=$calibrate"
}

copy_model() {
  local name
  [[ ! $model -ef $exp/model ]] || return 0
  [[ ! -e $exp/.done/backend ]] || die "$exp/model was trained here and would be replaced: give --model $exp/model, or another <exp>"
  [[ -f $model/final.ie && (-f $model/final.ubm || -f $model/final.dubm) ]] || die "$model lacks final.ie, or both final.dubm and final.ubm"
  logged front_end write-front-end "--model=$model" "$exp/model"
  for name in final.dubm final.ubm final.ie mean.vec transform.mat plda calibration.conf; do
    if [[ ! -f $model/$name ]]; then
      rm -f "$exp/model/$name"
    elif ! cmp -s "$model/$name" "$exp/model/$name"; then
      install_file "$model/$name" "$exp/model/$name"
    fi
  done
  [[ -f $model/final.ubm ]] || logged model convert-model --to=full-ubm "$exp/model/final.dubm" "$exp/model/final.ubm"
  [[ -f $model/final.dubm ]] || logged model convert-model --to=diagonal-ubm "$exp/model/final.ubm" "$exp/model/final.dubm"
}

prepare "$data" data
data_wav=$wav
if [[ $train ]]; then train_model; else copy_model; fi

current_stage=5
ivectors_from_audio ivectors "$exp/data" "$exp/model" "$exp" "$data_wav"

current_stage=6
backend=() confidence=()
[[ ! -f $exp/model/plda ]] || backend=("--backend=$exp/model")
read -ra extra <<<"$cluster_options"
case $method in
  refined) program=(cluster-meanshift --method=refined "--write-confidence=$exp/confidence") confidence=("--confidence=$exp/confidence") ;;
  paper) program=(cluster-meanshift --method=paper) ;;
  lctd) program=(cluster-lctd "--seed=$seed") ;;
esac
step cluster @ivectors "$exp/ivector.scp" "$exp"/model/{mean.vec,transform.mat,plda,calibration.conf} -- "$exp/labels" -- \
  as_job "${program[@]}" "${backend[@]}" "${extra[@]}" "scp:$exp/ivector.scp" "$exp/labels"
[[ $method == refined ]] || rm -f "$exp/confidence"

current_stage=7
results=(@cluster "$exp/labels" "$exp/data/utt2spk")
step export "${results[@]}" -- "$exp"/segments.{csv,rttm} -- as_job export-labels "${confidence[@]}" \
  "--utt2dur=$exp/utt2dur" "--csv=$exp/segments.csv" "--rttm=$exp/segments.rttm" "$exp/data" "$exp/labels"
if [[ $report == true ]]; then
  step report "${results[@]}" -- "$exp/report.html" -- as_job make-report "${backend[@]}" "${confidence[@]}" \
    "--utt2dur=$exp/utt2dur" "--skipped=$exp/skipped" "$exp/data" "scp:$exp/ivector.scp" "$exp/labels" "$exp/report.html"
fi
[[ ! -s $exp/skipped ]] || say "warning: $(wc -l <"$exp/skipped") segments were skipped, as listed in $exp/skipped"
rm -f "$exp/purity.json"
if [[ -f $exp/data/utt2spk ]]; then
  score-purity --json "${confidence[@]}" "$exp/data/utt2spk" "$exp/labels" >"$exp/purity.json" 2>"$exp/log/purity.log" || rm "$exp/purity.json"
  [[ ! -f $exp/purity.json ]] || score-purity "${confidence[@]}" "$exp/data/utt2spk" "$exp/labels" 2>/dev/null
fi
say "$(wc -l <"$exp/labels") segments, $(cut -d ' ' -f 2 "$exp/labels" | sort -u | wc -l) speakers; results are in $exp"
