# shellcheck shell=bash
# Steps from a prepared data folder to features or straight to vectors. Each takes a name for its step.

# audio_of DATA MODEL: sets `audio_inputs` to all that features depend on, and `cuts` to the option for any segments.
audio_of() {
  audio_inputs=("$1"/{wav.scp,segments,audio.stamps} "$2"/{mfcc.conf,features.conf})
  [[ -f $1/segments ]] && cuts=("--segments=$1/segments") || cuts=()
}

_features() {
  local data=$1 model=$2 folder=$3 wav=$4 copies=$5 source
  source=("${cuts[@]}" --part=JOB/N "$wav:$data/wav.scp")
  local compute=(compute-mfcc "--model=$model" --compress "--write-skipped=$folder/skipped.JOB")
  local target="ark,scp:$folder/feats.JOB.ark,$folder/feats.scp.JOB"
  remove_job_files "$folder/feats." .ark
  if ((copies)); then
    in_jobs augment-audio "--model=$model" "${@:6}" "--copies=$copies" "${source[@]}" ark:- \| \
      "${compute[@]}" --channel=-1 ark:- "$target"
  else
    in_jobs "${compute[@]}" "${source[@]}" "$target"
  fi
  merge_job_lists "$folder" skipped feats.scp
}

# make_features NAME DATA MODEL FOLDER scp|scp,p [COPIES [AUGMENT-OPTION...]]: leaves FOLDER/feats.scp.
make_features() {
  audio_of "$2" "$3"
  step "$1" "${audio_inputs[@]}" -- "$4/feats.scp" -- _features "$2" "$3" "$4" "$5" "${6:-0}" "${@:7}"
}

_ivectors_from_features() {
  in_jobs extract-ivectors --part=JOB/N "$2/final.ubm" "$2/final.ie" "scp:$1" \
    "ark,scp:$3/ivector.JOB.ark,$3/ivector.scp.JOB"
  merge_job_lists "$3" ivector.scp
}

# ivectors_from_features NAME FEATS-SCP MODEL FOLDER INPUT...: leaves FOLDER/ivector.scp.
ivectors_from_features() {
  step "$1" "${@:5}" "$3"/final.{ubm,ie} -- "$4/ivector.scp" -- _ivectors_from_features "$2" "$3" "$4"
}

# _ivectors_from_audio DATA MODEL FOLDER scp|scp,p [WHETHER-TO-CHECK-FOR-A-SECOND-VOICE]
_ivectors_from_audio() {
  local data=$1 model=$2 folder=$3 wav=$4 lists=()
  [[ ${5:-} != true ]] || lists=(second_voice)
  in_jobs extract-embeddings "${lists[@]/#*/--write-second-voice=$folder/second_voice.JOB}" "--model=$model" "--device=${device:-cpu}" "${cuts[@]}" --part=JOB/N "--journal=${journal:?}.JOB" \
    "--write-utt2dur=$folder/utt2dur.JOB" "--write-utt2speech=$folder/utt2speech.JOB" "--write-skipped=$folder/skipped.JOB" \
    "--write-contours=ark,scp:$folder/contours.JOB.ark,$folder/contours.scp.JOB" "$wav:$data/wav.scp" \
    "ark,scp:$folder/ivector.JOB.ark,$folder/ivector.scp.JOB"
  merge_job_lists "$folder" "${lists[@]}" utt2dur utt2speech skipped contours.scp ivector.scp
}

# check_speech FOLDER
check_speech() { [[ -s $1/ivector.scp ]] || die "no segment has usable speech; the reasons are in $1/skipped"; }

# ivectors_from_audio NAME DATA MODEL FOLDER scp|scp,p: the model's vectors, of whatever kind.
# Leaves FOLDER/{ivector.scp,contours.scp,utt2dur,utt2speech,skipped}.
ivectors_from_audio() {
  audio_of "$2" "$3"
  embedder_of "$3"
  step "$1" "${audio_inputs[@]}" "${embedder_files[@]:?}" -- "$4"/{ivector.scp,contours.scp,utt2dur,utt2speech,skipped} -- \
    _ivectors_from_audio "$2" "$3" "$4" "$5"
}
