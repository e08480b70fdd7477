"""The hooks that hand PyTorch's test command to ebmend, which spreads its test files over Slurm jobs.

The easyblock then reads the output and the test reports of all shards, as if one command had given them.
"""

import json
import os
import tempfile
from typing import Any, Dict

from easybuild.tools.build_log import EasyBuildError


class Sharder:
    """Goes with the keeper of a build. The `command` of the configuration runs the shards."""

    def __init__(self, keeper: Any, config: Dict[str, Any]) -> None:
        self.keeper, self.app, self.config = keeper, keeper.app, config
        self.is_sharded = False

    def pre_test(self) -> None:
        """Have PyTorch installed for its tests in a folder that all nodes can see."""
        if not self.keeper.is_pytorch:
            self.keeper.emit("note", text="its tests were not spread over jobs, as it is not PyTorch")
            return
        # By default this is in eb's temporary folder, which other nodes cannot see.
        self.app.pypkg_test_installdir = tempfile.mkdtemp(prefix="test-install-", dir=self.app.builddir)

    def rewrite_command(self, line: str, work_dir: str) -> str:
        """Return a command that spreads PyTorch's tests over jobs. Any other command is returned as it is."""
        shell_line = self.keeper.shell_line
        invocation = shell_line.find_invocation(line, is_pytorch=self.keeper.is_pytorch)
        if not invocation or invocation.runner != "pytorch":
            return line
        self.is_sharded = True
        with open(os.open(self.config["task"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            task = {"line": line, "folder": work_dir, "environment": dict(os.environ), "start_dir": self.app.start_dir}
            json.dump(task, file)
        return str(shell_line.quoted(self.config["command"]).strip())

    def post_command(self) -> None:
        """Fail the step for a lost shard. The easyblock would take its test files for ones that were not there."""
        if not self.is_sharded:
            return
        self.is_sharded = False
        text = self.keeper.trees.read(self.config["results"])
        shards = json.loads(text.decode()) if text else []
        self.keeper.emit("shards", shards=shards)
        lost = ["shard %d (%s)" % (shard["number"], shard["lost"]) for shard in shards if shard["lost"]]
        if lost or not shards:
            self.keeper.state["test_commands"][-1]["ran_to_the_end"] = False
            self.keeper.save()
            raise EasyBuildError(
                "The tests are incomplete, as there is no result of %s", ", ".join(lost) or "any shard"
            )
