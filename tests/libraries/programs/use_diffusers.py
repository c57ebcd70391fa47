"""diffusers' training tutorial in small: a random UNet learns to predict noise, then samples."""

import tempfile

import torch
import torch.nn.functional as F
from diffusers import DDPMPipeline, DDPMScheduler, DPMSolverMultistepScheduler, UNet2DModel
from reporting import show

torch.manual_seed(0)
unet = UNet2DModel(
    sample_size=16,
    in_channels=3,
    out_channels=3,
    layers_per_block=1,
    block_out_channels=(16, 32),
    norm_num_groups=8,
    down_block_types=("DownBlock2D", "AttnDownBlock2D"),
    up_block_types=("AttnUpBlock2D", "UpBlock2D"),
)
scheduler = DDPMScheduler(num_train_timesteps=100)
optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-4)
clean = torch.rand(4, 3, 16, 16) * 2 - 1
losses = []
for step in range(3):
    noise, times = torch.randn_like(clean), torch.randint(100, (4,))
    loss = F.mse_loss(unet(scheduler.add_noise(clean, noise, times), times).sample, noise)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
show("losses", losses)

with tempfile.TemporaryDirectory() as folder:
    DDPMPipeline(unet=unet, scheduler=scheduler).save_pretrained(folder)
    pipeline = DDPMPipeline.from_pretrained(folder)
pipeline.set_progress_bar_config(disable=True)
for name, solver in [
    ("ddpm", scheduler),
    ("dpm_solver", DPMSolverMultistepScheduler.from_config(scheduler.config)),
]:
    pipeline.scheduler = solver
    images = pipeline(
        num_inference_steps=5, generator=torch.Generator().manual_seed(1), output_type="np"
    ).images
    show(name, images.mean((0, 1, 2)))
