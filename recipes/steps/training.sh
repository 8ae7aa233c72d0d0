# shellcheck shell=bash
# Steps that train the UBM and the extractor. Each iteration is a step, so a killed run loses at most one.

_ubm_iteration() {
  local stats=${3%/*}/acc
  in_jobs acc-ubm-stats --part=JOB/N "$2" "scp:$1" "$stats.JOB"
  job_files "$stats.JOB"
  log_suffix=_update as_job update-ubm "$2" "${files[@]:?}" "$3"
  rm "${files[@]}"
}

install_file() {
  cp "$1" "$2.partial"
  mv "$2.partial" "$2"
}

_install_ubm() {
  install_file "$1" "$2/final.dubm"
  as_job convert-model --to=full-ubm "$1" "$2/final.ubm"
}

# train_ubm FEATS-SCP MODEL GAUSSIANS FRAMES ITERATIONS INPUT...: EM on a sample, then on all frames.
train_ubm() {
  local feats=$1 model=$2 work=${exp:?}/ubm iteration
  step ubm_init "${@:6}" -- "$work/0.dubm" -- \
    as_job train-ubm "--num-gauss=$3" "--num-frames=$4" "--seed=${seed:?}" "scp:$feats" "$work/0.dubm"
  for ((iteration = 1; iteration <= $5; iteration++)); do
    local before=$work/$((iteration - 1)).dubm after=$work/$iteration.dubm
    step "ubm_$iteration" "${@:6}" "$before" -- "$after" -- _ubm_iteration "$feats" "$before" "$after"
  done
  step ubm_final "$work/$5.dubm" -- "$model"/final.{dubm,ubm} -- _install_ubm "$work/$5.dubm" "$model"
}

_tv_statistics() {
  remove_job_files "$3/stats." .ark
  in_jobs collect-tv-stats --part=JOB/N "$2" "scp:$1" "ark,scp:$3/stats.JOB.ark,$3/stats.scp.JOB" "$3/moments.JOB"
  job_files "$3/moments.JOB"
  log_suffix=_sum as_job sum-stats "$3/moments" "${files[@]}"
  rm "${files[@]}"
  merge_job_lists "$3" stats.scp
}

_tv_iteration() {
  in_jobs acc-tv-stats --part=JOB/N "$2" "scp:$1/stats.scp" "$1/acc.JOB"
  job_files "$1/acc.JOB"
  log_suffix=_update as_job update-tv "$2" "$1/moments" "${files[@]}" "$3"
  rm "${files[@]}"
}

# train_extractor FEATS-SCP MODEL RANK ITERATIONS INPUT...
train_extractor() {
  local feats=$1 ubm=$2/final.ubm work=$exp/tv iteration
  step tv_stats "${@:5}" "$ubm" -- "$work"/{stats.scp,moments} -- _tv_statistics "$feats" "$ubm" "$work"
  step tv_init @tv_stats -- "$work/0.ie" -- \
    as_job init-tv "--ivector-dim=$3" "--seed=$seed" "$ubm" "$work/moments" "$work/0.ie"
  for ((iteration = 1; iteration <= $4; iteration++)); do
    local before=$work/$((iteration - 1)).ie after=$work/$iteration.ie
    step "tv_$iteration" @tv_stats "$before" -- "$after" -- _tv_iteration "$work" "$before" "$after"
  done
  step tv_final "$work/$4.ie" -- "$2/final.ie" -- install_file "$work/$4.ie" "$2/final.ie"
}
