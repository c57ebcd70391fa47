"""A chat turn with SmolLM2-135M-Instruct, in float32 and in the checkpoint's own bfloat16."""

import torch
from reporting import show
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = AutoTokenizer.from_pretrained(name)
messages = [{"role": "user", "content": "What is the capital of France?"}]
prompt = tokenizer.apply_chat_template(
    messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
)
start = prompt["input_ids"].shape[1]

model = AutoModelForCausalLM.from_pretrained(name)
show("default_is_bfloat16", model.dtype == torch.bfloat16)
show("bfloat16_tokens", model.generate(**prompt, max_new_tokens=7, do_sample=False)[0, start:])

model = model.float()
show("float32_tokens", model.generate(**prompt, max_new_tokens=7, do_sample=False)[0, start:])
torch.manual_seed(0)
show(
    "sampled_tokens",
    model.generate(**prompt, max_new_tokens=10, do_sample=True, temperature=1.5, top_p=0.9)[
        0, start:
    ],
)
