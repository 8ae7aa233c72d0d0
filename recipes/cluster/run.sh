#!/usr/bin/env bash
# Group short clips by speaker, with no speaker count needed.
#
# usage: recipes/cluster/run.sh [options] <data> <exp>
#
# <data> is a folder of audio files with one speaker each, one such file, a Kaldi data folder, or a manifest (JSON lines,
# CSV or TSV). Leaves in <exp>: state.db, and written from it labels, segments.csv, segments.rttm, clusters.csv,
# report.html and any manifest again with its speakers; and skipped, ivector.scp, model/ and log/.
#
# With neither --train nor --model, the model is campplus, or the starter if that cannot be had. The papers' methods
# take the starter. --train alone trains an i-vector model; with --model it fits only a PLDA backend and the
# same-speaker model to that model's vectors.
# The default method is not either paper's: see cluster-speakers --help. For those, give --method paper or lctd.
#
# Stages: 1 training features, 2 UBM, 3 extractor, 4 backend, 5 vectors, 6 clustering, 7 results.
# Example: recipes/cluster/run.sh demo exp/demo
set -euo pipefail

train=                      # train on this data; without utt2spk, on the speakers found in it
speakers_from_folders=false # in a folder of audio, each sub-folder is one speaker
audio_column=               # in a manifest, the column of audio files, if it is not a usual one
speaker_column=             # and that of known speakers; by default speaker, speaker_id or client_id
second_voice=true           # check each clip for a second voice
method=refined              # refined, paper (mean shift as published) or lctd (as published)
cluster_options=            # more options for cluster-speakers, cluster-meanshift or cluster-lctd
augment_options=            # more options for augment-audio
backend_options=            # more options for train-plda
copies=5                    # augmented copies of each training segment of an i-vector model; 0 for none
num_gauss=32                # Gaussians in the UBM
ubm_frames=500000           # frames sampled for the UBM
ubm_iters=1                 # further UBM iterations on all frames
ivector_dim=200             # rank of the extractor
tv_iters=4                  # iterations of the extractor
plda_dim=0                  # dimensions kept by PCA; 0 for all
label_rounds=3              # rounds of clustering and PLDA, when training an i-vector model without labels
numbers=(copies num_gauss ubm_frames ubm_iters ivector_dim tv_iters plda_dim label_rounds)
options=(train speakers_from_folders audio_column speaker_column second_voice method cluster_options augment_options backend_options "${numbers[@]}")

recipe=cluster
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/../.." && pwd)
# shellcheck source=recipes/steps/speakers.sh
. "$root/recipes/steps/speakers.sh"
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"
# shellcheck source=recipes/steps/features.sh
. "$root/recipes/steps/features.sh"
# shellcheck source=recipes/steps/training.sh
. "$root/recipes/steps/training.sh"

