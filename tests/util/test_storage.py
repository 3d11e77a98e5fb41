"""`Location` on other file systems."""

import pickle

import pytest

from toolformer_ray.errors import ToolformerError
from toolformer_ray.util.storage import Location


def test_a_uri_keeps_its_query_last_and_shows_no_secret():
    file = Location.of("s3://key:secret@bucket/run/?region=x&token=t") / "a b.json"
    assert file.uri == "s3://key:secret@bucket/run/a b.json?region=x&token=t"
    assert str(file) == "s3://bucket/run/a b.json"
    assert pickle.loads(pickle.dumps(file)) == file


@pytest.mark.parametrize("scheme", ["memory://", "file://", ""])
def test_a_write_is_whole_or_absent(tmp_path, scheme):
    folder = Location.of(f"{scheme}{tmp_path}/new")
    with pytest.raises(KeyError), (folder / "half").writer() as file:
        file.write(b"some")
        raise KeyError
    (folder / "whole.gz").write_bytes(b"all")
    assert [info.base_name for info in folder.children()] == ["whole.gz"]
    assert (folder / "whole.gz").read_bytes() == b"all"
    (folder / "whole.gz").remove()
    (folder / "whole.gz").remove()
    assert not folder.children()


def test_an_unknown_scheme_is_named():
    with pytest.raises(ToolformerError, match="s4"):
        Location.of("s4://bucket/run").exists()
