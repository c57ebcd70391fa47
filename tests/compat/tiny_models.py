"""Builds transformers' architectures in miniature, and saves their outputs and gradients.

The weights come from a seed, so the two libraries must also initialise alike.
"""

import inspect

import numpy as np
import torch
import transformers
from saving import save_each

SIZES = {
    32: """hidden_size d_model n_embd dim embedding_size hidden_dim d_embed emb_dim projection_dim
        word_embed_proj_dim pooler_hidden_size input_embedding_size output_embedding_size d_inner
        output_hidden_size true_hidden_size attention_hidden_size""",
    48: """intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim moe_intermediate_size
        shared_expert_intermediate_size ffn_hidden_size""",
    8: """head_dim d_kv d_head rotary_dim patch_size num_mel_bins max_source_positions
        num_conv_pos_embeddings""",
    4: """num_attention_heads num_heads n_head n_heads encoder_attention_heads
        decoder_attention_heads num_local_experts num_experts n_routed_experts
        num_conv_pos_embedding_groups""",
    2: """num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers
        num_decoder_layers num_key_value_heads num_experts_per_tok""",
    99: "vocab_size",
    1: "pad_token_id bos_token_id eos_token_id decoder_start_token_id",
    64: "image_size",
}
LISTS = {"depths": 1, "hidden_sizes": 16, "conv_dim": 16}


def shrunk(config):
    """The arguments of a configuration like this one, but small."""
    given = vars(config)
    found = {
        name: size
        for size, names in SIZES.items()
        for name in names.split()
        if type(given.get(name)) is int
    }
    found |= {name: [size] * len(given[name]) for name, size in LISTS.items() if given.get(name)}
    return found | {name: shrunk(given[name]) for name in config.sub_configs if given.get(name)}


def inputs_for(model):
    config, random = model.config, np.random.default_rng(0)
    taken = inspect.signature(model.forward).parameters
    ids = torch.tensor(random.integers(3, 90, (2, 12)))
    shapes = {
        "pixel_values": (2, 3, 64, 64),
        "input_values": (2, 4000),
        "input_features": (2, 8, 16),
    }
    found = {
        name: torch.tensor(random.standard_normal(shape)).to(model.dtype)
        for name, shape in shapes.items()
        if name in taken
    }
    if "input_ids" in taken:
        found |= {
            "input_ids": ids,
            "attention_mask": (torch.arange(12) < torch.tensor([[12], [9]])).long(),
        }
    if config.is_encoder_decoder and "decoder_input_ids" in taken:
        found["decoder_input_ids"] = ids[:, :5]
    return found


def results_of(model_type):
    config = transformers.AutoConfig.for_model(model_type)
    config = type(config)(**shrunk(config))
    with torch.device("meta"):
        assert transformers.AutoModel.from_config(config).num_parameters() < 3e7, "not small"
    torch.manual_seed(0), np.random.seed(0)
    model = transformers.AutoModel.from_config(config)
    found = {}
    for is_training in (False, True):
        outputs = model.train(is_training)(**inputs_for(model))
        floats = {name: x for name, x in outputs.items() if torch.is_tensor(x) and x.requires_grad}
        found |= {f"{name}, training {is_training}": x.detach() for name, x in floats.items()}
    sum(x.sin().mean() for x in floats.values()).backward()
    found |= {
        f"gradient of {name}": x.grad.clone()
        for name, x in model.named_parameters()
        if x.grad is not None
    }
    with torch.no_grad():
        found["bfloat16"] = model.eval().bfloat16()(**inputs_for(model))[0].float()
    return found


transformers.logging.set_verbosity_error()
save_each(results_of)
