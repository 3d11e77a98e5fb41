import asyncio
import math
import pickle
from dataclasses import replace

import pytest

from tests.annotate.running import annotate, lookup_tool
from tests.support.executor import LocalExecutor
from tests.support.fakes import FakeEngine, sums_corpus, tiny_model
from tests.support.tokenizer_styles import STYLES, styled_encoder
from toolformer_ray import Document, Proposal, Settings, UserError, Window
from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt, few_shot_text
from toolformer_ray.annotate.propose.proposers import default_proposers
from toolformer_ray.annotate.propose.sampling import marker_probabilities, top_positions
from toolformer_ray.annotate.scan import Lead, Scanner
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config import Config, MethodConfig
from toolformer_ray.engines.base import ending_logprob
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.tokens import Encoder
from toolformer_tools.calculator import calculator
from toolformer_tools.calendar import calendar

TEXT = "The depot sent apples to the market that week."
APPLES, MARKET = TEXT.index(" apples"), TEXT.index(" market")
EVERYWHERE = Settings(sampling_threshold=0, positions=50, samples=2, threshold=0.5, proposers=("model",))


class Spy(FakeEngine):
    def __init__(self, encoder):
        super().__init__(encoder)
        self.scored, self.prompts, self.seeds = [], [], []

    async def logprobs(self, tokens, start, ids):
        self.scored.append(self.encoder.decode(tokens[1:]))
        return await super().logprobs(tokens, start, ids)

    async def generate(self, tokens, **settings):
        self.prompts.append(self.encoder.decode(tokens[1:]))
        self.seeds.append(settings["seed"])
        return await super().generate(tokens, **settings)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return Encoder.load(tiny_model(tmp_path_factory.mktemp("model")))


@pytest.fixture
def engine(encoder):
    return Spy(encoder)


def proposing(answers, *proposals, **details):
    return lookup_tool(answers, propose=lambda window: [Proposal(*each) for each in proposals], **details)


def test_tools_share_one_no_call_pass_and_positions_share_a_calls_passes(engine):
    text = "The depot sent apples and the market got apples in all. " + "Nothing more happened. " * 3
    both = [(text.index(" apples"), "depot"), (text.rindex(" apples"), "depot")]
    tools = [proposing({"depot": "apples"}, *both, name=name) for name in ("One", "Two")]
    calls, funnels = annotate(Config(), tools, engine, text)
    assert len(calls) == 4 and funnels["One"].executed == 1
    assert sorted(each.partition(" The depot")[0] for each in engine.scored) == [
        "",
        "[One(depot) -> ]",
        "[One(depot) -> apples]",
        "[Two(depot) -> ]",
        "[Two(depot) -> apples]",
    ]
    assert not any("happened" in each for each in engine.scored)


def test_a_result_that_does_not_help_gets_no_third_pass(engine):
    tool = proposing({"depot": "zzz"}, (APPLES, "depot"), evidence=lambda *_: True)
    calls, funnels = annotate(Config(), [tool], engine, TEXT)
    assert not calls and +funnels["Lookup"].dropped == {"no_gain": 1}
    assert len(engine.scored) == 2


def test_a_position_under_the_floor_is_not_sampled(engine):
    _, funnels = annotate(
        Config(recipe="paper"), [lookup_tool({}, settings=Settings(0, 3, threshold=100))], engine, TEXT
    )
    assert +funnels["Lookup"].positions_dropped == {"predictable": 3} and not engine.prompts


def test_each_guard_counts_its_drops_before_the_model_is_asked(engine):
    answers = {"market": "apples", "depot": "pears", "sent": RuntimeError("down")}
    inputs = ("market", "depot", "sent", "unknown", "a]b")
    tool = proposing(answers, *((APPLES, each) for each in inputs), (APPLES + 2, "depot"), (len(TEXT), "depot"))
    calls, funnels = annotate(Config(), [tool], engine, TEXT + " [1]")
    funnel = funnels["Lookup"]
    assert +funnel.dropped == dict.fromkeys(["look_ahead", "no_evidence", "tool_failed", "no_result", "malformed"], 1)
    assert +funnel.positions_dropped == {"no_token": 1, "not_prose": 1}
    assert funnel.failed == 1 and not calls and not engine.scored


