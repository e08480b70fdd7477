"""A build that is spread over Slurm jobs: their plan, submitting them, their work, and gathering their reports."""
