"""`invert` on PyTorch. The paper's is a script: `python -m contestants.torch_invert FOLDER OUT`.

The weights after the encoder are random, which takes no less time. Run it with
OPENBLAS_NUM_THREADS=1, or NumPy's idle threads spin on the cores that PyTorch needs.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr
import torch

from contestants import Timer, on_files, signal_libraries, with_torch

_Invert = Callable[[np.ndarray, int], torch.Tensor]


def paper() -> _Invert:
    network = with_torch.mlp_network().eval().to(with_torch.DEVICE)

    def invert(samples: np.ndarray, rate: int) -> torch.Tensor:
        frames = signal_libraries.librosa_mfcc(soxr.resample(samples, rate, 8000))
        frames = (frames - frames.mean(0)) / frames.std(0)
        rows = (np.arange(len(frames))[:, None] + np.arange(-16, 17, 2)).clip(0, len(frames) - 1)
        return network(
            torch.tensor(
                frames[rows].reshape(-1, 221), dtype=torch.float32, device=with_torch.DEVICE
            )
        )

    return invert


def encoder() -> _Invert:
    import transformers

    model = transformers.Wav2Vec2Model.from_pretrained(
        "facebook/wav2vec2-base-960h", num_hidden_layers=4
    )
    head = torch.nn.Linear(768, 18)
    model, head = model.eval().to(with_torch.DEVICE), head.to(with_torch.DEVICE)

    def invert(samples: np.ndarray, rate: int) -> torch.Tensor:
        samples = soxr.resample(samples, rate, 16000) if rate != 16000 else samples
        scaled = torch.tensor((samples - samples.mean()) / samples.std(), device=with_torch.DEVICE)
        return head(model(scaled[None]).last_hidden_state).reshape(-1, 9)

    return invert


@torch.inference_mode()
def invert_folder(invert: _Invert, folder: Path, out: Path) -> None:
    low_pass = scipy.signal.butter(2, 9.4, fs=100, output="sos")  # run both ways: 3 dB at 7.5 Hz
    for path in sorted(folder.glob("*.wav")):
        values = scipy.signal.sosfiltfilt(
            low_pass, invert(*soundfile.read(path, dtype="f4")).cpu().numpy(), 0
        )
        rows = np.column_stack([0.01 * np.arange(1, len(values) + 1), values])
        np.savetxt(out / f"{path.stem}.csv", rows, "%.4f", ",")


def default_model(count: int) -> Timer:
    return on_files(functools.partial(invert_folder, encoder()), count)


if __name__ == "__main__":
    invert_folder(paper(), *map(Path, sys.argv[1:]))
