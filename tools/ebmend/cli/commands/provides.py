"""`ebmend provides`"""

import click

from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.collection.artifacts import ANY_KIND, KINDS, Artifact
from ebmend.config import Settings
from ebmend.workflows import providers


@click.command("provides")
@click.argument("name")
@click.option("--toolchain", metavar="NAME", help="Name the recipe for 2025b, foss/2025b or system. [any]")
@click.option("--kind", type=click.Choice(list(KINDS)), help="What NAME is. [as its form shows, or else any]")
@options.with_settings()
@options.output_format()
def command(name: str, toolchain: str | None, kind: str | None, settings: Settings, output_format: str) -> int:
    """Say which recipe provides a program, header, library, package or module.

    \b
    Examples:
      ebmend provides yacc --toolchain 2025b
      ebmend provides libjpeg.so.8
      ebmend provides yaml --kind python
    """
    if not (artifact := Artifact.named(name, kind or ANY_KIND)):
        raise click.UsageError(f"{name!r} is not a name such as yacc, zlib.h, libz.so or Data::Dumper")
    with terminal.progress() as progress:
        found = providers.find(artifact, toolchain, settings, progress)
    if output_format == "json":
        listed = [
            {"software": one.software, "recipe": one.path, "entry": one.entry if one.path else None}
            | {"parameter": one.parameter, "evidence": one.evidence, "incidental": one.is_incidental}
            for one in found
        ]
        terminal.print_json({"kind": artifact.kind, "name": artifact.name, "providers": listed})
    elif found:
        terminal.print_table(
            [
                [
                    (one.entry, "bold"),
                    "has it for its own use" if one.is_incidental else f"for {one.parameter}",
                    (f"known from {one.evidence}", "dim"),
                ]
                for one in found
            ]
        )
    else:
        say(f"no recipe{f' for {toolchain}' if toolchain else ''} is known to provide {artifact}")
    return int(not found)
