"""Finding an encoder's files: in a folder, in a cache, or on Hugging Face."""

import hashlib
import json
import logging
import re
from pathlib import Path

import numpy as np
import safetensors.numpy

from artinv_jax.core.errors import OutputError, UsageError
from artinv_jax.core.records import Floats
from artinv_jax.runtime import files, machine, progress

logger = logging.getLogger(__name__)

_FILES = _CONFIG, _WEIGHTS = "config.json", "model.safetensors"
# Of these, only the layers that are needed are fetched. Each has its revision, and the start of
# the SHA-256 of its config, of what precedes its layers, and of each layer.
_PINNED = {
    "openai/whisper-base": (
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        (
            "a153c53883a6799b6f056b4a8d1a515c",
            "cd4c5d3be380c91a008e8f2540363c64",
            "b3f46a4f9e9cc8770de22d54bffe2c09",
            "57f1fa6a30ed56f64a720eac6ebf8579",
            "b2f3b58bcfa70cc2d22e994517a5a3c5",
            "bb31b256653f6482cf2812d446d6bf24",
            "65cfe59b544c5fdb7e83063384351b24",
            "8d3fa493005d39bcc674c5c60fff16e9",
        ),
    ),
}
_USUAL_DEPTH = 4  # of the built-in models, so that one download serves every preset
_PART = re.compile(r"model\.encoder\.(?:conv|embed_|layers\.(\d+))")


def fetch(source: str, depth: int) -> list[Path]:
    """The config and the weights, of at least `depth` layers."""
    if (folder := Path(source)).is_dir():
        if absent := [name for name in _FILES if not (folder / name).is_file()]:
            raise UsageError(f"the encoder's folder {folder} has no {absent[0]}")
        return [folder / name for name in _FILES]
    try:
        if source not in _PINNED:
            return [_whole(source, name) for name in _FILES]
        depth = max(depth, _USUAL_DEPTH)
        folder = machine.cache_folder() / "encoders" / f"{Path(source).name}-{depth}"
        if not (folder / _WEIGHTS).exists():
            _fetch_layers(source, depth, folder)
        return [folder / name for name in _FILES]
    except UsageError, OutputError:
        raise
    except Exception as error:  # the hub's errors and its HTTP client's share no base
        raise UsageError(
            f"the speech encoder {source} is no folder here, and could not be downloaded "
            f"({type(error).__name__}). Connect to the internet once; or fetch {_CONFIG} and "
            f"{_WEIGHTS} from https://huggingface.co/{source} elsewhere, and name their folder "
            "with --encoder=DIR (in training: "
            "--set=encoder.name=DIR, or for repair --set=sound.encoder=DIR)"
        ) from error


def _whole(source: str, name: str) -> Path:
    import huggingface_hub  # slow to import, and not needed once the weights are here

    if isinstance(stored := huggingface_hub.try_to_load_from_cache(source, name), str):
        return Path(stored)
    if name == _WEIGHTS:
        logger.info("downloading the speech encoder %s; this happens once", source)
    return Path(huggingface_hub.hf_hub_download(source, name))


def _fetch_layers(source: str, depth: int, folder: Path) -> None:
    import huggingface_hub

    revision, digests = _PINNED[source]
    if depth > len(digests) - 2:
        raise UsageError(f"the speech encoder {source} has no layer {depth}")

    def get(name: str, start: int = 0, size: int = 0) -> bytes:
        url = huggingface_hub.hf_hub_url(source, name, revision=revision)
        headers = {"Range": f"bytes={start}-{start + size - 1}"} if size else {}
        response = huggingface_hub.get_session().get(url, headers=headers, timeout=60)
        response.raise_for_status()
        if size and len(response.content) != size:
            raise ConnectionError
        return response.content

    config = get(_CONFIG)
    header_size = int.from_bytes(get(_WEIGHTS, 0, 8), "little")
    header = json.loads(get(_WEIGHTS, 8, header_size))
    parts = {key: int(part[1] or -1) + 2 for key in sorted(header) if (part := _PART.match(key))}
    spans = {key: header[key]["data_offsets"] for key, part in parts.items() if part < depth + 2}
    hashes = [hashlib.sha256(config), *(hashlib.sha256() for _ in range(depth + 1))]
    tensors: dict[str, Floats] = {}
    megabytes = sum(end - start for start, end in spans.values()) / 1e6
    logger.info(
        "downloading %.0f MB of the speech encoder %s; this happens once", megabytes, source
    )
    with progress.bar("downloading", len(spans), "tensor") as bar:
        for key, (start, end) in spans.items():
            content = get(_WEIGHTS, 8 + header_size + start, end - start)
            hashes[parts[key]].update(content)
            tensors[key] = np.frombuffer(content, "<f4").reshape(header[key]["shape"])
            bar.update()
    if not all(own.hexdigest().startswith(pin) for own, pin in zip(hashes, digests, strict=False)):
        raise UsageError(f"what was downloaded of {source} is not what artinv expects; try again")
    files.write_bytes(folder / _CONFIG, config)
    files.write_bytes(folder / _WEIGHTS, safetensors.numpy.save(tensors))
