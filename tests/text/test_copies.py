import pytest

from toolformer_ray import Document, Site, Window
from toolformer_ray.text.copies import original
from toolformer_ray.text.evidence import is_evidence

SHORT = "Harlow Mill was built by Edda Crane."
LONG = f"{SHORT} It grinds rye and barley for the three villages that lie along the upper valley, and rests in winter."


@pytest.mark.parametrize(
    ("document", "passage", "copied"),
    [
        (SHORT, SHORT, True),
        (SHORT, "HARLOW  mill\nwas built by Édda Crane .", True),
        (SHORT, LONG, True),
        (LONG, "by Edda Crane", True),
        (LONG, "We hear it grinds rye and barley for the three villages that lie along a river.", True),
        (LONG, "Edda Crane built Harlow Mill.", False),
        (SHORT, "Harlow Mill was built by Edda Cranefield.", False),
        (SHORT, "...", False),
        ("这座桥由李春设计。它很古老。", "这座桥 由李春设计", True),
        ("中华人民共和国国家发展委员会在北京。", "北京有中华人民共和国国家发展委员会。", False),
    ],
)
def test_a_copy_is_known_by_its_words(document, passage, copied):
    assert original(document).is_source_of(passage) == copied


def test_a_result_that_copies_a_short_document_is_no_evidence():
    site = Site(Window(Document("d", SHORT), 0, len(SHORT), 0), SHORT.index(" Edda"))
    given = (SHORT, f"Mills > {SHORT.lower()}", "Edda Crane", "Edda Crane built Harlow Mill.")
    assert [is_evidence(site, "Harlow Mill", each) for each in given] == [False, False, True, True]
