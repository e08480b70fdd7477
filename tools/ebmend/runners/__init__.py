"""Run a command as a job that outlives its submitter: on this machine, or on Slurm."""
