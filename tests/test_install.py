import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def test_the_example_runs_from_a_wheel_in_an_empty_folder(project):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd() / "dist"]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    site = Path("site").absolute()
    zipfile.ZipFile(next(Path("dist").glob("*.whl"))).extractall(site)
    Path("empty").mkdir()

    run = project.process("run", cwd="empty", env=os.environ | {"PYTHONPATH": str(site)})
    assert run.returncode == 0, run.stdout + run.stderr
    assert "MLflow: run" in run.stdout
    assert [path.name for path in Path("empty").iterdir()] == ["runs"]
    summary = json.loads(next(Path("empty/runs").glob("*/summary.json")).read_bytes())
    assert Path(summary["provenance"]["datasets"]["support_bot"]["path"]).is_relative_to(site)
    assert summary["results"][0]["distribution"]["agreement"]["spearman"] > 0.6


def test_init_writes_a_conf_that_is_used_and_never_overwritten(project):
    assert project.command("init").status == 0
    recipe = Path("conf/recipe/example.yaml")
    recipe.write_text(recipe.read_text().replace("max_words: 15", "max_words: 1"))
    run = project.command("run", "tracking=none", "out=o", folder="o")
    assert run.status == 0
    assert run.scores.query("metric == 'is_brief'").score.max() == 0
    assert Path(run.recipe["datasets"]["support_bot"]["path"]).is_relative_to(Path.cwd())

    assert project.command("init").status == 2
    assert "max_words: 1}" in recipe.read_text()


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, evalflow, evalflow.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"hydra", "mlflow", "numpy", "pydantic", "torch"} & set(loaded)
