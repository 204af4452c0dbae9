"""USC-TIMIT's EMA: four American speakers reading MOCHA-TIMIT's sentences, five to a file.

`F1/mat/usctimit_ema_f1_001_005.mat` is an MVIEW file with x anterior and y up.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from artinv_jax.corpora.mview_recipe import MviewCorpus
from artinv_jax.corpora.recipe import split_by_number

_NAME = re.compile(r"usctimit_ema_([fm]\d)_\d+_(\d+)\.mat", re.IGNORECASE)
_SENTENCES_A_FILE = 5


class UscTimit(MviewCorpus):
    kind = "usc_timit"
    axes = (0, 1, 2)
    has_long_silences = True

    def claims(self, path: Path) -> bool:
        return bool(_NAME.fullmatch(path.name))

    def speaker(self, path: Path) -> Path:
        return Path(_NAME.findall(path.name)[0][0].upper())

    def splits(self, paths: Sequence[Path]) -> list[str]:
        last_sentences = (int(_NAME.findall(path.name)[0][1]) for path in paths)
        return [split_by_number(last // _SENTENCES_A_FILE) for last in last_sentences]
