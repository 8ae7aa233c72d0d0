# shellcheck shell=bash disable=SC2034
# What the cluster and diarize recipes share: the model, what the user knows of the speakers, and the report.

model=        # a model folder, an .onnx file or a name such as starter; by default the result's own, else campplus
device=cpu    # where a network runs: cpu, cpu-float32, cuda, coreml, directml or openvino
num_clusters= # the number of speakers, if you know it
min_clusters= # the least number of speakers
max_clusters= # the greatest number of speakers
scale=        # from loose (0.25) to strict (1): higher gives more speakers; 0.45 is as fitted
enrol=        # a folder with a sub-folder of audio for each known name, to put on the results
insist=false  # enrol a name's clips even if they clearly hold two people
report=true   # write report.html
forms=()
options+=(model device num_clusters min_clusters max_clusters scale enrol insist report)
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
  clustering=${exp:?}/clustering
  # Opening a result of an earlier release migrates it, which needs its stages' files as they are.
  [[ ! -f $exp/labels || -d $clustering ]] || logged migration list-speakers "$exp"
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
  [[ -e $exp/model ]] && had_model=true || had_model=false
  here "$exp/log/model" "" copy-model --overwrite ${model:+"--model=$model"} "--device=$device" "$@" "$exp/model" || exit 1
  model_name=$(<"$exp/log/model")
  [[ -z $model ]] || touch "$exp/.done/chosen"
}

# select_audio FOLDER WORD...: leaves in FOLDER/new the lists of what has no vectors yet under this model and these words.
select_audio() {
  : "${embedder_files[0]:?}"
  settings=$({ printf '%s\n' "${@:2}" && cat -- "${embedder_files[@]:1}"; } | cksum)
  settings=--settings=${settings// /-}
  [[ -z $stage ]] || rm -f "$1/embedded"
  rm -rf "${1:?}/new"
  mkdir -p "$1/new"
  log_suffix=-select in_jobs spkclust select-audio "$settings" --part=JOB/N "$exp"
  merge_job_lists "$1/new" wav.scp clips digests
  mv "$1/new/digests" "$exp/digests"
}

# share_among FILE: no more jobs than it has lines. A job's threads then share out one recording. For a caller with its own `nj`.
share_among() {
  local lines=$(($(wc -l <"$1")))
  ((nj > lines && lines)) || return 0
  nj=$lines
  ((${num_threads:?})) || job_threads=$((${lone_threads:?} > nj ? lone_threads / nj : 1))
}

# name_speakers VECTORS-SCP SECONDS: leaves the list of names, if --enrol is given.
name_speakers() {
  [[ $enrol ]] || { rm -f "$clustering"/{names,suggestions} && return; }
  # Its lists name people, who may be forgotten, so only their checksum is kept.
  logged prepare_voices prepare-data --overwrite --always-segments=false -- "$enrol" "$exp/voices"
  cksum <"$exp/voices/audio.stamps" >"$exp/.done/voices"
  rm -r "$exp/voices"
  step names @voices @cluster -- "$clustering/names" -- as_job name-clusters "--model=$exp/model" "--utt2dur=$2" \
    "--insist=$insist" "--write-suggestions=$clustering/suggestions" \
    "$(cd "$enrol" && pwd)" "scp:$1" "$clustering/labels" "$clustering/names"
}

# export_result OUTPUT...: takes the stages' results into the state and writes its views, with the options in `forms`.
export_result() {
  local inputs=(@cluster @turns @names "$clustering/names") ingest=(spkclust ingest-result "--report=$report" "${forms[@]}" "${counts[@]}" "$exp")
  inputs+=("$exp"/data/{reference,reco2file_and_channel,ignored,transcripts.stamps,manifest.copy,manifest.notes})
  [[ ! -e $exp/.done/chosen ]] || ingest+=(--chosen=true)
  [[ $report == false || ! -s $clustering/labels ]] || set -- "$@" "$exp/report.html"
  rm -f "$exp/log/export.log"
  step export "${inputs[@]}" -- "$@" "$exp"/{labels,state.db} -- as_job "${ingest[@]}"
  if [[ -f $exp/log/export.log ]]; then
    grep ': warning: ' "$exp/log/export.log" >&2 || true
  else
    logged export "${ingest[@]}" --unchanged=true
  fi
}

# counted NOUN: how many different lines the standard input has, as in "1 turn" or "2 turns".
counted() { LC_ALL=C sort -u | awk -v noun="$1" 'END { print NR, noun (NR == 1 ? "" : "s") }'; }

# finish MESSAGE
finish() {
  [[ ! -s $exp/skipped ]] || say "warning: skipped $(($(wc -l <"$exp/skipped"))), as listed in $exp/skipped"
  say "$1; results are in $exp"
  [[ ${had_model:-} != true || -e $exp/.done/chosen || $model_name != starter* ]] ||
    say "this result has the starter model, which is less accurate; to change it: spkclust recipe ${recipe:?} --model campplus $(printf '%q %q' "${arguments[@]:?}")"
}
