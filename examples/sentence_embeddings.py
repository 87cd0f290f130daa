"""Ranks sentences by meaning with a pretrained BERT encoder, all-MiniLM-L6-v2.

This is plain PyTorch code. It downloads 90 MB of weights on its first run:

    pip install huggingface_hub safetensors 'tokenizers>=1'
    python -m rushlight examples/sentence_embeddings.py ["a query" "a sentence" ...]
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation
from torch import Tensor, nn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LONGEST_INPUT = 256
SENTENCES = [
    "How do I keep a pole upright on a moving cart?",
    "A feedback controller balances an inverted pendulum.",
    "The filter estimates position from noisy measurements.",
    "Leave the dough to rise overnight, then bake it in a very hot oven.",
    "It rained.",
]
# Each part of a layer, and its name in the checkpoint.
LAYER_NAMES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
EMBEDDING_NAMES = {
    "words": "word_embeddings",
    "positions": "position_embeddings",
    "segments": "token_type_embeddings",
    "norm": "LayerNorm",
}


class Layer(nn.Module):
    """Self-attention and a feed-forward block, each normalised after its residual sum."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.heads = config["num_attention_heads"]
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.expand, self.contract = nn.Linear(width, inner), nn.Linear(inner, width)
        self.attention_norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.output_norm = nn.LayerNorm(width, config["layer_norm_eps"])

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        query, key, value = (
            project(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None])
        x = self.attention_norm(x + self.merge(attended.transpose(1, 2).flatten(2)))
        return self.output_norm(x + self.contract(F.gelu(self.expand(x))))


class Encoder(nn.Module):
    """Maps padded rows of tokens to unit vectors: the mean over the tokens that are present."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.words = nn.Embedding(config["vocab_size"], width)
        self.positions = nn.Embedding(config["max_position_embeddings"], width)
        self.segments = nn.Embedding(config["type_vocab_size"], width)
        self.norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.layers = nn.ModuleList(Layer(config) for _ in range(config["num_hidden_layers"]))

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        x = self.words(tokens) + self.segments(torch.zeros_like(tokens))
        x = self.norm(x + self.positions(torch.arange(tokens.shape[1])))
        for layer in self.layers:
            x = layer(x, present)
        return F.normalize((x * present[..., None]).sum(1), dim=1)


def checkpoint_name(name: str) -> str:
    """The name under which BERT checkpoints hold one of the encoder's parameters."""
    *layer, part, kind = name.split(".")
    if layer:
        return f"encoder.layer.{layer[1]}.{LAYER_NAMES[part]}.{kind}"
    return f"embeddings.{EMBEDDING_NAMES[part]}.{kind}"


def load() -> tuple[CompiledTokenizer, Encoder]:
    """The pretrained tokenizer and encoder."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = Padding(), Truncation(max_length=LONGEST_INPUT)
    encoder = Encoder(json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes()))
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    encoder.load_state_dict({name: weights[checkpoint_name(name)] for name in encoder.state_dict()})
    return tokenizer.compile(), encoder.eval()


@torch.no_grad()
def embed(tokenizer: CompiledTokenizer, encoder: Encoder, sentences: list[str]) -> Tensor:
    """One unit vector for each sentence."""
    rows = tokenizer.encode_batch(sentences)
    present = torch.tensor([row.attention_mask for row in rows], dtype=torch.bool)
    return encoder(torch.tensor([row.ids for row in rows]), present)


def main(sentences: list[str]) -> None:
    """Print the sentences in order of their similarity to the first."""
    vectors = embed(*load(), sentences)
    similarities, order = (vectors @ vectors[0]).sort(descending=True)
    for similarity, index in zip(similarities.tolist(), order.tolist(), strict=True):
        print(f"{similarity:7.4f}  {sentences[index]}")


if __name__ == "__main__":
    main(sys.argv[1:] or SENTENCES)
