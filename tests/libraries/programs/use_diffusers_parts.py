"""diffusers' conditioned UNet, autoencoder and transformers, and each scheduler that goes with them."""

import diffusers as D
import torch
from reporting import digest

torch.manual_seed(0)
latents, text, time = torch.randn(1, 4, 8, 8), torch.randn(1, 5, 16), torch.tensor([7])
unet = D.UNet2DConditionModel(
    block_out_channels=(8, 16),
    layers_per_block=1,
    norm_num_groups=4,
    cross_attention_dim=16,
    down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
    up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
)
unet.enable_gradient_checkpointing()
(noise := unet(latents, time, text).sample).square().mean().backward()
digest("unet", noise, unet.conv_in.weight.grad)
autoencoder = D.AutoencoderKL(block_out_channels=(8,), norm_num_groups=4)
digest("autoencoder", autoencoder(torch.rand(1, 3, 8, 8), sample_posterior=True).sample)
sizes = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 8, "in_channels": 4}
dit = D.DiTTransformer2DModel(sample_size=8, **sizes).eval()
digest("dit", dit(latents, time, torch.tensor([1])).sample)
flux = D.FluxTransformer2DModel(
    num_single_layers=1,
    joint_attention_dim=16,
    pooled_projection_dim=16,
    axes_dims_rope=(2, 2, 4),
    **sizes,
)
places = torch.rand(64, 3), torch.zeros(5, 3)
digest("flux", flux(latents.flatten(2).mT, text, text[:, 0], time / 10, *places).sample)

for kind in sorted(D.DDIMScheduler().compatibles, key=lambda kind: kind.__name__):
    if kind.__name__ == "DPMSolverSDEScheduler":  # it needs torchsde
        continue
    scheduler, sample = kind(), latents
    scheduler.set_timesteps(5)
    for step in scheduler.timesteps:
        guess = scheduler.scale_model_input(sample, step).tanh()
        sample = scheduler.step(guess, step, sample).prev_sample
    digest(kind.__name__, sample)
