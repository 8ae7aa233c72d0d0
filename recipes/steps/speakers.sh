# shellcheck shell=bash disable=SC2034
# What the cluster and diarize recipes share: the model, what the user knows of the speakers, and the report.

model=        # a model folder, an .onnx file or a name such as starter; by default the result's own, else campplus
device=cpu    # where a network runs: cpu, cpu-float32, cuda, coreml, directml or openvino
num_clusters= # the number of speakers, if you know it
min_clusters= # the least number of speakers
max_clusters= # the greatest number of speakers
scale=        # from loose (0.25) to strict (1): higher gives more speakers; 0.45 is as fitted
enrol=        # a folder with a sub-folder of audio for each known name, to put on the results
report=true   # write report.html
forms=()
options+=(model device num_clusters min_clusters max_clusters scale enrol report)
numbers+=(num_clusters min_clusters max_clusters)

# Checks those options before any work, and sets `counts` to them as the clustering commands take them.
check_speaker_options() {
  local name
  counts=()
  for name in num_clusters min_clusters max_clusters; do
    ((${!name:-0} == 0)) || counts+=("--${name//_/-}=${!name}")
  done
  local least=${min_clusters:-0} exact=${num_clusters:-0} most=${max_clusters:-0}
  (((!most || (least <= most && exact <= most)) && (!exact || least <= exact))) ||
    die "--min-clusters, --num-clusters and --max-clusters contradict each other"
  [[ $scale =~ ^[0-9]*\.?[0-9]*$ ]] || die "--scale takes a number such as 0.6, not '$scale'"
  [[ -z $scale ]] || counts+=("--scale=$scale")
  [[ -z $enrol || -d $enrol ]] || die "$enrol: no such folder"
}

# start_speaker_recipe EXP INPUT...: the model that a result holds is the one input that may lie in it.
start_speaker_recipe() {
  local given=$model
  [[ ! $model -ef $1/model ]] || given=
  start_recipe "$@" "$enrol" "$given"
}

# prepare SOURCE NAME [OPTION...]: sets `wav`. An unreadable file is an error in a wav.scp, but only skipped in a folder.
prepare() {
  logged "prepare_${2%%/*}" prepare-data --overwrite --always-segments=false "--skip=${exp:?}" "${@:3}" -- "$1" "$exp/$2"
  [[ -f $1/wav.scp ]] && wav=scp || wav=scp,p
}

# use_model [OPTION...]: puts the model in <exp>/model. A download's progress bar needs the terminal, so nothing is logged.
use_model() {
  [[ $# -gt 0 || ! $model || $model -ef $exp/model || ! -e $exp/.done/backend ]] ||
    die "$exp/model was trained here and would be replaced: give --model $exp/model, or another <exp>"
  [[ $model || ! -e $exp/model ]] && keeps_model=false || keeps_model=true
  stoppable copy-model --overwrite ${model:+"--model=$model"} "--device=$device" "$@" "$exp/model" >"$exp/log/model" || exit 1
  model_name=$(<"$exp/log/model")
}

# name_speakers VECTORS-SCP SECONDS: leaves <exp>/names, if --enrol is given.
name_speakers() {
  [[ $enrol ]] || { rm -f "$exp/names" && return; }
  logged prepare_voices prepare-data --overwrite --always-segments=false -- "$enrol" "$exp/voices"
  step names "$exp/voices/audio.stamps" @cluster "$@" -- "$exp/names" -- as_job name-clusters "--model=$exp/model" "--utt2dur=$2" \
    "$(cd "$enrol" && pwd)" "scp:$1" "$exp/labels" "$exp/names"
}

# export_result OUTPUT...: with the options in `forms`, and any corrections that <exp>/state.db holds.
export_result() {
  local inputs=(@cluster @turns "$exp"/{labels,names,skipped,state.db,state.db-wal})
  inputs+=("$exp"/data/{reference,reco2file_and_channel,ignored,transcripts.stamps,manifest.copy,manifest.notes})
  [[ $report == false || ! -s $exp/labels ]] || set -- "$@" "$exp/report.html"
  step export "${inputs[@]}" -- "$@" -- as_job spkclust export-result "--report=$report" "${forms[@]}" "$exp"
  grep ': warning: ' "$exp/log/export.log" >&2 || true
}

# counted NOUN: how many different lines the standard input has, as in "1 turn" or "2 turns".
counted() { LC_ALL=C sort -u | awk -v noun="$1" 'END { print NR, noun (NR == 1 ? "" : "s") }'; }

# finish MESSAGE
finish() {
  [[ ! -s $exp/skipped ]] || say "warning: skipped $(($(wc -l <"$exp/skipped"))), as listed in $exp/skipped"
  say "$1; results are in $exp"
  [[ ${keeps_model:-} != true || $model_name != starter* ]] ||
    say "this result keeps the starter model; --model campplus is more accurate on everyday speech"
}
