#!/usr/bin/env bash
# Label the new audio files of a folder, once or watching, and keep the speakers in a state file.
#
# usage: recipes/daily/run.sh [options] <folder> <state>
#
# Prints path, speaker, confidence and any name, separated by tabs; see label-folder --help for the rest. A long file
# with several speakers gets a line for each turn. The models are loaded once, in one process, so there are no jobs
# to spread: --nj and --cmd are taken and have no effect. Calls from trunk-recorder and SDRTrunk get their true time,
# talkgroup and unit.
#
# Example: recipes/daily/run.sh --links by-speaker demo/audio speakers.db
set -euo pipefail

model=            # a model folder, an .onnx file or a name such as campplus; by default the state's own, else campplus
watch=false       # keep looking for new files until stopped
polling=false     # watch by listing the folder, as a network disk needs, and not by file events
links=            # keep one folder of links for each speaker here
transcripts=      # where transcripts that lie beside recordings go, with speakers; by default <state>.transcripts
keep_days=        # remove the segments and events that are older; named speakers stay, and so do your files
settle=2          # seconds that a file must stay unchanged to count as complete
poll=0.25         # seconds between looks
diarize_above=20  # seconds above which a file is searched for several speakers; 0 for never
segmentation=auto # for that: pyannote, an .onnx file or none; auto is pyannote with a network
channels=auto     # auto diarizes apart the channels or tracks that hold different speech; or mix, or split
json=false        # print one event a line: label, relabel, name or skip
since=            # with --json, first print the events that followed the one of this number
device=cpu        # where a network runs: cpu, cpu-float32, cuda, coreml, directml or openvino
scale=            # from loose (0.25) to strict (1): higher gives more speakers; the state keeps it
recluster_every=  # re-cluster after this many new files, or 0 for never; by default whenever there are a tenth more
options=(model watch polling links transcripts keep_days settle poll diarize_above segmentation channels json since device scale recluster_every)
numbers=(since recluster_every)
recipe=daily
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/../.." && pwd)
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"

parse_options "$@"
((${#arguments[@]} == 2)) || die "expected <folder> <state>; see --help"
((${#feature_options[@]} == 0)) || die "$conf: unknown option ${feature_options[0]%%=*}"
exec label-folder "--watch=$watch" "--settle=$settle" "--poll=$poll" "--num-threads=$num_threads" \
  "--polling=$polling" "--diarize-above=$diarize_above" "--segmentation=$segmentation" "--device=$device" \
  ${model:+"--model=$model"} ${links:+"--links=$links"} ${transcripts:+"--transcripts=$transcripts"} \
  ${keep_days:+"--keep-days=$keep_days"} ${recluster_every:+"--recluster-every=$recluster_every"} \
  "--channels=$channels" "--json=$json" ${since:+"--since=$since"} ${scale:+"--scale=$scale"} -- "${arguments[@]}"
