#!/usr/bin/env bash
# Find who spoke when in long recordings, with one list of speakers for them all.
#
# usage: recipes/diarize/run.sh [options] <data> <exp>
#
# <data> is an audio or video file, a folder of them, or a Kaldi data folder, whose wav.scp is used. Leaves in <exp>:
# state.db, and written from it rttm, turns.csv, speakers.csv (talk times), speakers.ark (a vector for each speaker) and
# report.html; and skipped, model/ and log/.
# A transcript beside a recording, with the same stem, goes into transcripts/ with its speakers.
# With --link the numbers of speakers are those of all the recordings together, and without it those of each.
#
# Stages: 1 segmentation, 2 vectors, 3 clustering, 4 results.
# Example: recipes/diarize/run.sh demo/meeting exp/meeting
set -euo pipefail

segmentation=auto # pyannote (from the hub), an .onnx file, or none; auto is pyannote with a network, else none
link=true         # give a speaker one label in all recordings
channels=auto     # auto diarizes apart the channels or tracks that hold different speech; or mix, or split
speech_marks=     # where all the speech is: an RTTM, a segments file, a .uem, or Audacity's labels
audacity=false    # write audacity/, with labels for each recording
webvtt=false      # write webvtt/, with captions for each recording
textgrid=false    # write textgrid/, with a Praat TextGrid for each recording
elan=false        # write elan/, with an ELAN file for each recording
options=(segmentation link channels speech_marks audacity webvtt textgrid elan)
numbers=()

recipe=diarize
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/../.." && pwd)
# shellcheck source=recipes/steps/speakers.sh
. "$root/recipes/steps/speakers.sh"
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"

parse_options "$@"
((${#arguments[@]} == 2)) || die "expected <data> <exp>; see --help"
((${#feature_options[@]} == 0)) || die "$conf: unknown option ${feature_options[0]%%=*}"
check_speaker_options
[[ -e ${arguments[0]} ]] || die "${arguments[0]}: no such file or folder"
[[ $channels =~ ^(auto|mix|split)$ ]] || die "--channels takes auto, mix or split, not '$channels'"
# Marks are of the file as a whole, unless the user says that they are of its channels.
[[ -z $speech_marks || $channels == split ]] || channels=mix
[[ -z $speech_marks || -f $speech_marks ]] || die "$speech_marks: no such file"
start_speaker_recipe "${arguments[1]}" "${arguments[0]}" "$speech_marks" "$segmentation"
[[ -z $speech_marks || $speech_marks == /* ]] || speech_marks=$PWD/$speech_marks
subsegments=$exp/pieces

prepare "${arguments[0]}" data "--channels=$channels"
# shellcheck disable=SC2119
use_model
embedder_of "$exp/model"
# Fetched once, here, where there is a connection and a terminal; jobs get its path.
here "$exp/log/segmentation" "" locate-segmentation "--model=$exp/model" -- "$segmentation" || exit 1
segmentation=$(<"$exp/log/segmentation")

new=$subsegments/new

segment() {
  # Marks are checked against all the recordings.
  [[ -z $speech_marks ]] || rm -f "$subsegments/embedded"
  select_audio "$subsegments" "$device" "$(cksum "$segmentation" 2>/dev/null | cut -d ' ' -f 1)" "$speech_marks"
  echo "${settings:?}" >"$new/settings"
  [[ ! -f $exp/data/reco2file_and_channel ]] || cp "$exp/data/reco2file_and_channel" "$new"
  [[ -s $new/wav.scp ]] || return 0
  local nj=$nj job_threads=$job_threads
  share_among "$new/wav.scp"
  in_jobs segment-speech "--segmentation=$segmentation" "--model=$exp/model" "--device=$device" ${speech_marks:+"--speech-marks=$speech_marks"} \
    --part=JOB/N "--write-skipped=$new/skipped.JOB" "$wav:$new/wav.scp" "$new/segments.JOB" "ark,scp:$new/activity.JOB.ark,$new/activity.scp.JOB"
  merge_job_lists "$new" skipped segments activity.scp
}

embed() {
  [[ -f $new/settings ]] || step_name=segment segment
  local nj=$nj job_threads=$job_threads
  share_among "$new/wav.scp"
  if [[ -s $new/segments ]]; then
    in_jobs extract-embeddings "--model=$exp/model" "--device=$device" "--segments=$new/segments" "--activity=scp:$new/activity.scp" \
      --part=JOB/N "--journal=${journal:?}.JOB" "--write-utt2speech=$new/utt2speech.JOB" "--write-skipped=$new/unusable.JOB" "$wav:$new/wav.scp" \
      "ark,scp:$new/vector.JOB.ark,$new/vector.scp.JOB"
    merge_job_lists "$new" utt2speech unusable vector.scp
  fi
  log_suffix=-collect as_job spkclust collect-vectors "$(<"$new/settings")" "$exp"
}

current_stage=1
step segment "$exp"/data/{wav.scp,audio.stamps} "$segmentation" "$speech_marks" "${embedder_files[@]}" -- -- segment "$device" "$exp"

current_stage=2
step vectors @segment -- "$subsegments"/{segments,activity.scp,skipped,vector.scp,utt2speech,unusable} -- embed

current_stage=3
step cluster @vectors "${backend_files[@]}" -- "$clustering/labels" -- as_job cluster-pieces "--model=$exp/model" "--link=$link" \
  "--data=$exp/data" "--write-confidence=$subsegments/confidence" \
  "${counts[@]}" "$subsegments/segments" "scp:$subsegments/activity.scp" "scp:$subsegments/vector.scp" "$clustering/labels"

current_stage=4
[[ -s $clustering/labels ]] || enrol=
name_speakers "$subsegments/vector.scp" "$subsegments/utt2speech"
write_turns() {
  [[ ! -f $subsegments/confidence ]] || set -- "$@" "--confidence=$subsegments/confidence"
  as_job make-turns --overwrite "$@" "--vectors=scp:$subsegments/vector.scp" "--turns-dir=$exp/turns" \
    "$exp/data" "$subsegments/segments" "scp:$subsegments/activity.scp" "$clustering/labels" /dev/null
  # A recording with no turn has the reason of its own, or else that of its subsegments.
  awk 'FILENAME == ARGV[1] { done[$2]; next }
    FILENAME == ARGV[2] { done[$1]; print; next }
    FILENAME == ARGV[3] { recording[$1] = $2; next }
    !(recording[$1] in done) { $1 = recording[$1]; done[$1]; print }' \
    <(cat "$exp/turns/segments" 2>/dev/null) "$subsegments"/{skipped,segments,unusable} >"$exp/skipped"
}
[[ $speech_marks ]] && bridge=false || bridge=true
step turns @cluster "$exp/data/reco2file_and_channel" -- "$exp"/{turns/labels,skipped} -- write_turns "--bridge=$bridge"
forms=("--link=$link" "--audacity=$audacity" "--webvtt=$webvtt" "--textgrid=$textgrid" "--elan=$elan")
export_result "$exp"/{rttm,turns.csv,speakers.csv,speakers.ark}
finish "$(counted turn <"$exp/rttm") of $(cut -d ' ' -f 8 "$exp/rttm" | counted speaker) in $(counted recording <"$exp/data/wav.scp")"
