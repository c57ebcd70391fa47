"""kornia: filters, colour, geometry and augmentation, and an alignment by gradient descent."""

import kornia as K
import torch
from reporting import digest, show

torch.manual_seed(0)
images = K.filters.gaussian_blur2d(torch.rand(2, 3, 32, 32), (7, 7), (2.0, 2.0))
gray = K.color.rgb_to_grayscale(images)
digest("colour", K.color.rgb_to_lab(images), K.color.rgb_to_hsv(images), K.enhance.equalize(images))
digest("filters", K.filters.sobel(images), K.filters.median_blur(images, 3), *K.filters.canny(gray))
digest("morphology", K.morphology.dilation(gray, torch.ones(3, 3)))
digest("features", K.feature.harris_response(gray) * 1e6, K.feature.SIFTDescriptor(32)(gray))

square = torch.tensor([[[0.0, 0], [31, 0], [31, 31], [0, 31]]]).repeat(2, 1, 1)
moved = square + torch.randn(2, 4, 2)
homography = K.geometry.get_perspective_transform(square, moved)
show("homography", K.geometry.find_homography_dlt(square.double(), moved.double())[0])
digest("warped", K.geometry.warp_perspective(images, homography, (24, 24)))

augment = K.augmentation.AugmentationSequential(
    K.augmentation.RandomAffine(20, p=1),
    K.augmentation.ColorJiggle(0.2, 0.2, p=1),
    K.augmentation.RandomHorizontalFlip(),
    data_keys=["input", "keypoints"],
)
digest("augmented", *augment(images, moved))

target, angle = K.geometry.rotate(images, torch.tensor(8.0)), torch.ones((), requires_grad=True)
optimizer = torch.optim.Adam([angle], 0.5)
for _ in range(10):
    optimizer.zero_grad()
    K.losses.ssim_loss(K.geometry.rotate(images, angle), target, 5).backward()
    optimizer.step()
show("angle", angle)
