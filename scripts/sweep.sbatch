#!/bin/bash
# Run a sweep on several nodes of a Slurm cluster that share a home directory:
#
#     sbatch scripts/sweep.sbatch paper --workdir ~/work
#
# Activate landa's environment first. Options before the script's name override these:
#SBATCH --nodes=4 --ntasks-per-node=1 --cpus-per-task=16 --gpus-per-node=4 --requeue
set -euo pipefail

# Ray asks the cloud metadata addresses which cloud it is in, unless its home has this file.
ray_home=$(mktemp --directory "$HOME/.landa-ray-XXXXXX")
trap 'kill $(jobs -p) 2> /dev/null || true; wait; rm -rf "$ray_home"' EXIT
echo '{}' > "$ray_home/ray_bootstrap_config.yaml"
export RAY_USAGE_STATS_ENABLED=0 RAY_worker_niceness=0
export RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')

# Slurm's name for a node need not be its host name, nor its address.
head=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')
port=$((20000 + SLURM_JOB_ID % 10000))
node=(
  env HOME="$ray_home" HF_HOME="${HF_HOME:-$HOME/.cache/huggingface}"
  ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"
)

log=ray-$SLURM_JOB_ID.log
echo "Starting Ray, whose messages go to $log."
"${node[@]}" --head --node-ip-address="$head" --port="$port" --include-dashboard=false &>> "$log" &
timeout 300 sh -c "until ray health-check --address=$head:$port; do sleep 2; done" &> /dev/null
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  # From Slurm 22.05 to 23.11, srun does not inherit --cpus-per-task.
  srun --nodes="$others" --ntasks="$others" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --exclude="$SLURMD_NODENAME" "${node[@]}" --address="$head:$port" &>> "$log" &
fi
landa sweep "$@" --address "$head:$port"
