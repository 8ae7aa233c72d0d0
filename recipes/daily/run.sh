#!/usr/bin/env bash
# Label the new audio files of a folder, once or watching, and keep the speakers in a state file.
#
# usage: recipes/daily/run.sh [options] <folder> <state>
#
# Prints path, speaker, confidence and any name, separated by tabs. The models are loaded once, in one
# process, so there are no jobs to spread: --nj and --cmd are taken and have no effect.
#
# Example: recipes/daily/run.sh --links by-speaker demo/audio desk.db
set -euo pipefail

model=           # model folder; by default the starter model
watch=false      # keep looking for new files until stopped
links=           # keep one folder of links for each speaker here
settle=2         # seconds that a file must stay unchanged to count as complete
poll=0.25        # seconds between looks at the folder
recluster_every= # re-cluster after this many new files, or 0 for never; by default after 200 or a tenth more

options=(model watch links settle poll recluster_every)
numbers=(recluster_every)
recipe=daily
root=$(cd "$(dirname "$(readlink -f "$0")")/../.." && pwd)
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"

parse_options "$@"
((${#arguments[@]} == 2)) || die "expected <folder> <state>; see --help"
((${#feature_options[@]} == 0)) || die "$conf: unknown option ${feature_options[0]%%=*}"
exec label-folder "--watch=$watch" "--settle=$settle" "--poll=$poll" "--num-threads=$num_threads" \
  ${model:+"--model=$model"} ${links:+"--links=$links"} ${recluster_every:+"--recluster-every=$recluster_every"} \
  -- "${arguments[@]}"
