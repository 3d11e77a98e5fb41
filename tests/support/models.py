"""Small models with random weights, and their plain pass."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

TOKENIZERS = {"gpt2": "openai-community/gpt2", "llama": "HuggingFaceTB/SmolLM2-135M"}


def random_model(model_type, vocab_size=300, **settings):
    """Its weights are large enough that a wrong key or position moves a log-probability by far more than 1e-3."""
    shape = {
        "vocab_size": vocab_size,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 1024,
        "initializer_range": 0.15,
        "bos_token_id": 0,
        "eos_token_id": 0,
        "pad_token_id": None,
    }
    if model_type not in ("gpt2", "gptj"):
        shape |= {"intermediate_size": 128, "num_key_value_heads": 1, "head_dim": 32}
    shape = {key: value for key, value in (shape | settings).items() if value is not ...}
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **shape)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def save_model(folder, model_type):
    """A random model with a real tokenizer, and with generation settings that an engine must ignore."""
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS[model_type])
    model = random_model(model_type, len(tokenizer))
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0, eos_token_id=list(range(20000)))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def plain_logprobs(model, tokens):
    """Row i is the distribution of the token after `tokens[: i + 1]`."""
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].float().log_softmax(-1)
