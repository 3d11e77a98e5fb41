"""The filter written straight from its formulas: three full passes a candidate, and no code of the package."""

import torch


def encode(tokenizer, text):
    return tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]


def token_starts(tokenizer, ids):
    """Where each token starts in the decoded text. It serves for ASCII, where no token splits a character."""
    return [len(tokenizer.decode(ids[:index], clean_up_tokenization_spaces=False)) for index in range(len(ids))]


def weights_from(text, starts, first, kind):
    if kind == "tokens":
        return [max(0, 1 - 0.2 * t) / 3 for t in range(len(starts) - first)]
    weights = []
    for start in starts[first : first + 16]:
        while text[start].isspace():
            start += 1
        word = len(text[starts[first] : start + 1].split()) - 1
        weights.append(max(0, 5 - word) / 15)
    return weights


def loss_triple(model, tokenizer, source, call, kind):
    """(loss_none, loss_empty, loss_result) of anything with a stored call's fields."""
    text = " " + source[call.window_start : call.window_end]
    window = encode(tokenizer, text)
    starts = token_starts(tokenizer, window)
    first = starts.index(call.offset - call.window_start + 1)

    def loss(z):
        ids = [tokenizer.bos_token_id, *encode(tokenizer, z), *window]
        with torch.no_grad():
            logprobs = model(torch.tensor([ids])).logits[0].float().log_softmax(-1)
        at = len(ids) - len(window) + first
        return -sum(
            w * logprobs[at + t - 1, ids[at + t]].item() for t, w in enumerate(weights_from(text, starts, first, kind))
        )

    opening = f"[{call.tool}({call.input}) -> "
    return loss(""), loss(opening + "]"), loss(opening + call.result + "]")
