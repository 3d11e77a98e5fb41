import string

import pytest
import torch
from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from tests.tools.support import proposed, results
from toolformer_ray import Document, Window
from toolformer_tools.languages import Guess, identify
from toolformer_tools.mt import mt
from toolformer_tools.translator import Translator


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    """NLLB's architecture, tokenizer class and language codes, with small random weights."""
    folder = tmp_path_factory.mktemp("nllb")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *FAIRSEQ_LANGUAGE_CODES]
    tokenizer = NllbTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, merges=[])
    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()}
    torch.manual_seed(0)
    M2M100ForConditionalGeneration(M2M100Config(vocab_size=len(tokenizer), d_model=16, **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Translator(str(folder), None, 0), tokenizer


def test_nllb_reads_the_source_language_first_and_is_forced_into_english(nllb):
    translator, tokenizer = nllb
    text = "ich denke jeden Tag an dich"
    ids = translator.encode(text, identify(text))
    tokenizer.src_lang = "deu_Latn"
    assert ids == tokenizer.encode(text)
    (output,) = translator.generate([ids])
    assert tokenizer.convert_ids_to_tokens(output[:2]) == ["</s>", "eng_Latn"]


def test_nllb_has_a_code_for_every_language_that_is_identified_but_latin(nllb):
    from lingua import Language

    guesses = [Guess(each.iso_code_639_3.name.lower(), 1, 1) for each in Language.all()]
    assert [guess.code for guess in guesses if nllb[0].encode("a", guess) is None] == ["lat"]


@pytest.mark.parametrize(
    ("text", "phrase", "after"),
    [
        ('The note said "la porte est ouverte" (the door is open).', "la porte est ouverte", " (the door is open)."),
        ('She wrote "der Zug kommt spät", which means the train is late.', "der Zug kommt spät", " the train is late."),
    ],
)
def test_a_foreign_phrase_is_proposed_where_its_meaning_starts(text, phrase, after):
    assert [(site.after, input) for site, input in proposed(mt(), text)] == [(after, phrase)]


@pytest.mark.parametrize(
    "text", ['He said "the door is open" (it was not).', "Der Zug kommt spät, und wir warten schon lange am Bahnhof."]
)
def test_text_in_one_language_gets_no_proposal(text):
    assert proposed(mt(), text) == []


def test_a_translation_is_evidence_where_the_text_goes_on_with_it():
    ((site, input),) = proposed(mt(), 'The note said "la porte est ouverte" (the door is open).')
    assert [mt().evidence(site, input, each) for each in ("The door is open", "The port is green")] == [True, False]


def test_a_translation_that_loses_the_next_word_is_no_evidence():
    ((site, input),) = proposed(mt(), 'The sign said "öffnen Sie niemals die Tür" (never open the door).')
    assert [mt().evidence(site, input, each) for each in ("Never open the door", "Open the door")] == [True, False]


def test_the_papers_heuristic_wants_a_foreign_chunk_inside_english():
    english = "We walked along the river for most of the long afternoon and "
    german = "ich möchte heute wirklich nicht mehr über diese schwierige Geschichte sprechen "
    texts = (english + german + english, english * 3, german * 3)
    assert [mt().heuristic(Window(Document("d", t), 0, len(t), 0)) for t in texts] == [True, False, False]


@pytest.mark.model
def test_a_real_model_translates_foreign_text_and_leaves_english_alone():
    translated, english = results(mt("google/flan-t5-base"), "la porte est ouverte", "the door is open")
    assert "door is open" in translated
    assert english is None
