"""The `train` section that every training config has."""

import dataclasses

from artinv_jax.core.config import setting

# These say how far to go and how to get there, never where: a resumed run may change them.
FREE_ON_RESUME = ("train.max_steps", "train.checkpoint_seconds")


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    seed: int = setting(0, least=0, below=2**32)
    batch_size: int = setting(256, least=2, below=2**20)
    max_steps: int = setting(0, least=0, below=2**31)  # in all; 0 leaves it to `epochs`
    epochs: int = setting(100, least=1)
    patience: int = setting(0, least=0)  # epochs without a better validation score; 0 never stops
    # Muon orthogonalises each matrix's update: a step costs more, and far fewer are needed.
    optimiser: str = setting("adam", choices=("adam", "muon"))
    learning_rate: float = setting(1e-3, least=1e-12)
    warmup_steps: int = setting(0, least=0)
    cosine: bool = False  # the rate falls to 2%, and stays there
    decay_steps: int = setting(0, least=0)  # of the cosine; 0 means all `epochs`
    weight_decay: float = setting(0.0, least=0)
    # Of the products in the network. "auto" is bfloat16 on an accelerator and float32 on a CPU;
    # "fastest" is bfloat16 also on a CPU that has instructions for it.
    precision: str = setting("auto", choices=("auto", "fastest", "float32", "bfloat16"))
    checkpoint_seconds: float = setting(60.0, least=0)

    def step_limit(self, steps_an_epoch: int) -> int:
        return self.max_steps or self.epochs * steps_an_epoch
