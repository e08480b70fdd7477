"""Which paths of an excerpt are shortened."""

import pytest

from ebmend.views.long_paths import split_paths, with_short_paths

BUILD = "/dev/shm/somebody/easybuild/build"
PYTHON = "/apps/software/Python/3.12.3-GCCcore-13.3.0/lib/python3.12"


@pytest.mark.parametrize(
    ("text", "short"),
    [
        (f"{BUILD}/a/1.0/foss-2024a/a-1.0/src/a.c:3: error", ".../a-1.0/src/a.c:3: error"),
        (f"gcc -I{BUILD}/a/1.0/foss-2024a/include a.c", "gcc -I.../include a.c"),
        (f"cannot write {BUILD}/a", "cannot write .../a"),
        (f'File "{PYTHON}/site-packages/torch/a.py", line 1', 'File ".../site-packages/torch/a.py", line 1'),
        (f'File "{PYTHON}/unittest/case.py", line 1', 'File ".../lib/python3.12/unittest/case.py", line 1'),
    ],
)
def test_build_folder_and_library_of_a_frame_are_left_out(text, short):
    assert with_short_paths(text, BUILD) == short
    assert "".join(piece.text for piece in split_paths(text, BUILD)) == text


@pytest.mark.parametrize("build_path", [BUILD, "", "/"])
def test_path_that_tells_which_installation_was_used_stays(build_path):
    text = f"ImportError: {PYTHON}/site-packages/a.so: undefined symbol\nld: {BUILD}2/libz.so and /mnt{BUILD}/a/b/c/d"
    assert with_short_paths(text, build_path) == text
