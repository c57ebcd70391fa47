"""A training step of four networks, written once for either library."""


def resnet50(nn):
    def normalised(inputs, outputs, taps, stride=1):
        convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    class Bottleneck(nn.Module):
        def __init__(self, inputs, width, stride):
            super().__init__()
            narrow = normalised(inputs, width, 1), nn.ReLU(), normalised(width, width, 3, stride)
            self.body = nn.Sequential(*narrow, nn.ReLU(), normalised(width, 4 * width, 1))
            is_same = inputs == 4 * width
            self.shortcut = nn.Identity() if is_same else normalised(inputs, 4 * width, 1, stride)

        def forward(self, x):
            return (self.body(x) + self.shortcut(x)).relu()

    layers, inputs = [normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def cnn(nn):
    first = nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(32 * 49, 10))


def transformer(nn):
    blocks = [nn.TransformerEncoderLayer(128, 4, 512, 0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(32 * 128, 10))


def lstm(nn):
    class LastState(nn.LSTM):
        def forward(self, x):
            return super().forward(x)[0][:, -1]

    return nn.Sequential(LastState(64, 128, batch_first=True), nn.Linear(128, 10))


INPUTS = {resnet50: (3, 224, 224), cnn: (1, 28, 28), transformer: (32, 128), lstm: (32, 64)}


def training_steps(torch, device, batch=64):
    def step_of(network, shape):
        model, inputs = network(torch.nn).to(device), torch.randn(batch, *shape, device=device)
        labels = torch.randint(10, (batch,), device=device)
        optimizer = torch.optim.SGD(model.parameters(), 0.001, 0.9)

        def step():
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()

        return step

    return {network.__name__: step_of(network, shape) for network, shape in INPUTS.items()}
