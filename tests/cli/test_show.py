import pytest

from support.recipes import PATCH, write, write_recipe

BODY = """
    versionsuffix = '-CUDA-%(cudaver)s'
    dependencies = [('CUDA', '12.6.0', '', SYSTEM)]
    sources = ['demo-%s.tar' % ARCH]
    patches = ['%(name)s.patch']
    checksums = ['a' * 64, {'demo.patch': 'b' * 64}]
    exts_list = [('e', '1', {'nosource': True, 'patches': ['absent.patch']})]
"""


def test_json_has_the_fields_that_scripts_rely_on(tmp_path, ebmend):
    write_recipe(tmp_path, BODY)
    patch = write(tmp_path / "demo.patch", PATCH)
    [recipe] = ebmend("show", ".", "--arch", "aarch64", "--format", "json").json["recipes"]
    assert [recipe[key] for key in ("path", "name", "version", "cuda")] == ["demo-1.0.eb", "demo", "1.0", "12.6.0"]
    assert recipe["toolchain"] == {"name": "system", "version": "system"}
    assert [(source["name"], source["sha256"]) for source in recipe["sources"]] == [("demo-aarch64.tar", "a" * 64)]
    assert [[found[key] for key in ("name", "part", "path", "sha256")] for found in recipe["patches"]] == [
        ["demo.patch", None, str(patch), "b" * 64],
        ["absent.patch", "e", None, None],
    ]


def test_text_has_each_description_and_no_control_characters(tmp_path, ebmend):
    write_recipe(tmp_path, BODY)
    write(tmp_path / "demo.patch", "Author: A Maintainer\n# Shout\x1b[2J loudly.\n" + PATCH)
    out = ebmend("show", "demo-1.0.eb").out
    assert "demo 1.0-CUDA-12.6.0\n" in out
    assert "1  demo.patch\n       Shout\\x1b[2J loudly.\n" in out
    assert "absent.patch (e)\n       not found" in out


def test_a_recipe_is_never_run_and_one_that_is_refused_hides_no_other(tmp_path, ebmend):
    write_recipe(tmp_path, "open('ran', 'w')", name="a")
    write_recipe(tmp_path, name="b")
    run = ebmend("show", ".", "--format", "json")
    assert (run.code, [recipe["name"] for recipe in run.json["recipes"]]) == (2, ["b"])
    assert "a-1.0.eb:7: calling `open`" in run.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_python_files_in_the_current_folder_are_not_imported_while_eb_is_asked(tmp_path, ebmend):
    write(tmp_path / "easybuild/__init__.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    write_recipe(tmp_path)
    assert ebmend("show", "demo-1.0.eb", env={"EBMEND_CACHE_DIR": tmp_path / "cache"}).code == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_easybuilds_configuration_is_honoured_and_a_change_to_it_is_noticed(tmp_path, ebmend):
    env = {"EBMEND_CACHE_DIR": tmp_path / "cache", "EASYBUILD_CONFIGFILES": "site.cfg"}
    for folder in ("first", "second"):
        write_recipe(tmp_path / folder / "d/demo")
        write(tmp_path / "site.cfg", f"[basic]\nrobot-paths = {folder}\n")
        [recipe] = ebmend("show", "demo-1.0.eb", "--format", "json", env=env).json["recipes"]
        assert recipe["path"] == str(tmp_path / folder / "d/demo/demo-1.0.eb")
    run = ebmend("show", "demo-1.0.eb", "--robot-paths", "first:", "--format", "json", env=env)
    assert "/first/" in run.json["recipes"][0]["path"]


@pytest.mark.slow
def test_a_setting_that_eb_refuses_is_reported_in_its_words(tmp_path, ebmend):
    run = ebmend("show", write_recipe(tmp_path), env={"EASYBUILD_NO_SUCH_OPTION": "1"})
    assert (run.code, "EASYBUILD_NO_SUCH_OPTION" in run.err) == (2, True)


def test_an_architecture_may_have_its_other_name_but_not_a_mistyped_one(tmp_path, ebmend):
    path = write_recipe(tmp_path, "versionsuffix = '-' + ARCH")
    assert "demo 1.0-aarch64" in ebmend("show", path, "--arch", "arm64").out
    run = ebmend("show", path, "--arch", "aarch46")
    assert run.code == 2 and "choose one of x86_64, aarch64" in run.err
