from support.slurm import slurm, slurm_python  # noqa: F401
