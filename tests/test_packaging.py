"""What the package requires, and the package as users install it, outside the checkout."""

import ast
import runpy
import shutil
import sys
import zipfile

import pytest
from helpers import REPO, process, summary
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

SCRIPT = REPO / "scripts/oldest_versions.py"
oldest_versions = runpy.run_path(str(SCRIPT))

SDKS = ["openai", "anthropic", "gemini", "dashscope"]
# The modules whose distribution has another name.
DISTRIBUTIONS = {"PIL": "pillow", "bs4": "beautifulsoup4", "dotenv": "python-dotenv", "google": "google-genai"}
# Where the source may import an extra's packages. Everywhere else it has only the base's.
EXTRAS_OF = {
    "embench/models/vllm": ["vllm"],
    "embench/models": ["local", *SDKS],
    "embench/support/launch.py": ["local"],
}
# For each stack in docs/install.md, its exact pins, and the oldest version of each range that it allows.
STACKS = {
    "vLLM 0.35": "torch==2.14.0 torchvision==0.29.2 transformers==5.16.1 huggingface_hub==2.0.0 openai==2.25.0",
    "SGLang 1.0.1": "torch==2.15.0 torchvision==0.29.2 transformers==5.19.0 openai==2.8.0 pillow==12.0.0 av==16.1.0",
    "LeRobot": "av==15.0.0 datasets==4.8.0 numpy==2.0.0 huggingface_hub==1.6.0 pyarrow==21.0.0",
    "CUDA image": "torch==2.11.0 torchvision==0.26.0 transformers==5.17.0 accelerate==1.15.0 huggingface_hub==1.33.0",
}


def required(extras):
    return [Requirement(line) for line in oldest_versions["requirements"](extras)]


def imported_distributions(path):
    modules = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            modules.add(node.module.partition(".")[0])
    third_party = modules - sys.stdlib_module_names - {"embench"}
    return {canonicalize_name(DISTRIBUTIONS.get(module, module)) for module in third_party}


def test_all_that_the_source_imports_is_declared():
    paths = [path for name in ("embench", "loading_scripts", "metrics") for path in (REPO / name).rglob("*.py")]
    imported = {path.relative_to(REPO): imported_distributions(path) for path in paths}
    assert {"av", "pillow", "torch", "google-genai"} <= set().union(*imported.values())

    undeclared = []
    for path, names in imported.items():
        extras = next((extras for place, extras in EXTRAS_OF.items() if path.is_relative_to(place)), [])
        declared = {canonicalize_name(requirement.name) for requirement in required(extras)}
        undeclared += [f"{path} imports {name}" for name in names - declared]
    assert undeclared == []


@pytest.mark.parametrize("stack", STACKS)
def test_the_bounds_admit_each_stacks_pins(stack):
    for pin in STACKS[stack].split():
        name, version = pin.split("==")
        bounds = [each for each in required(["local", *SDKS]) if each.name == name]
        assert bounds and all(version in each.specifier for each in bounds), pin


def test_the_oldest_versions_are_the_highest_lower_bounds_of_the_chosen_extras(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires = ["builder>=3"]')
    (tmp_path / "setup.cfg").write_text(
        """
[metadata]
name = mine
[options]
install_requires =
    hub>=1.9
[options.extras_require]
one = hub[fast]>=1.10
two = other>=2.0
both =
    mine[one,two]
unbounded = other
"""
    )
    pins = oldest_versions["pins"]
    assert pins([], tmp_path) == ["builder==3", "hub==1.9"]
    assert pins(["both"], tmp_path) == ["builder==3", "hub==1.10", "other==2.0"]
    with pytest.raises(ValueError, match="'other' is not of the form"):
        pins(["unbounded"], tmp_path)


def test_every_requirement_has_an_oldest_version():
    pins = process(sys.executable, SCRIPT, "dev").stdout.split()
    assert {pin.partition("==")[0] for pin in pins} == {"setuptools"} | {each.name for each in required(["dev"])}


@pytest.mark.slow
def test_the_base_install_from_a_wheel_and_from_git(tmp_path):
    source = tmp_path / "source"
    for name in ("embench", "loading_scripts", "metrics"):
        shutil.copytree(REPO / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPO / name, source)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"],
    ):
        process("git", *words, cwd=source)
    process(sys.executable, "-m", "build", source, "--outdir", tmp_path / "dist")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    wanted = set()
    for name, place in (("embench", ""), ("loading_scripts", "embench/"), ("metrics", "embench/")):
        wanted |= {place + path.relative_to(source).as_posix() for path in (source / name).rglob("*") if path.is_file()}
    assert "embench/report/page.js" in wanted and wanted - set(zipfile.ZipFile(wheel).namelist()) == set()

    process(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, embench = (tmp_path / "venv/bin" / name for name in ("pip", "embench"))
    for name, install in (("wheel", [wheel]), ("git", ["--force-reinstall", "--no-deps", f"git+{source.as_uri()}"])):
        process(pip, "install", "--no-compile", *install)
        process(embench, "demo", "--model", "echo", "--out", name, cwd=tmp_path)
        process(embench, "run", "vpb", "--data", name, "--model", "echo", "--out", f"{name}/mine", cwd=tmp_path)
        process(embench, "score", f"{name}/mine", cwd=tmp_path)
        assert summary(tmp_path / name / "mine/vpb")["complete"]
    assert "torch" not in process(pip, "list").stdout
    for model, extra in (("hf:some/model", "local"), ("gemini:model", "gemini")):
        said = process(
            embench, "run", "vpb", "--data", "git", "--model", model, "--out", "other", cwd=tmp_path, status=2
        ).stderr
        assert f'pip install ".[{extra}]"' in said
