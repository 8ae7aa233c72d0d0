# shellcheck shell=bash
# Written for bash 3.2, which macOS ships and on which the rest of the recipes cannot run.

# need_bash MAJOR MINOR ARGUMENT...: goes on, or starts the recipe again in Homebrew's bash, or says what to install.
need_bash() {
  local newer
  [ $(($1 * 100 + $2)) -lt 404 ] || return 0
  for newer in /opt/homebrew/bin/bash /usr/local/bin/bash /opt/local/bin/bash; do
    # shellcheck disable=SC2016
    if [ -x "$newer" ] && "$newer" -c '((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404))'; then
      shift 2
      exec "$newer" "$0" ${1+"$@"}
    fi
  done
  echo "${recipe:?}: error: this is bash $1.$2, and the recipes need 4.4 or later. On macOS, run: brew install bash" >&2
  exit 1
}
