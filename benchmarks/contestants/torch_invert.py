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

type _Invert = Callable[[np.ndarray, int], torch.Tensor]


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


def whisper() -> _Invert:
    """`transformers` insists on 30 s, so its modules are called one by one, unpadded."""
    import transformers

    name = "openai/whisper-base"
    extractor = transformers.WhisperFeatureExtractor()
    model = transformers.WhisperModel.from_pretrained(name).encoder.eval().to(with_torch.DEVICE)
    head = torch.nn.Sequential(torch.nn.Linear(1536, 256), torch.nn.Linear(256, 42))
    head, gelu = head.to(with_torch.DEVICE), torch.nn.functional.gelu

    def invert(samples: np.ndarray, rate: int) -> torch.Tensor:
        spectra = extractor(samples, sampling_rate=rate, padding="longest", return_tensors="pt")
        x = gelu(model.conv2(gelu(model.conv1(spectra.input_features.to(with_torch.DEVICE))))).mT
        states = [x + model.embed_positions.weight[: x.shape[1]]]
        for layer in model.layers[:4]:
            states.append(layer(states[-1], None))
        return head(torch.cat(states[2:], -1)).reshape(-1, 21)[:, :9]

    return invert


def sparc() -> _Invert:
    """Of SPARC's shape: WavLM-Large to layer 9, and a linear head."""
    import transformers

    large = {"hidden_size": 1024, "num_attention_heads": 16, "intermediate_size": 4096}
    layout = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "num_hidden_layers": 9}
    model = transformers.WavLMModel(transformers.WavLMConfig(**large, **layout))
    model, head = (own.eval().to(with_torch.DEVICE) for own in (model, torch.nn.Linear(1024, 12)))

    def invert(samples: np.ndarray, rate: int) -> torch.Tensor:
        scaled = torch.tensor((samples - samples.mean()) / samples.std(), device=with_torch.DEVICE)
        return head(model(scaled[None]).last_hidden_state)[0]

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
    return on_files(functools.partial(invert_folder, whisper()), count)


def sparc_shaped(count: int) -> Timer:
    return on_files(functools.partial(invert_folder, sparc()), count)


if __name__ == "__main__":
    invert_folder(paper(), *map(Path, sys.argv[1:]))
