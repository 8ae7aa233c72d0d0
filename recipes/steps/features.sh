# shellcheck shell=bash
# Steps from a prepared data folder to features or straight to i-vectors. Each takes a name for its step.

# audio_of DATA MODEL: sets `audio_inputs` to all that features depend on.
audio_of() { audio_inputs=("$1"/{wav.scp,segments,audio.stamps} "$2"/{mfcc.conf,features.conf}); }

_merge_job_lists() {
  local list
  for list in "${@:2}"; do
    job_files "$1/$list.JOB"
    merge_lists "$1/$list" "${files[@]:?}"
    rm "${files[@]}"
  done
}

_features() {
  local data=$1 model=$2 folder=$3 wav=$4 copies=$5 source
  source=("--segments=$data/segments" --part=JOB/N "$wav:$data/wav.scp")
  local compute=(compute-mfcc "--model=$model" --compress "--write-skipped=$folder/skipped.JOB")
  local target="ark,scp:$folder/feats.JOB.ark,$folder/feats.scp.JOB"
  rm -f "$folder"/feats.*.ark
  if ((copies)); then
    in_jobs augment-audio "--model=$model" "${@:6}" "--copies=$copies" "${source[@]}" ark:- \| \
      "${compute[@]}" --channel=-1 ark:- "$target"
  else
    in_jobs "${compute[@]}" "${source[@]}" "$target"
  fi
  _merge_job_lists "$folder" skipped feats.scp
}

# make_features NAME DATA MODEL FOLDER scp|scp,p [COPIES [AUGMENT-OPTION...]]: leaves FOLDER/feats.scp.
make_features() {
  audio_of "$2" "$3"
  step "$1" "${audio_inputs[@]}" -- "$4/feats.scp" -- _features "$2" "$3" "$4" "$5" "${6:-0}" "${@:7}"
}

_ivectors_from_features() {
  in_jobs extract-ivectors --part=JOB/N "$2/final.ubm" "$2/final.ie" "scp:$1" \
    "ark,scp:$3/ivector.JOB.ark,$3/ivector.scp.JOB"
  _merge_job_lists "$3" ivector.scp
}

# ivectors_from_features NAME FEATS-SCP MODEL FOLDER INPUT...: leaves FOLDER/ivector.scp.
ivectors_from_features() {
  step "$1" "${@:5}" "$3"/final.{ubm,ie} -- "$4/ivector.scp" -- _ivectors_from_features "$2" "$3" "$4"
}

_ivectors_from_audio() {
  local data=$1 model=$2 folder=$3 wav=$4
  in_jobs compute-mfcc "--model=$model" "--segments=$data/segments" --part=JOB/N \
    "--write-utt2dur=$folder/utt2dur.JOB" "--write-skipped=$folder/skipped.JOB" "$wav:$data/wav.scp" ark:- \| \
    extract-ivectors --allow-empty "$model/final.ubm" "$model/final.ie" ark:- \
    "ark,scp:$folder/ivector.JOB.ark,$folder/ivector.scp.JOB"
  _merge_job_lists "$folder" utt2dur skipped ivector.scp
  [[ -s $folder/ivector.scp ]] || die "no segment has usable speech; the reasons are in $folder/skipped"
}

# ivectors_from_audio NAME DATA MODEL FOLDER scp|scp,p: leaves FOLDER/{ivector.scp,utt2dur,skipped}.
ivectors_from_audio() {
  audio_of "$2" "$3"
  step "$1" "${audio_inputs[@]}" "$3"/final.{ubm,ie} -- "$4"/{ivector.scp,utt2dur,skipped} -- \
    _ivectors_from_audio "$2" "$3" "$4" "$5"
}
