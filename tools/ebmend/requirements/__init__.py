"""What the sources of Python and R packages require, against what a recipe provides. None of their code is run."""
