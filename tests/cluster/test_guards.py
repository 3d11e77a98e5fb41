"""What keeps a job from mixing results or losing a folder. None of it needs Ray."""

import pytest

from tests.support.runs import published, scored_documents
from toolformer_ray import UserError, api


def test_annotate_does_not_undo_a_refilter(tmp_path):
    published(tmp_path / "run", scored_documents(5))
    api.refilter(tmp_path / "run", tmp_path / "strict", threshold=9)
    with pytest.raises(UserError, match="which this would undo"):
        api.annotate("corpus.jsonl", out=tmp_path / "strict")


@pytest.mark.parametrize("command", [api.annotate, api.estimate, api.submit])
@pytest.mark.parametrize("setting", [{"samples": 10}, {"answer_column": "a"}, {"top_k": 3}])
def test_another_commands_keyword_is_refused_by_name(tmp_path, command, setting):
    with pytest.raises(UserError, match=f"`{next(iter(setting))}` is a setting of"):
        command("traces.jsonl", out=tmp_path / "out", **setting)
