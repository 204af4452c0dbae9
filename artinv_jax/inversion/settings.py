"""The config of `train_inversion`. Its defaults are the paper's system."""

import dataclasses

from artinv_jax.config import setting
from artinv_jax.dsp.mfcc import MfccConfig
from artinv_jax.dsp.smoother import SmootherConfig
from artinv_jax.training.settings import TrainConfig


@dataclasses.dataclass(frozen=True)
class DataConfig:
    silence_margin_s: float = setting(0.1, least=0)  # of silence kept on each side of speech


@dataclasses.dataclass(frozen=True)
class MlpConfig:
    context: int = setting(8, least=0)  # spliced frames on each side of the centre
    context_stride: int = setting(2, least=1)
    depth: int = setting(5, least=1)
    width: int = setting(1024, least=1)
    activation: str = setting("relu", choices=("relu", "tanh"))
    batch_norm: bool = True
    input_dropout: float = setting(0.1, least=0, below=1)
    dropout: float = setting(0.2, least=0, below=1)
    output_limit: float = setting(0.0, least=0)  # if not 0, outputs are this times their tanh

    @property
    def offsets(self) -> range:
        reach = self.context * self.context_stride
        return range(-reach, reach + 1, self.context_stride)


@dataclasses.dataclass(frozen=True)
class InversionConfig:
    data: DataConfig = DataConfig()
    mfcc: MfccConfig = MfccConfig()
    mlp: MlpConfig = MlpConfig()
    smoother: SmootherConfig = SmootherConfig()
    train: TrainConfig = TrainConfig()

    @property
    def sample_rate(self) -> int:
        return self.mfcc.sample_rate

    @property
    def architecture(self) -> str:
        return f"MLP, {self.mlp.depth} x {self.mlp.width}"
