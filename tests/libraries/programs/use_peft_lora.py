"""LoRA on a tiny Llama with peft and Trainer; the adapter is saved, loaded again and merged."""

import copy
import tempfile

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from reporting import show
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

set_seed(0)
base = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.2,
    )
)
untouched = copy.deepcopy(base)
config = LoraConfig(
    task_type="CAUSAL_LM",
    r=4,
    lora_alpha=16,
    lora_dropout=0.05,
    target_modules=["q_proj", "v_proj"],
)
model = get_peft_model(base, config)
show("trainable_and_all", model.get_nb_trainable_parameters())
rows = (torch.arange(12) + torch.randint(50, (32, 1))).tolist()
data = [{"input_ids": row, "labels": row} for row in rows]
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        max_steps=8,
        per_device_train_batch_size=8,
        learning_rate=1e-2,
        logging_steps=2,
        save_steps=4,
        gradient_checkpointing=True,
        disable_tqdm=True,
        report_to=[],
        use_cpu=True,
    )
    trainer = Trainer(model, arguments, train_dataset=data)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    show("losses", [entry["loss"] for entry in trainer.state.log_history if "loss" in entry])
    model.save_pretrained(folder)
    merged = PeftModel.from_pretrained(untouched, folder).merge_and_unload().eval()
with torch.no_grad():
    show("merged_logits", merged(torch.tensor(rows[:1])).logits[0, -1, :5])
