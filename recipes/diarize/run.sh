#!/usr/bin/env bash
# Find who spoke when in long recordings, with one list of speakers for them all.
#
# usage: recipes/diarize/run.sh [options] <data> <exp>
#
# <data> is a folder of audio or video files, or a Kaldi data folder, whose wav.scp is used. Leaves in <exp>: rttm,
# turns.csv, speakers.ark (a vector for each speaker), report.html, skipped, model/ and log/.
# With --link the numbers of speakers are those of all the recordings together, and without it those of each.
#
# Stages: 1 segmentation, 2 vectors, 3 clustering, 4 results.
# Example: recipes/diarize/run.sh demo/meeting exp/meeting
set -euo pipefail

segmentation=auto # pyannote (from the hub), an .onnx file, or none; auto is pyannote with a network, else none
link=true         # give a speaker one label in all recordings
speech_marks=     # where all the speech is: an RTTM, a segments file, a .uem, or Audacity's labels
audacity=false    # write audacity/, with labels for each recording
webvtt=false      # write webvtt/, with captions for each recording
options=(segmentation link speech_marks audacity webvtt)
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
[[ -d ${arguments[0]} ]] || die "${arguments[0]}: no such folder"
[[ -z $speech_marks || -f $speech_marks ]] || die "$speech_marks: no such file"
start_speaker_recipe "${arguments[1]}" "${arguments[0]}" "$speech_marks" "$segmentation"
[[ -z $speech_marks || $speech_marks == /* ]] || speech_marks=$PWD/$speech_marks
pieces=$exp/pieces

prepare "${arguments[0]}" data
# shellcheck disable=SC2119
use_model
embedder_of "$exp/model"
# Fetched once, here, where there is a connection and a terminal; jobs get its path.
stoppable spkclust locate-segmentation "--model=$exp/model" -- "$segmentation" >"$exp/log/segmentation" || exit 1
segmentation=$(<"$exp/log/segmentation")

# Jobs share out recordings, and a job's threads share out one recording.
recordings=$(($(wc -l <"$exp/data/wav.scp")))
if ((nj > recordings)); then
  nj=$recordings
  ((num_threads)) || job_threads=$((lone_threads > nj ? lone_threads / nj : 1))
fi

segment() {
  in_jobs segment-speech "--segmentation=$1" "--model=$exp/model" "--device=$device" ${2:+"--speech-marks=$2"} --part=JOB/N \
    "--write-skipped=$pieces/skipped.JOB" "$wav:$exp/data/wav.scp" "$pieces/segments.JOB" \
    "ark,scp:$pieces/activity.JOB.ark,$pieces/activity.scp.JOB"
  merge_job_lists "$pieces" skipped segments activity.scp
}

embed() {
  in_jobs extract-embeddings "--model=$exp/model" "--device=$1" "--segments=$pieces/segments" "--activity=scp:$pieces/activity.scp" \
    --part=JOB/N "--write-utt2speech=$pieces/utt2speech.JOB" "--write-skipped=$pieces/unusable.JOB" "$wav:$exp/data/wav.scp" \
    "ark,scp:$pieces/vector.JOB.ark,$pieces/vector.scp.JOB"
  merge_job_lists "$pieces" utt2speech unusable vector.scp
}

current_stage=1
step segment "$exp"/data/{wav.scp,audio.stamps} "$segmentation" "$speech_marks" -- "$pieces"/{segments,activity.scp,skipped} -- \
  segment "$segmentation" "$speech_marks"

current_stage=2
step vectors @segment "${embedder_files[@]}" -- "$pieces"/{vector.scp,utt2speech,unusable} -- embed "$device"

current_stage=3
step cluster @vectors "${backend_files[@]}" -- "$exp/labels" -- as_job cluster-pieces "--model=$exp/model" "--link=$link" \
  "${counts[@]}" "$pieces/segments" "scp:$pieces/activity.scp" "scp:$pieces/vector.scp" "$exp/labels"

current_stage=4
[[ -s $exp/labels ]] || enrol=
name_speakers "$pieces/vector.scp" "$pieces/utt2speech" "$exp/labels"
forms=()
[[ -z $speech_marks ]] || forms+=(--bridge=false)
[[ $audacity == false ]] || forms+=("--audacity=$exp/audacity")
[[ $webvtt == false ]] || forms+=("--webvtt=$exp/webvtt")
write_turns() {
  clear_folder "$exp/audacity"
  clear_folder "$exp/webvtt"
  as_job make-turns --overwrite "$@" "--csv=$exp/turns.csv" "--vectors=scp:$pieces/vector.scp" "--turns-dir=$exp/turns" \
    "--speaker-vectors=ark,scp:$exp/speakers.ark,$exp/speakers.scp" \
    "$exp/data" "$pieces/segments" "scp:$pieces/activity.scp" "$exp/labels" "$exp/rttm"
  # A recording with no turn has the reason of its own, or else that of its pieces.
  awk 'FILENAME == ARGV[1] { done[$2]; next }
    FILENAME == ARGV[2] { done[$1]; print; next }
    FILENAME == ARGV[3] { recording[$1] = $2; next }
    !(recording[$1] in done) { $1 = recording[$1]; done[$1]; print }' \
    <(cat "$exp/turns/segments" 2>/dev/null) "$pieces"/{skipped,segments,unusable} >"$exp/skipped"
}
results=(@cluster "$exp"/{labels,names} "$exp/data/reco2file_and_channel")
step turns "${results[@]}" -- "$exp"/{rttm,turns.csv,speakers.ark,skipped} -- write_turns "${names[@]}" "${forms[@]}"
if [[ $report == true && -s $exp/rttm ]]; then
  step report @turns -- "$exp/report.html" -- as_job make-report "--model=$exp/model" "${names[@]}" "--skipped=$exp/skipped" \
    "$exp/turns" "ark:$exp/turns/vectors.ark" "$exp/turns/labels" "$exp/report.html"
else
  rm -f "$exp/report.html"
fi
finish "$(($(wc -l <"$exp/rttm"))) turns of $(($(cut -d ' ' -f 8 "$exp/rttm" | sort -u | wc -l))) speakers in $recordings recordings"
