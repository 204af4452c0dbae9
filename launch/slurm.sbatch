#!/usr/bin/env bash
# A training command on a Slurm cluster, one task a GPU. Before its time runs out, or when it is
# preempted, it saves a checkpoint and queues itself again. Submit it from the clone's root:
#   sbatch --nodes=2 launch/slurm.sbatch train_repair --data=XRMB --workdir=runs/sweep
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@180
set -u
trap : TERM  # the tasks answer it; this script must outlive them
srun launch/gpu.sh "$@" --distributed
status=$?
if [ "$status" = 143 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
