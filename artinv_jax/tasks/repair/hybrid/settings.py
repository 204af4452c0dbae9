"""The settings of the default repair."""

import dataclasses

from artinv_jax.core.config import setting
from artinv_jax.tasks.repair.settings import RepairConfig, SoundConfig


@dataclasses.dataclass(frozen=True)
class HybridConfig:
    order: int = setting(8, least=1, below=33)  # of the vector autoregression
    patch: int = setting(4, least=1, below=17)  # frames that the network takes as one
    width: int = setting(128, least=1, below=2**16)
    dilations: tuple[int, ...] = setting((1, 2, 4, 8, 1, 2), least=1, below=2**12)
    overview: bool = False  # the network also sees a mean over seconds, which shows slow drift
    dropout: float = setting(0.1, least=0, below=1)
    average: float = setting(0.995, least=0, below=1)  # decay of the weights' moving average
    # Of training examples with made-up gaps.
    pool_frames: int = setting(7_000_000, least=1000, below=10**8)
    time_warp: float = setting(0.15, least=0, below=0.5)  # the largest, as a logarithm
    offset_noise: float = setting(0.05, least=0)  # in each sensor's standard deviations
    gain_noise: float = setting(0.1, least=0)  # of the logarithm of all movements' size
    steps_an_epoch: int = setting(250, least=1)


@dataclasses.dataclass(frozen=True)
class Config(RepairConfig):
    method: str = "hybrid"
    hybrid: HybridConfig = HybridConfig()
    sound: SoundConfig = SoundConfig()
