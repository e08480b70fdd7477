"""A small collection with two generations of foss and one of intel, laid out as upstream's is."""

from support.recipes import write

GCC = {"2024a": "13.3.0", "2025a": "14.2.0"}


def add_recipe(root, name, version, toolchain="system", dependencies=(), build=(), suffix="", body=""):
    """`toolchain` is written `foss/2024a`. Each dependency is a tuple, and has a line of its own."""
    tool, _, release = toolchain.partition("/")
    written = {"name": tool, "version": release}
    lines = [
        "easyblock = 'Bundle'",
        f"name = {name!r}",
        f"version = {version!r}",
        "homepage = 'https://example.org'",
        "description = 'A recipe for a test'",
        f"toolchain = {written if release else 'SYSTEM'}",
        *([f"versionsuffix = {suffix!r}"] if suffix else []),
    ]
    for parameter, items in (("builddependencies", build), ("dependencies", dependencies)):
        if items:
            lines += [f"{parameter} = [", *(f"    {item!r},".replace("True", "SYSTEM") for item in items), "]"]
    file = f"{name}-{version}{f'-{tool}-{release}' if release else ''}{suffix}.eb"
    return write(
        root / name[0].lower() / name / file, "\n".join([*lines, body, "moduleclass = 'tools'\n"]).replace("\n\n", "\n")
    )


def add_toolchains(root):
    for generation, gcc in GCC.items():
        compiler = ("GCC", gcc)
        mpi, blas = ("OpenMPI", "5", "", compiler), ("FlexiBLAS", "3", "", compiler)
        add_recipe(root, "GCCcore", gcc)
        add_recipe(root, "binutils", "2.42", f"GCCcore/{gcc}")
        add_recipe(root, "GCC", gcc, dependencies=[("GCCcore", gcc), ("binutils", "2.42", "", ("GCCcore", gcc))])
        add_recipe(root, "OpenMPI", "5", f"GCC/{gcc}")
        add_recipe(root, "FlexiBLAS", "3", f"GCC/{gcc}")
        add_recipe(root, "gompi", generation, dependencies=[compiler, mpi])
        add_recipe(root, "gfbf", generation, dependencies=[compiler, blas])
        add_recipe(root, "foss", generation, dependencies=[compiler, mpi, blas])
    compilers = ("intel-compilers", "2024.2.0")
    add_recipe(root, *compilers, dependencies=[("GCCcore", GCC["2024a"])])
    add_recipe(root, "iimpi", "2024a", dependencies=[compilers])
    add_recipe(root, "intel", "2024a", dependencies=[compilers])
    return root
