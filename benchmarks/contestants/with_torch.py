"""The two papers' networks in PyTorch."""

import itertools

import torch
from torch import nn

from contestants import AUTOENCODER_STEPS, MLP_STEPS, Timer, timed

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _stack(widths: list[int], dropout: float = 0) -> list[nn.Module]:
    return [
        layer
        for inputs, outputs in itertools.pairwise(widths)
        for layer in (
            nn.Linear(inputs, outputs),
            nn.ReLU(),
            nn.BatchNorm1d(outputs),
            nn.Dropout(dropout),
        )
    ]


def mlp_network() -> nn.Module:
    return nn.Sequential(nn.Dropout(0.1), *_stack([221] + [1024] * 5, 0.2), nn.Linear(1024, 9))


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.zeros(()))
        self.encoder = nn.Sequential(*_stack([2, 16, 32, 64, 128, 8]))
        sizes = ((64, 128), (256, 64), (128, 128), (256, 64))
        self.grus = nn.ModuleList(
            nn.GRU(*size, batch_first=True, bidirectional=True) for size in sizes
        )
        self.decoder = nn.Sequential(*_stack([16, 128, 64, 32, 16]), nn.Linear(16, 2))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        masked = torch.rand(len(windows), 1, 8, 1, device=windows.device) < 0.33
        x = self.encoder(torch.where(masked, self.token, windows).reshape(-1, 2)).reshape(
            len(windows), 200, 64
        )
        for gru in self.grus:
            x, _ = gru(x)
        return self.decoder(x.reshape(-1, 16)).reshape(windows.shape)


def _training(
    network: nn.Module, loss: nn.Module, x: torch.Tensor, y: torch.Tensor, batch: int, steps: int
) -> Timer:
    network, x, y = network.to(DEVICE), x.to(DEVICE), y.to(DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-7, fused=True)

    def train() -> float:
        for rows in torch.randperm(len(x), device=DEVICE).split(batch)[:steps]:
            optimiser.zero_grad()
            error = loss(network(x[rows]), y[rows])
            error.backward()
            optimiser.step()
        return error.item()

    return timed(train, steps)


def mlp(batch: int) -> Timer:
    x, y = torch.randn(32768, 221), torch.randn(32768, 9)
    return _training(mlp_network(), nn.MSELoss(), x, y, batch, MLP_STEPS[batch])


def autoencoder(members: int) -> Timer:
    """A sweep is one model after another."""
    windows = torch.randn(576, 200, 8, 2)
    timer = _training(Autoencoder(), nn.L1Loss(), windows, windows, 32, AUTOENCODER_STEPS)
    return lambda: members * timer()
