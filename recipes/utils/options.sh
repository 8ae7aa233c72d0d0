# shellcheck shell=bash
# Option parsing for the recipes. A recipe sets its defaults as variables and names them in `options`.

die() {
  echo "${recipe:?}: error: $*" >&2
  exit 1
}

say() { echo "$recipe: $*" >&2; }

# The comment at the top of the recipe, then its defaults with their comments.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  echo
  echo "Options, as --name value or --name=value:"
  local name
  for name in "${options[@]:?}"; do
    sed -n "s/^$name=\(.*[^ ]\)\{0,1\}  *# \(.*\)/\1	\2/p" "$0" "${root:?}"/recipes/{utils/steps.sh,steps/speakers.sh} |
      awk -F '\t' -v name="--${name//_/-}" 'NR == 1 { printf "  %-24s %s%s\n", name, $2, $1 == "" ? "" : " [" $1 "]" }'
  done
}

is_option() { [[ $1 =~ ^[a-z_]+$ && " ${options[*]} " == *" $1 "* ]]; }

set_option() {
  local shown="--${1//_/-}"
  case ${!1} in
    true | false)
      set -- "$1" "${2,,}"
      [[ $2 =~ ^(true|false)$ ]] || die "$shown takes true or false, not '$2'"
      ;;
    *) [[ " ${numbers[*]:-} " != *" $1 "* || $2 =~ ^(0|[1-9][0-9]*)$ ]] || die "$shown takes a whole number, not '$2'" ;;
  esac
  if [[ " ${repeatable[*]:-} " == *" $1 "* ]]; then
    printf -v "$1" '%s%s\n' "${!1}" "$2"
  else
    printf -v "$1" %s "$2"
  fi
}

# Reads an option file: the recipe's own options are set, and the rest go to `feature_options`.
read_conf() {
  local lines line name
  lines=$(spkclust options "$1") || exit 1
  while IFS= read -r line; do
    [[ $line == *=* ]] || line+="=true"
    name=${line%%=*} && name=${name#--} && name=${name//-/_}
    if is_option "$name"; then
      set_option "$name" "${line#*=}"
    elif [[ $name ]]; then
      feature_options+=("$line")
    fi
  done <<<"$lines"
}

# Leaves the positional arguments in `arguments`. The command line wins over --conf.
parse_options() {
  local name names=() values=() place
  arguments=() feature_options=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --version) exec spkclust --version ;;
      --) shift && arguments+=("$@") && break ;;
      --*)
        name=${1%%=*} && name=${name#--} && name=${name//-/_}
        [[ $name != config ]] || name=conf
        is_option "$name" || die "unknown option ${1%%=*}; see --help"
        if [[ $1 == *=* ]]; then
          values+=("${1#*=}")
        elif [[ ${!name} =~ ^(true|false)$ && ! ${2:-} =~ ^(true|false)$ ]]; then
          values+=(true)
        else
          (($# > 1)) || die "$1 needs a value"
          shift && values+=("$1")
        fi
        names+=("$name")
        [[ $name != conf ]] || read_conf "${values[-1]}"
        ;;
      *) arguments+=("$1") ;;
    esac
    shift
  done
  for place in "${!names[@]}"; do set_option "${names[place]}" "${values[place]}"; done
}
