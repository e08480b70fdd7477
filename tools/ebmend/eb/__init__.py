"""Find EasyBuild and ask it for facts. EasyBuild is never imported into this process."""
