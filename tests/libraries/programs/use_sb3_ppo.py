"""stable-baselines3: PPO on CartPole (Categorical) with a save and load, and SAC on Pendulum (Normal)."""

import os
import tempfile

import numpy as np
import torch
from reporting import show
from stable_baselines3 import PPO, SAC

model = PPO(
    "MlpPolicy", "CartPole-v1", n_steps=128, batch_size=64, n_epochs=3, seed=0, device="cpu"
).learn(256)
show("episode_lengths", [episode["l"] for episode in model.ep_info_buffer])
show(
    "ppo_losses", [model.logger.name_to_value[f"train/{key}_loss"] for key in ("value", "entropy")]
)
with tempfile.TemporaryDirectory() as folder:
    model.save(os.path.join(folder, "ppo"))
    model = PPO.load(os.path.join(folder, "ppo"), device="cpu")
state = np.array([[0.1, 0.2, -0.1, 0.3]], dtype=np.float32)
show("probabilities", model.policy.get_distribution(torch.as_tensor(state)).distribution.probs)

model = SAC(
    "MlpPolicy",
    "Pendulum-v1",
    learning_starts=40,
    batch_size=32,
    buffer_size=1000,
    policy_kwargs={"net_arch": [32, 32]},
    seed=0,
    device="cpu",
).learn(60)
show("sac_action", model.predict(state[:, :3], deterministic=True)[0])