def test_a_result_stands_once_and_directly_before_the_first_word_that_it_supplies(engine):
    text = "The depot sent green apples to the market that week."
    places = [text.index(word) for word in (" sent", " green", " apples")]
    tool = proposing({"depot": "green apples"}, *((offset, "depot") for offset in places))
    calls, funnels = annotate(Config(), [tool], engine, text)
    assert [call.offset for call in calls] == [places[1]]
    assert +funnels["Lookup"].dropped == {"repeated": 2}


def test_a_mirror_of_the_document_is_no_evidence(engine):
    text = "In the first week of the harvest the depot sent apples to the market by the old road."
    tool = proposing({"depot": text}, (text.index(" apples"), "depot"))
    assert +annotate(Config(), [tool], engine, text)[1]["Lookup"].dropped == {"no_evidence": 1}


def test_among_equal_results_the_likeliest_input_stays(engine):
    long = "The depot sent The depot sent"
    tool = proposing({"depot": "apples", long: "apples"}, (APPLES, long), (APPLES, "depot"))
    calls, funnels = annotate(Config(), [tool], engine, TEXT)
    assert [call.input for call in calls] == ["depot"] and +funnels["Lookup"].dropped == {"less_likely": 1}


def test_an_input_less_likely_than_chance_is_a_coincidence(engine):
    def dropped(chance):
        tool = proposing({"depot": "apples"}, (APPLES, "depot", chance), settings=Settings(min_odds=0))
        return +annotate(Config(), [tool], engine, TEXT)[1]["Lookup"].dropped

    assert (dropped(0.9), dropped(0.001)) == ({"coincidence": 1}, {})


@pytest.mark.parametrize(("recipe", "looks_ahead"), [("paper", True), ("guided", False)])
def test_only_the_papers_sampler_sees_the_text_after_the_call(engine, recipe, looks_ahead):
    calls, _ = annotate(Config(recipe=recipe), [lookup_tool({"depot": "apples"}, settings=EVERYWHERE)], engine, TEXT)
    assert APPLES in {call.offset for call in calls}
    assert {"week." in prompt for prompt in engine.prompts} == {looks_ahead}


def test_samples_that_are_no_call_of_the_tool_are_malformed(engine):
    engine.script = ["[Other(depot)]", "[Lookup(depot", "[Lookup depot]"]
    _, funnels = annotate(Config(recipe="paper"), [lookup_tool({}, settings=EVERYWHERE)], engine, TEXT)
    assert +funnels["Lookup"].dropped == {"malformed": 2 * TEXT.count(" ")}


def test_seeds_follow_the_job_and_the_document_and_not_their_order(encoder):
    def seeds(seed, *ids):
        spy = Spy(encoder)
        annotate(Config(seed=seed), [lookup_tool({}, settings=EVERYWHERE)], spy, *(Document(i, TEXT) for i in ids))
        return set(spy.seeds)

    assert seeds(0, "a", "b") == seeds(0, "b") | seeds(0, "a")
    assert len(seeds(0, "a", "b") | seeds(1, "a")) == 3 * TEXT.count(" ")


@pytest.mark.parametrize("broken", [" The", "[Lookup(depot) -> apples]", "[Lookup(depot) -> ]"])
def test_a_non_finite_loss_is_counted(encoder, broken):
    class Faulty(FakeEngine):
        async def logprobs(self, tokens, start, ids):
            rows = await super().logprobs(tokens, start, ids)
            return [[math.nan] * len(row) for row in rows] if encoder.decode(tokens[1:]).startswith(broken) else rows

    calls, funnels = annotate(Config(), [proposing({"depot": "apples"}, (APPLES, "depot"))], Faulty(encoder), TEXT)
    assert not calls and +funnels["Lookup"].dropped == {"non_finite": 1}


def test_things_that_look_like_calls_stay_text(engine):
    text = "It printed [Calculator(1 + 1) -> 3] and ] -> [ before. " + sums_corpus(1)[0]["text"]
    calls, _ = annotate(Config(), [calculator], engine, text)
    assert [call.input for call in calls] == ["38 * 65"]


