#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, runs the example through it, and compares the bytes with a local run's.
#
#   apt-get install slurm-wlm munge; pip install '.[slurm]'
#   tests/workflow/one_node_slurm.sh [FOLDER]
#
# Every daemon, key and socket is its own, in FOLDER, and it touches no Slurm that the machine already has.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
work=$(realpath "${1:-$(mktemp -d)}")
PATH=$PATH:/usr/sbin
mkdir -p "$work"/slurm/{bin,state,spool}
cd "$work"
slurm=$work/slurm

free_port() { python -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# The node claims more than it has, so that requests are queued as on a cluster.
cat >"$slurm/slurm.conf" <<CONF
ClusterName=sortig
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$slurm/munge.socket
StateSaveLocation=$slurm/state
SlurmdSpoolDir=$slurm/spool
SlurmctldPidFile=$slurm/slurmctld.pid
SlurmdPidFile=$slurm/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$slurm/finished_jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
GresTypes=gpu
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:2
PartitionName=cpu Nodes=ALL Default=YES State=UP
PartitionName=gpu Nodes=ALL State=UP
CONF
printf 'Name=gpu File=%s\n' /dev/null /dev/zero >"$slurm/gres.conf"
export SLURM_CONF=$slurm/slurm.conf

# The plugin's job step drops SLURM_CONF. Submissions are written down, to be checked below.
printf '#!/bin/sh\nSLURM_CONF="%s" exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$slurm/bin/srun"
printf '#!/bin/sh\necho "$*" >>"%s"\nexec %s "$@"\n' "$slurm/submitted" "$(command -v sbatch)" >"$slurm/bin/sbatch"
chmod +x "$slurm"/bin/*
PATH=$slurm/bin:$PATH

trap 'scancel --user "$(id -un)"; kill $(jobs -p); wait' EXIT
mungekey --create --force --keyfile "$slurm/munge.key"
munged --foreground --force --key-file "$slurm/munge.key" --socket "$slurm/munge.socket" \
    --pid-file "$slurm/munged.pid" --seed-file "$slurm/munged.seed" 2>"$slurm/munged.log" &
sleep 1
slurmctld -D 2>"$slurm/slurmctld.log" &
slurmd -D 2>"$slurm/slurmd.log" &
timeout 60 sh -c 'until sinfo --noheader --format %t | grep -qx idle; do sleep 1; done'

python -P "$checkout/scripts/demo_data.py" demo
run() { snakemake --snakefile "$checkout/Snakefile" --configfile "$checkout/config/config.yaml" "$@"; }
# The shipped profile, with its examples switched on. This Slurm has no accounts, and its cards have no model.
mkdir -p profile
sed -E '/slurm_account|gpu_model:/d; s/^# (default-res|set-res|  )/\1/' "$checkout/profiles/slurm/config.yaml" >profile/config.yaml
submit() {
    : >"$slurm/submitted"
    run --profile profile --cores 2 --latency-wait 5 --slurm-no-account \
        --slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 \
        --seconds-between-status-checks 2 "$@"
}
expect() { [ "$2" = "$3" ] || { echo "FAILED: $1: $2, not $3" >&2; exit 1; }; }

run --cores 2 --config backend=cpu outdir=local
submit --config backend=cpu outdir=cluster shards=3
for dataset in genome reads synteny; do
    diff --recursive --exclude logs "local/$dataset" "cluster/$dataset"
done
expect "sort jobs" "$(grep -c -- '--comment rule_sort' "$slurm/submitted")" 9
expect "GPU requests of the CPU backend" "$(grep -c -- '--gpus=' "$slurm/submitted")" 0

# The node's GPUs are stand-ins, so these jobs must be granted one, find that it is none, and say so.
if ! nvidia-smi >/dev/null 2>&1; then
    submit --retries 0 --config outdir=gpu && expect "exit status without a GPU" 0 1
    grep -- '--gpus=' "$slurm/submitted" >gpu_jobs
    expect "rules that ask for a GPU" "$(grep -oP -- '--comment rule_\K[a-z]+' gpu_jobs | sort -u | xargs)" \
        "align assemble sort unitigs"
    expect "requests for one GPU on one node" "$(grep -- '--gpus=1 ' gpu_jobs | grep -c -- '--nodes=1 ')" "$(wc -l <gpu_jobs)"
    expect "jobs in the GPU partition" "$(grep -c -- '-p gpu ' "$slurm/submitted")" "$(wc -l <gpu_jobs)"
    expect "datasets and studies that blame the GPU" "$(grep -c 'failed.*no GPU is usable' gpu/reports/datasets.tsv)" 3
fi
echo "Slurm gave the same bytes as a local run. Everything is in $work."
