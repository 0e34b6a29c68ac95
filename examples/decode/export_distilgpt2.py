"""Exports the pretrained distilgpt2 with its key and value cache, for the decode example.

Usage: export_distilgpt2.py OUT.onnx [PROMPT]

Needs torch, transformers and onnx. Prints the prompt's token ids on one line, and on the next the
50 that PyTorch decodes greedily after them.
"""

import sys

import torch
import transformers

NAME = "distilbert/distilgpt2"


class Step(torch.nn.Module):  # type: ignore[misc]
    """(tokens, keys and values so far...) -> (the next token, keys and values...)"""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        positions = torch.arange(past[0].shape[2] + tokens.shape[1])
        own = positions[past[0].shape[2] :]
        mask = torch.where(positions[None] <= own[:, None], 0.0, torch.finfo(torch.float32).min)
        hidden = self.model.transformer(
            tokens, past_key_values=cache, position_ids=own[None], attention_mask=mask[None, None]
        ).last_hidden_state
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return self.model.lm_head(hidden[:, -1:]).argmax(-1), *present


def main(path: str, prompt: str = "The best way to save memory is") -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, attn_implementation="eager")
    tokens = transformers.AutoTokenizer.from_pretrained(NAME)(prompt, return_tensors="pt").input_ids
    decoded = model.generate(tokens, do_sample=False, max_new_tokens=50, eos_token_id=None)

    config = model.config
    names = [f"{kind}{layer}" for layer in range(config.n_layer) for kind in ("key", "value")]
    past = [torch.zeros(1, config.n_head, 2, config.n_embd // config.n_head) for _ in names]
    torch.onnx.export(
        Step(model).eval(),
        (tokens, *past),
        path,
        input_names=["tokens", *names],
        output_names=["next", *[f"new_{name}" for name in names]],
        dynamic_axes={"tokens": {1: "length"}, **{name: {2: "past"} for name in names}},
        dynamo=False,
    )
    print(*tokens[0].tolist())
    print(*decoded[0, tokens.shape[1] :].tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
