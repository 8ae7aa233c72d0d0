# shellcheck shell=bash disable=SC2034
# What every recipe shares: its common options, jobs in Kaldi's way, and steps that resume.

# shellcheck source=recipes/utils/bash_version.sh
. "${root:?}/recipes/utils/bash_version.sh"
need_bash "${BASH_VERSINFO[0]}" "${BASH_VERSINFO[1]}" ${1+"$@"}
# shellcheck source=path.sh
[[ ! -f ${root:?}/path.sh ]] || . "$root/path.sh"
# shellcheck source=recipes/utils/results.sh
. "$root/recipes/utils/results.sh"
# shellcheck source=recipes/utils/options.sh
. "$root/recipes/utils/options.sh"
[[ ! -f $root/path.sh || (-f $root/.venv/.installed && -x $root/.venv/bin/python3) ]] || spkclust --version &>/dev/null ||
  die "its Python packages are missing: run make setup in $root"

conf=                # option file, with these options and those of compute-mfcc
nj=0                 # number of jobs; 0 for one to every four cores here, or one a core on a cluster; at most 8
cmd=run-jobs         # job runner: run-jobs, run-slurm-jobs, or Kaldi's run.pl, queue.pl or slurm.pl
num_threads=0        # threads a job; 0 shares out this machine's cores, or is 1 on a cluster
stage=               # keep what earlier stages left and redo the rest; by default, redo only what is out of date
seed=0               # seed of the random choices
allow_commands=false # run the commands in a data folder's wav.scp
options+=(conf nj cmd num_threads stage seed allow_commands)
numbers+=(nj num_threads stage seed)
current_stage=0

