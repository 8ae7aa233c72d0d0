# shellcheck shell=bash
# Whose a result folder is, and removing from it only what a recipe wrote.

# The folder of a recipe is known by a step that no other has.
declare -A _own_step=([cluster]=ivectors [diarize]=segment [sre08]=cut_train [ivector_challenge]=score_baseline)

_is_inside() {
  local place=$1
  [[ -d $place ]] || place=$(dirname -- "$place")
  place=$(cd -P -- "$place" 2>/dev/null && pwd) || return 1
  until [[ $place -ef $2 ]]; do
    [[ $place ]] || return 1
    place=${place%/*}
  done
}

# check_result_folder EXP INPUT...: refuses a folder unless it is new, empty or this recipe's, and holds no input.
check_result_folder() {
  local input other
  [[ -d $1 ]] || return 0
  for input in "${@:2}"; do
    [[ ! -e $input ]] || ! _is_inside "$input" "$1" ||
      die "$input is inside the result folder $1, where it could be overwritten: give another folder for the results"
  done
  if [[ ! -d $1/.done || ! -d $1/log ]]; then
    [[ -z $(find "$1/" -mindepth 1 -maxdepth 1 ! -name .DS_Store -print -quit) ]] ||
      die "$1 holds files that this recipe did not write: give a new or empty folder for the results"
  elif [[ ! -e $1/.done/${_own_step[${recipe:?}]} ]]; then
    for other in "${!_own_step[@]}"; do
      [[ ! -e $1/.done/${_own_step[$other]} ]] || die "$1 holds a result of the $other recipe: give another folder"
    done
  fi
}

# What a killed command leaves is called .NAME.PID.partial. A state's is another program's, which may be running.
remove_unfinished_files() {
  local file
  while IFS= read -rd '' file; do
    [[ ! $file =~ \.[0-9]+\.partial$ ]] || rm -f "$file"
  done < <(find "${exp:?}/" -maxdepth 4 -type f -name '.*.partial' ! -name '.*.db.*' -print0)
}

# remove_job_files BEFORE AFTER: the files with a job's number between those.
remove_job_files() {
  local file
  for file in "$1"*"$2"; do
    [[ ! ${file#"$1"} =~ ^[0-9]+"$2"$ ]] || rm -f "$file"
  done
}
