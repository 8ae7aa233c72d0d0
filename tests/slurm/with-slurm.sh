#!/usr/bin/env bash
# Runs a command beside a private one-node Slurm, which it starts and stops. Needs root, and installs
# Debian's slurm-wlm and munge if they are missing.
set -euo pipefail
((EUID == 0)) || { echo "$0: slurmd needs root" >&2 && exit 1; }
if ! command -v slurmctld >/dev/null || ! command -v munged >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq slurm-wlm munge >/dev/null
fi

work=$(mktemp -d)
chmod 755 "$work"
daemons=()
# shellcheck disable=SC2317
stop() {
  scancel --user=root 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$work"
}
trap stop EXIT

node=$(hostname -s)
export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
EOF
mungekey --keyfile="$work/munge.key"
munged --foreground --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
  --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" 2>"$work/munge.log" &
daemons+=($!)
sleep 1
for daemon in slurmctld slurmd; do
  "$daemon" -D >"$work/$daemon.log" 2>&1 &
  daemons+=($!)
done
for _ in {1..60}; do
  if [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; then
    "$@"
    exit
  fi
  sleep 0.5
done
tail "$work"/*.log >&2
echo "$0: Slurm did not start" >&2
exit 1
