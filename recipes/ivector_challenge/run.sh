#!/usr/bin/env bash
# Speaker verification trained with no labels, on the 2014 NIST i-vector challenge: the LCTD paper's Table 3.
#
# usage: recipes/ivector_challenge/run.sh [options] <nist-dir> <exp>
#        recipes/ivector_challenge/run.sh --simulate [options] <exp>
#
# Leaves in <exp>: submission.txt, scores/, and where NIST's key is there, table3.md and det.png.
# Stages: 1 data, 2 baseline, 3 clustering and PLDA, 4 results.
# Example: recipes/ivector_challenge/run.sh --simulate --size 0.02 --dim 40 exp/challenge
set -euo pipefail

simulate=false               # make up files of the same form from a PLDA model, in place of NIST's
size=1                      # with --simulate: multiplies the numbers of vectors and speakers
dim=600                      # with --simulate: dimension of the vectors
methods="kmeans lctd1 lctd2" # clusterings to train PLDA on
submit=lctd1                 # the system to write a submission for: one of the methods, or baseline
num_clusters=0               # 0 for the true number if the labels are there, as in the paper; else estimated
num_eigenvectors=0           # 0 for cluster-lctd's default

numbers=(dim num_clusters num_eigenvectors)
options=(simulate size methods submit "${numbers[@]}")
recipe=ivector_challenge
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/../.." && pwd)
# shellcheck source=recipes/utils/steps.sh
. "$root/recipes/utils/steps.sh"

parse_options "$@"
((${#feature_options[@]} == 0)) || die "$conf: unknown option ${feature_options[0]%%=*}"
read -ra systems <<<"${methods//,/ }"
for method in "${systems[@]}"; do
  [[ $method =~ ^(kmeans|lctd1|lctd2|transitive|cosine|euclidean)$ ]] || die "unknown method $method"
done
[[ " baseline ${systems[*]} " == *" $submit "* ]] || die "--submit $submit is not among --methods"
if [[ $simulate == true ]]; then
  ((${#arguments[@]} == 1 || ${#arguments[@]} == 2)) || die "expected <exp>; see --help"
  start_recipe "${arguments[-1]}" "${arguments[@]:0:${#arguments[@]}-1}"
  ((${#arguments[@]} == 2)) && nist=${arguments[0]} || nist=$exp/simulated
  [[ ! -d $nist || -f $nist/SIMULATED || -z $(ls "$nist") ]] || die "$nist holds other files, which --simulate would overwrite"
else
  ((${#arguments[@]} == 2)) || die "expected <nist-dir> <exp>, or --simulate <exp>; see --help"
  nist=${arguments[0]}
  [[ -d $nist ]] || die "$nist: no such folder"
  start_recipe "${arguments[1]}" "$nist"
fi
[[ $nist == /* ]] || nist=$PWD/$nist
data=$exp/data

current_stage=1
if [[ $simulate == true ]]; then
  step simulate -- "$nist/SIMULATED" -- as_job simulate-challenge "--size=$size" "--dim=$dim" "--seed=$seed" "$nist"
fi
mapfile -t sources < <(find -L "$nist" -type f \( -iname '*.csv' -o -iname '*.tsv' \) | sort)
step data "${sources[@]}" -- "$data/trials" -- as_job prepare-challenge --overwrite "$nist" "$data"

trials=("--model2utt=$data/model2utt" "ark:$data/model.ark" "ark:$data/test.ark" "$data/trials")
current_stage=2
step score_baseline @data -- "$exp/scores/baseline" -- \
  as_job score-trials "--whiten-with=ark:$data/dev.ark" "${trials[@]}" "$exp/scores/baseline"

current_stage=3
if ((num_clusters == 0)) && [[ -f $data/dev.utt2spk ]]; then
  num_clusters=$(cut -d ' ' -f 2- "$data/dev.utt2spk" | sort -u | wc -l)
fi
scores=("$exp/scores/baseline") scored=(@score_baseline)
for method in "${systems[@]}"; do
  folder=$exp/$method
  [[ $method == kmeans ]] && how=(--kmeans-only) || how=("--distance=$method" "--num-eigenvectors=$num_eigenvectors")
  ((num_clusters == 0)) || how+=("--num-clusters=$((num_clusters))")
  step "cluster_$method" @data -- "$folder/labels" -- \
    as_job cluster-lctd --whiten "--seed=$seed" "${how[@]}" "ark:$data/dev.ark" "$folder/labels"
  step "plda_$method" @data "$folder/labels" -- "$folder/plda" -- \
    as_job train-plda --calibrate=false "ark:$data/dev.ark" "$folder/labels" "$folder"
  step "score_$method" @data "$folder/plda" -- "$exp/scores/$method" -- \
    as_job score-trials "--backend=$folder" "${trials[@]}" "$exp/scores/$method"
  scores+=("$exp/scores/$method") scored+=("@score_$method")
done

write_submission() {
  cut -d ' ' -f 3 "$1" >"$2.partial"
  mv "$2.partial" "$2"
}

write_table() {
  local method
  # The challenge's cost is P(miss) + 100 P(false alarm).
  as_job_to "$exp/verification.md" score-verification --p-target=0.5 --c-fa=100 "--det=$exp/det.png" \
    "--also=$data/key.eval" "$data/key.prog" "${scores[@]}"
  {
    [[ ! -f $nist/SIMULATED ]] || printf "SIMULATED vectors: these figures do not reproduce the paper's.\n\n"
    cat "$exp/verification.md"
    for method in "${systems[@]}"; do
      [[ -f $data/dev.utt2spk ]] || break
      printf '\nClusters of the development set, %s:\n\n' "$method"
      score-purity "$data/dev.utt2spk" "$exp/$method/labels" | sed 's/^/    /'
    done
  } >"$exp/table3.md.partial"
  mv "$exp/table3.md.partial" "$exp/table3.md"
}

current_stage=4
step submission "@score_$submit" -- "$exp/submission.txt" -- write_submission "$exp/scores/$submit" "$exp/submission.txt"
if [[ -f $data/key.eval ]]; then
  step table "${scored[@]}" -- "$exp/table3.md" -- write_table
  cat "$exp/table3.md"
else
  say "NIST's trial key is not in $nist, so nothing is evaluated"
fi
say "results are in $exp"