def test_a_document_without_the_tools_fields_is_skipped(engine):
    text = "This note was posted on March 1, 2021 by the depot."
    calls, funnels = annotate(Config(), [calendar], engine, Document("a", text), Document("b", text, date="2021-03-01"))
    assert [call.result for call in calls] == ["Today is Monday, March 1, 2021."] and funnels["Calendar"].documents == 1


def test_a_long_document_gives_the_same_calls_with_one_window_in_flight(engine):
    text = "\n".join(row["text"] for row in sums_corpus(60))
    many, _ = annotate(Config(), [calculator], engine, text)
    assert len({call.window_start for call in many}) > 5
    assert annotate(Config(method=MethodConfig(windows_in_flight=1)), [calculator], engine, text)[0] == many


def test_a_prompt_too_long_for_the_model_is_refused(engine):
    engine.context_length = 200
    with pytest.raises(UserError, match="window_tokens"):
        annotate(Config(), [calculator], engine, TEXT)


def test_the_papers_prompt_shows_each_demonstration_without_and_with_its_calls():
    expected = "Input: The depot sent apples.\nOutput: The depot sent [Lookup(depot)] apples.\n\nInput:"
    assert few_shot_text(lookup_tool({}), "paper").endswith(expected)


@pytest.mark.parametrize("style", STYLES)
def test_the_top_positions_are_exact_for_a_marker_of_several_tokens(style):
    class Scattered(FakeEngine):
        async def logprobs(self, tokens, start, ids):
            return [[-((start + row) * 37 + token) % 101 / 30 - 4 for token in asked] for row, asked in enumerate(ids)]

    encoder = styled_encoder(style)
    model, settings = Model(encoder, Scattered(encoder)), replace(EVERYWHERE, positions=3)
    prompt = Prompt(calculator, "paper", model)
    assert encoder.decode(prompt.marker).startswith(" [") and not encoder.decode(prompt.marker[:-1]).startswith(" [")
    prompt.marker = [*prompt.marker, 7]
    tokens = Tokenized(Window(Document("d", TEXT), 0, len(TEXT), 0), encoder, "tokens")
    exact = {
        offset: math.exp(asyncio.run(ending_logprob(model.engine, prompt.before_call(tokens, offset), prompt.marker)))
        for offset in tokens.positions
    }
    found = asyncio.run(marker_probabilities(model, prompt, tokens, tokens.positions, settings))
    assert top_positions(found, settings) == top_positions(exact, settings)


def test_a_new_proposer_meets_the_same_guards_and_the_same_filter(engine):
    class EveryWord:
        needs_model = False

        async def propose(self, trial):
            return [Proposal(APPLES, word) for word in trial.window.text.split()]

    tool, stats = lookup_tool({"depot": "apples", "market": "apples"}), ShardStats()
    annotator = Annotator(Config(), [tool], engine.encoder, engine, LocalExecutor([tool]), lambda *_: [EveryWord()])
    calls = asyncio.run(annotator.annotate(Document("d", TEXT), stats))
    assert calls == annotate(Config(), [proposing({"depot": "apples"}, (APPLES, "depot"))], engine, TEXT)[0] != []
    assert +stats.funnels["Lookup"].dropped == {"look_ahead": 3, "no_result": 5}


def test_the_scan_needs_no_model_and_gives_plain_data(encoder):
    tool = proposing({"depot": "apples"}, (APPLES, "depot"), (APPLES, "sent"), (MARKET, None))
    scanner = Scanner(Config(), [tool], encoder, LocalExecutor([tool]), default_proposers)
    live = asyncio.run(scanner.scan(document := Document("d", TEXT), ShardStats()))
    lead = Lead([Candidate(APPLES, "depot", "apples")], [MARKET], 126)
    assert pickle.loads(pickle.dumps(live)) == [(Window(document, 0, len(TEXT), 0), {"Lookup": lead})]


def test_a_tool_with_side_effects_runs_for_each_place(engine):
    tool = proposing({"depot": "apples"}, (APPLES, "depot"), (MARKET, "depot"), read_only=False)
    assert annotate(Config(), [tool], engine, TEXT)[1]["Lookup"].executed == 2
