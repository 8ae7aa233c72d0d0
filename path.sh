# shellcheck shell=bash
# `. ./path.sh` puts this checkout's commands on PATH, and its environment from `make setup` if there is one.
_spkclust_root=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
[ ! -d "$_spkclust_root/.venv/bin" ] || PATH=$_spkclust_root/.venv/bin:$PATH
export PATH=$_spkclust_root/bin:$PATH
export PYTHONPATH=$_spkclust_root/lib${PYTHONPATH:+:$PYTHONPATH}
unset _spkclust_root
