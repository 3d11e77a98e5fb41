"""Follows docs/your-own-tool.md as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

PAGE = (Path(__file__).parents[2] / "docs/your-own-tool.md").read_text()


@pytest.mark.ray
@pytest.mark.model
def test_the_page_leads_from_nothing_to_the_kept_call_that_it_shows(tmp_path):
    files = dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
    commands, shown = re.findall(r"```sh\n(.*?)```\n\n[^`]+```\n(.*?)\n```", PAGE, re.DOTALL)[0]
    assert sum(text.count("\n") for text in (*files.values(), commands)) < 25
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert shown in pq.read_table(tmp_path / "runs/offices/data")["text"].to_pylist()