# start_recipe EXP INPUT...: checks the common options, and makes `exp` the result folder.
start_recipe() {
  local cores shared signal
  read -ra runner <<<"$cmd"
  command -v "${runner[0]:-}" >/dev/null || die "cannot find the job runner '$cmd'"
  [[ $1 == /* ]] && exp=$1 || exp=$PWD/$1
  [[ $exp != *[,$'\n']* && $exp != *JOB* ]] || die "$exp: Kaldi's specifiers and runners cannot take a path with a comma or JOB"
  [[ ${runner[0]} == *-jobs || $exp != *[[:space:]\"\'\$\`\\\;\&\|\<\>\(\)*?]* ]] ||
    die "$exp: Kaldi's runners hand the log's path to the shell, so it cannot hold spaces or shell characters"
  check_result_folder "$exp" "${@:2}"
  { mkdir -p "$exp/log" "$exp/.done" && [[ -w $exp ]]; } 2>/dev/null || die "cannot write to $exp"
  exp=$(cd "$exp" && pwd)
  exec 9>>"$exp/.lock"
  # flock is quicker to start, but not every system has it, and it fails on disks that have no locks.
  { flock -n 9 || spkclust lock <&9; } 2>/dev/null || die "another run is working in $exp: wait for it, stop it, or give another folder"
  remove_unfinished_files
  for signal in HUP INT TERM; do
    # shellcheck disable=SC2064
    trap "trap '' HUP INT TERM; spkclust stop-jobs 9>&- || true; trap - $signal; kill -$signal $$" "$signal"
  done
  cores=${SPKCLUST_NUM_THREADS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}
  [[ ${runner[0]} == *run-jobs || ${runner[0]} == *run.pl ]] && shared=$cores || shared=1
  # A job's own threads keep four cores busy, and one job needs no process of its own.
  ((nj || num_threads == 0)) || nj=$((cores > num_threads ? cores / num_threads : 1))
  ((nj)) || nj=$((shared > 1 ? (cores + 3) / 4 : cores)) nj=$((nj < 8 ? nj : 8))
  job_threads=$((num_threads ? num_threads : shared > nj ? shared / nj : 1))
  # A scheduler has to reserve the cores too.
  ((shared > 1 || num_threads < 2)) || runner+=(--num-threads "$num_threads")
  # Jobs write to logs, so those on this machine are told the terminal for their progress bars.
  terminal=
  [[ ! -t 2 || ! ${runner[0]} =~ run(-jobs|\.pl)$ ]] || terminal=$(tty <&2)
  lone_threads=$((num_threads ? num_threads : shared))
  [[ $allow_commands == false ]] || allow_commands=${SPKCLUST_ALLOW_COMMANDS:-true}
  export SPKCLUST_ALLOW_COMMANDS=$allow_commands
}

# stoppable COMMAND...: bash puts off a trap until a program in the foreground has ended, but not during `wait`.
stoppable() {
  "$@" &
  wait "$!"
}

# _quote WORD: sets `quoted` to the word for a shell, in ASCII and with no white space. JOB stays outside any
# quotes, because queue.pl and slurm.pl put a variable in its place.
_quote() {
  local LC_ALL=C rest=$1 part
  quoted=
  while true; do
    printf -v part %q "${rest%%JOB*}"
    [[ $part == "\$'"* ]] && quoted+=${part// /\\x20} || quoted+=${part//\\ /\$\'\\x20\'}
    [[ $rest == *JOB* ]] || break
    quoted+=JOB rest=${rest#*JOB}
  done
}

# _request OUTPUT LOG THREADS TERMINAL COMMAND...: runs one of our commands in a process that stays for the next, since
# starting takes longer than most of them. That process ends with the first failure, and has its status.
_request() {
  if [[ -z ${stages_PID:-} ]]; then
    coproc stages { exec spkclust run-stages; }
    trap '[[ -z ${stages_PID:-} ]] || { eval "exec ${stages[1]}>&-" && wait; }' EXIT # it holds the lock too
  fi
  local process=${stages_PID:?}
  [[ $5 != spkclust ]] || set -- "${@:1:4}" "${@:6}"
  printf '%s\0' $# "$@" >&"${stages[1]}"
  read -r <&"${stages[0]}" || wait "$process"
}

# here OUTPUT LOG COMMAND...: one of our commands, on this machine. With no LOG, its messages are shown.
here() {
  local file
  for file in "$1" "$2"; do [[ -z $file ]] || : >"$file"; done
  _request "$1" "$2" "" "" "${@:3}"
}

# _run_alone THREADS LOG COMMAND...: what run-jobs does for one job.
_run_alone() {
  local status=0 start=$SECONDS
  printf '# %s\n' "${*:3}" "Started at $(date)" >"$2"
  _request "$2" "$2" "$1" "$terminal" "${@:3}" || status=$?
  echo "# Ended with status $status after $((SECONDS - start)) s" >>"$2"
  return "$status"
}

# Runners join their words into a shell line, so each word but a lone | is quoted.
_submit() {
  local threads=$1 range=$2 log=$3 word words=() status=0 quoted needs_shell=false
  shift 3
  for word; do
    if [[ $word == '|' ]]; then quoted=$word needs_shell=true; else _quote "$word"; fi
    words+=("$quoted")
  done
  if [[ ${runner[*]} == run-jobs && ${range:-JOB=1:1} == JOB=1:1 && $needs_shell == false && $1 != bash ]]; then
    [[ -z $range ]] || set -- "${@//JOB/1}"
    _run_alone "$threads" "${log//JOB/1}" "$@" || status=$?
  else
    stoppable "${runner[@]}" ${range:+"$range"} "$log" set -o pipefail \; export "SPKCLUST_NUM_THREADS=$threads" \
      "SPKCLUST_ALLOW_COMMANDS=$allow_commands" "SPKCLUST_TERMINAL=$terminal" \; "${words[@]}" || status=$?
  fi
  ((status)) || return 0
  for word in $(seq "$nj"); do
    [[ -f ${log//JOB/$word} ]] || continue
    # Every runner ends the log of a good job with status or code 0.
    tail -n 3 "${log//JOB/$word}" | grep -qE '^# .*(status|code) 0\b' && continue
    say "the end of ${log//JOB/$word}:" && tail -n 8 "${log//JOB/$word}" >&2
    break
  done
  die "the step $step_name failed"
}

# in_jobs COMMAND...: JOB in the words is the job's number, and --part=JOB/N gets its N.
in_jobs() {
  remove_job_files "$exp/log/$step_name${log_suffix:-}." .log
  _submit "$job_threads" "JOB=1:$nj" "$exp/log/$step_name${log_suffix:-}.JOB.log" "${@/#--part=JOB\/N/--part=JOB/$nj}"
}

# as_job COMMAND...
as_job() { _submit "$lone_threads" "" "$exp/log/$step_name${log_suffix:-}.log" "$@"; }

# as_job_to FILE COMMAND...: as as_job, with the standard output kept in FILE.
as_job_to() {
  # shellcheck disable=SC2016
  as_job bash -c '"${@:2}" >"$1.partial" && mv "$1.partial" "$1"' - "$@"
}

# job_files PATTERN: sets `files` to the pattern with each job's number for JOB.
job_files() {
  local job
  files=()
  for job in $(seq "$nj"); do files+=("${1//JOB/$job}"); done
}

# merge_lists TARGET SOURCE...: one sorted list, which appears only when it is whole.
merge_lists() {
  LC_ALL=C sort -- "${@:2}" >"$1.partial"
  mv "$1.partial" "$1"
}

# merge_job_lists FOLDER LIST...: each list from its jobs' parts.
merge_job_lists() {
  local list
  for list in "${@:2}"; do
    job_files "$1/$list.JOB"
    merge_lists "$1/$list" "${files[@]:?}"
    rm "${files[@]}"
  done
}

# step NAME INPUT... -- OUTPUT... -- COMMAND...
# Runs the command unless it has finished before with the same words and inputs, and its outputs exist.
# An input is a file, or @STEP for a step whose results are too large to read again.
step() {
  local step_name=$1 inputs=() outputs=() file signature complete=true
  shift
  while (($#)); do
    file=$1 && shift
    [[ $file != -- ]] || break
    [[ $file == @* ]] && inputs+=("$exp/.done/${file#@}") || inputs+=("$file")
  done
  while (($#)); do
    file=$1 && shift
    [[ $file != -- ]] || break
    outputs+=("$file")
    [[ -e $file ]] || complete=false
  done
  if [[ $stage ]] && ((current_stage < stage)); then return; fi
  signature=$({
    printf '%s\n' "$@"
    for file in "${inputs[@]}"; do [[ ! -f $file ]] || cksum <"$file"; done
  } | cksum)
  if [[ -z $stage && $complete == true && -f $exp/.done/$step_name && $(<"$exp/.done/$step_name") == "$signature" ]]; then
    return
  fi
  [[ -f $exp/model/network.onnx ]] && file=${step_name/ivectors/vectors} || file=$step_name
  say "stage $current_stage: $file"
  rm -f "$exp/.done/$step_name"
  for file in "${outputs[@]}"; do mkdir -p "${file%/*}"; done
  # What a killed run of this step left in a journal holds only if nothing has changed since.
  local journal=$exp/.done/$step_name.${signature// /-}.journal
  for file in "$exp/.done/$step_name".*.journal*; do [[ $file == "$journal"* ]] || rm -f "$file"; done
  "$@"
  rm -f "$journal"*
  echo "$signature" >"$exp/.done/$step_name"
}

# logged NAME COMMAND...: a quick command that runs here, every time; its warnings and errors are shown.
logged() {
  local log=$exp/log/$1.log status=0
  here "" "$log" "${@:2}" || status=$?
  ((status == 0)) || { cat "$log" >&2 && exit "$status"; }
  grep ': warning: ' "$log" >&2 || true
}

# embedder_of MODEL: sets `embedder_files` and `backend_files`, on which vectors and labels depend.
embedder_of() {
  local file
  embedder_files=("$1/none") backend_files=()
  for file in "$1"/*; do
    [[ ${file##*/} =~ ^(mean.vec|transform.mat|plda|calibration.conf|profile.npz|same-speaker.npz|trained-on.json)$ ]] && backend_files+=("$file") || embedder_files+=("$file")
  done
}