parse_options "$@"
((${#arguments[@]} == 2)) || die "expected <data> <exp>; see --help"
data=${arguments[0]}
[[ $train && -z $model ]] || ((${#feature_options[@]} == 0)) ||
  die "$conf: ${feature_options[0]%%=*} applies only with --train and no --model; a model brings its own features"
[[ $method =~ ^(refined|paper|lctd)$ ]] || die "--method takes refined, paper or lctd, not '$method'"
check_speaker_options
[[ $method == refined || ${#counts[@]} == 0 || ($method == lctd && ${counts[*]} == "--num-clusters=$num_clusters") ]] ||
  die "${counts[-1]%%=*} does not apply to --method $method"
for folder in "$data" "$train"; do
  [[ -z $folder || -e $folder ]] || die "$folder: no such file or folder"
done
start_speaker_recipe "${arguments[1]}" "$data" "$train"

fit_backend() {
  local more
  read -ra more <<<"$backend_options"
  ((plda_dim == 0)) || more+=("--dim=$plda_dim")
  step "$1" @train_ivectors "$2" -- "$3/plda" -- \
    as_job train-plda "--seed=$seed" "${@:4}" "${more[@]}" "scp:$exp/train/ivector.scp" "$2" "$3"
}

# Cluster the originals, fit PLDA to the clusters and their copies, and cluster again with that.
find_training_speakers() {
  local round folder backend=() inputs=(@train_ivectors)
  awk 'NR == FNR { original[$1]; next } $1 in original' "$exp/train/clean/feats.scp" "$exp/train/ivector.scp" >"$exp/train/clean/ivector.scp"
  for ((round = 1; ; round++)); do
    folder=$exp/train/round$round speakers=$exp/train/round$round/labels
    step "find_speakers_$round" "${inputs[@]}" -- "$speakers" -- \
      as_job cluster-speakers "${backend[@]}" "scp:$exp/train/clean/ivector.scp" "$speakers"
    ((round < label_rounds)) || break
    fit_backend "backend_$round" "$speakers" "$folder" --augmented --calibrate=false
    backend=("--backend=$folder") inputs=(@train_ivectors "$folder/plda")
  done
}

train_ivector_model() {
  local feats=$exp/train/feats.scp sources=(@train_features) lists=("$exp/train/clean/feats.scp") more
  ((${#feature_options[@]})) || feature_options=("--config=$root/conf/default.conf")
  touch "$exp/.done/chosen"
  rm -f "$exp"/model/{network.onnx,fbank.conf}
  logged front_end write-front-end "${feature_options[@]}" "$exp/model"
  current_stage=1
  make_features train_features "$exp/train/data" "$exp/model" "$exp/train/clean" "$wav"
  if ((copies)); then
    read -ra more <<<"$augment_options"
    make_features augment "$exp/train/data" "$exp/model" "$exp/train/augmented" "$wav" "$copies" "--seed=$seed" "${more[@]}"
    sources+=(@augment) lists+=("$exp/train/augmented/feats.scp")
  fi
  merge_lists "$feats" "${lists[@]}"
  current_stage=2
  train_ubm "$feats" "$exp/model" "$num_gauss" "$ubm_frames" "$ubm_iters" "${sources[@]}"
  current_stage=3
  train_extractor "$feats" "$exp/model" "$ivector_dim" "$tv_iters" "${sources[@]}"
  current_stage=4
  ivectors_from_features train_ivectors "$feats" "$exp/model" "$exp/train" "${sources[@]}"
  [[ -s $speakers ]] || find_training_speakers
  fit_backend backend "$speakers" "$exp/model" --augmented "--model=$exp/model" "--calibrate=$calibrate"
}

train_backend_only() {
  local given=("--utt2dur=$exp/train/utt2speech")
  use_model --with-backend=false
  current_stage=4
  ivectors_from_audio train_ivectors "$exp/train/data" "$exp/model" "$exp/train" "$wav"
  check_speech "$exp/train"
  if [[ ! -s $speakers ]]; then
    speakers=$exp/train/labels
    step find_speakers @train_ivectors -- "$speakers" -- \
      as_job cluster-speakers "--model=${model_name:?}" "${given[@]}" "scp:$exp/train/ivector.scp" "$speakers"
  fi
  fit_backend backend "$speakers" "$exp/model" "--model=$exp/model" "${given[@]}" "--calibrate=$calibrate"
}

# Labelled training folders and a flat folder of new clips go well together.
by_folder=$speakers_from_folders
[[ -z $train || $(find -L "$data" -mindepth 1 -maxdepth 1 -type d) ]] || by_folder=false
columns=(${audio_column:+"--audio-column=$audio_column"} ${speaker_column:+"--speaker-column=$speaker_column"})
prepare "$data" data "--speakers-from-folders=$by_folder" "${columns[@]}"
data_wav=$wav
if [[ $train ]]; then
  prepare "$train" train/data "--speakers-from-folders=$speakers_from_folders" "${columns[@]}"
  speakers=$exp/train/data/reference
  # Calibration against the model's own clusters would only confirm them.
  [[ -s $speakers ]] && calibrate=true || calibrate=false
  if [[ $model ]]; then train_backend_only; else train_ivector_model; fi
  say "$(grep -oh 'on held-out speakers.*' "$exp/log/backend.log" 2>/dev/null || echo "no held-out speakers have tested the training")"
else
  [[ $method == refined || $model || -e $exp/model/final.ie || -e $exp/.done/backend ]] || model=starter
  use_model
fi

embed_new_clips() {
  select_audio "$exp" "$1" "$3"
  local nj=$nj job_threads=$job_threads cuts=("${cuts[@]/#*/--segments=$exp/new/clips}")
  share_among "$exp/new/wav.scp"
  [[ ! -s $exp/new/wav.scp ]] || _ivectors_from_audio "$exp/new" "$exp/model" "$exp/new" "$2" "$3"
  log_suffix=-collect as_job spkclust collect-vectors "${settings:?}" "$exp"
  [[ -e $exp/state.db && ! -s $exp/skipped ]] || check_speech "$exp"
}

current_stage=5
audio_of "$exp/data" "$exp/model"
embedder_of "$exp/model"
step ivectors "${audio_inputs[@]}" "${embedder_files[@]}" -- "$exp"/{ivector.scp,contours.scp,utt2dur,utt2speech,second_voice,skipped} -- \
  embed_new_clips "$device" "$data_wav" "$second_voice" "$exp"

current_stage=6
seconds=("--utt2dur=$exp/utt2speech") confidence=()
read -ra extra <<<"$cluster_options"
# A backend is quicker to read than its whole model, but options may name another that the model has to check.
[[ -f $exp/model/plda && -z $cluster_options ]] && scorer=--backend || scorer=--model
case $method in
  refined)
    confidence=("--confidence=$exp/confidence")
    program=(cluster-speakers "${seconds[@]}" "${cuts[@]}" "--contours=scp:$exp/contours.scp" "--second-voice=$exp/second_voice"
      "--write-confidence=$clustering/confidence" "--write-copies=$clustering/copies" "--write-clusters=$clustering/clusters.csv")
    ;;
  paper) program=(cluster-meanshift) ;;
  lctd) program=(cluster-lctd "${seconds[@]}" "--seed=$seed") ;;
esac
cluster_clips() {
  rm -f "$clustering"/{confidence,copies,clusters.csv}
  if [[ -s $exp/ivector.scp ]]; then as_job "$@"; else : >"$clustering/labels"; fi # all may be forgotten
}
step cluster @ivectors "$exp/ivector.scp" "${backend_files[@]}" -- "$clustering/labels" -- \
  cluster_clips "${program[@]}" "$scorer=$exp/model" "${counts[@]}" "${extra[@]}" "scp:$exp/ivector.scp" "$clustering/labels"

current_stage=7
name_speakers "$exp/ivector.scp" "$exp/utt2speech"
export_result "$exp"/segments.{csv,rttm}
rm -f "$exp"/purity.{json,txt}
if [[ -s $exp/data/reference ]] && here "$exp/purity.txt" "$exp/log/purity.log" score-purity "--write-json=$exp/purity.json" \
  "${confidence[@]}" "$exp/data/reference" "$exp/labels"; then cat "$exp/purity.txt"; fi
mixed=$(awk '$2 >= 0.5' "$exp/second_voice" | wc -l)
((mixed == 0)) || say "a second voice seems to be in $((mixed)) of the clips; spkclust audit-labels $exp lists them"
# Most turns of a conversation are shorter than this.
long=$(awk '$2 > 20' "$exp/utt2dur" | wc -l)
((long == 0)) || say "warning: $((long)) clips last over 20 s and may hold several speakers, but each got one; for those, use: spkclust recipe diarize"
finish "$(counted segment <"$exp/labels"), $(cut -d ' ' -f 2 "$exp/labels" | counted speaker)"
