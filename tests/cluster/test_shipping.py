"""What goes to the nodes with a job."""

import os
import subprocess
import sys
from pathlib import Path

from toolformer_ray import api
from toolformer_ray.cluster.shipping import import_sources, stage
from toolformer_ray.config.job_file import load_config


def test_a_packages_credentials_are_not_shipped(tmp_path):
    (package := tmp_path / "helpers").mkdir()
    for name in (
        "__init__.py",
        "secrets.py",
        "secretaries.csv",
        "tokenizer.json",
        "service-account.json",
        "prod.env",
        ".env",
    ):
        (package / name).touch()
    stage(api.job(cluster={"ship": [str(package)]}), tmp_path / "staged")
    shipped = {file.name for file in (tmp_path / "staged/helpers").iterdir()}
    assert shipped == {"__init__.py", "secrets.py", "secretaries.csv", "tokenizer.json"}


def test_the_package_ships_with_its_entry_points_and_no_stray_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lone_tool.py").write_text("x = 1")
    Path("passwords.py").write_text("x = 1")
    config = load_config(None, {"tools": {"calculator": {}, "mine": {"source": "lone_tool.py:x"}}})
    import_sources(config)
    stage(config, tmp_path / "stage")
    names = {file.name for file in (tmp_path / "stage").rglob("*")}
    assert "lone_tool.py" in names and "passwords.py" not in names
    code = "from importlib.metadata import entry_points\n"
    code += "print([point.load().name for point in entry_points(group='toolformer_ray.tools')])"
    places = f"import sys; sys.path += {[path for path in sys.path if 'site-packages' in path]}; "
    found = subprocess.check_output([sys.executable, "-S", "-c", places + code], cwd="stage", env=os.environ, text=True)
    assert found.strip() == "['Calculator']"
