"""Lists the recordings under a path, by corpus and speaker, without opening them."""

import dataclasses
import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from artinv_jax import files, mistracks, parallel
from artinv_jax.corpora import hprc, lab, lab_mview, mngu0, mocha, plain, usc_timit, xrmb
from artinv_jax.corpora.recipe import Recipe
from artinv_jax.errors import InputError, UsageError, collecting
from artinv_jax.formats import audio, carstens, labels, ndi
from artinv_jax.geometry import plausibility
from artinv_jax.geometry.tract_variables import Anatomy, tract_variables
from artinv_jax.records import Recording, Segment, Trajectories, validated

logger = logging.getLogger(__name__)

# The first that claims a file reads it.
RECIPES: tuple[Recipe, ...] = (
    xrmb.Xrmb(),
    hprc.Hprc(),
    usc_timit.UscTimit(),
    mngu0.Mngu0(),
    mocha.Mocha(),
    plain.Plain(),
    lab.Lab("carstens", ".pos", carstens),
    lab.Lab("ndi_wave", ".tsv", ndi),
    lab_mview.LabMview(),
)
READABLE = "XRMB .txy, EST .ema, MVIEW .mat, Carstens .pos, NDI Wave .tsv or plain .csv"


@dataclasses.dataclass(frozen=True)
class Utterance:
    recipe: Recipe
    path: Path  # of the sensor file
    relative: Path  # to the folder that was given
    split: str  # train, validation, test or unused, within its speaker
    audio: Path | None
    labels: Path | None

    def read(self) -> Recording:
        return validated(self.recipe.read(self.path), self.path)

    def phones(self) -> list[Segment]:
        return self.recipe.phones(self.path, self.labels)

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(path for path in (self.path, self.audio, self.labels) if path))


@dataclasses.dataclass(frozen=True)
class Speaker:
    name: str
    utterances: tuple[Utterance, ...]
    # With the files beside them that were not asked for: the palate and medians rest on all.
    all_utterances: tuple[Utterance, ...]

    @property
    def recipe(self) -> Recipe:
        return self.utterances[0].recipe

    @property
    def side_files(self) -> list[Path]:
        return self.recipe.side_files(self.utterances[0].path)

    @property
    def files(self) -> list[Path]:
        return [path for each in self.all_utterances for path in each.files] + self.side_files

    def anatomy(self) -> Anatomy:
        anatomy = self.recipe.anatomy(self.utterances[0].path)
        if anatomy.palate is not None and np.isfinite(anatomy.palate).all(1).sum() < 2:
            raise InputError(self.side_files[0], "holds fewer than two points of a palate")
        return anatomy

    def tract_variables(
        self, failures: list[InputError], *, detect: bool = False
    ) -> dict[Utterance, Trajectories]:
        """Of the utterances that were asked for, the same as if all had been."""
        wanted = {each.path for each in self.utterances}
        used = [
            each for each in self.all_utterances if each.split != "unused" or each.path in wanted
        ]
        problems: list[InputError] = []
        recordings = dict(parallel.attempt_each(Utterance.read, used, problems))
        beside = {each.path for each in used} - wanted
        failures += [error for error in problems if error.source not in beside]
        if objection := plausibility.objection(list(recordings.values())):
            raise InputError(
                self.utterances[0].path.parent if len(recordings) > 1 else used[0].path, objection
            )
        if not detect:
            _warn_of_mistracks(recordings, wanted)
        is_speech = [each.split != "unused" for each in recordings]
        tracks = tract_variables(
            mistracks.screened(list(recordings.values()), detect=detect), self.anatomy(), is_speech
        )
        if tracks and not tracks[0].names:
            raise InputError(
                self.utterances[0].path.parent,
                "its sensors yield no tract variable; name them UL, LL, JAW, TT, TM and TB",
            )
        return {each: t for each, t in zip(recordings, tracks, strict=True) if each.path in wanted}


def _warn_of_mistracks(recordings: dict[Utterance, Recording], wanted: set[Path]) -> None:
    found = zip(recordings, mistracks.causes(list(recordings.values())), strict=True)
    if suspect := [
        each.path
        for each, codes in found
        if each.path in wanted and codes.max() > mistracks.MISSING
    ]:
        logger.warning(
            "mistracks without a flag are in %d of the recordings, such as %s; repair them first",
            len(suspect),
            suspect[0],
        )


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str
    speakers: tuple[Speaker, ...]


def recipe_for(path: Path) -> Recipe | None:
    return next((recipe for recipe in RECIPES if recipe.claims(path)), None)


def _is_listed(path: Path) -> bool:
    recipe = recipe_for(path)
    return recipe is not None and not recipe.is_ignored(path)


def _less_own_outputs(found: list[Path], root: Path) -> list[Path]:
    """Results that were written into a corpus would count its speakers twice."""
    outputs = {path.parent for path in found if path.name in (plain.UNITS, plain.REPAIRS)} - {root}
    rest = [path for path in found if outputs.isdisjoint(path.parents)] if outputs else found
    if not any(map(_is_listed, rest)):
        return found
    for folder in sorted(outputs):
        logger.warning("%s holds artinv's own results, and is left out; name it to use it", folder)
    return rest


def find_speakers(
    paths: Sequence[Path], failures: list[InputError], skip: Path | None = None
) -> list[Speaker]:
    """The speakers of any mix of files and folders, leaving out the folder `skip`."""
    wanted: dict[Path, Path] = {}  # to the path under --out
    listed: dict[Path, None] = {}
    listed_folders = set()
    for given in paths:
        if given.is_dir():
            found = _less_own_outputs(list(files.walk(given, skip)), given)
            inside = {path: path.relative_to(given) for path in found if _is_listed(path)}
            if not inside:
                failures.append(InputError(given, f"holds no recordings ({READABLE})"))
            wanted = inside | wanted
            listed |= dict.fromkeys(found)
        elif not given.exists():
            failures.append(InputError(given, "no such file or folder"))
        elif not recipe_for(given):
            failures.append(InputError(given, f"is not a recording ({READABLE})"))
        else:
            wanted.setdefault(given, Path(given.name))
            listed[given] = None
            if given.parent not in listed_folders:
                listed_folders.add(given.parent)
                listed |= {p: None for p in given.parent.glob("[!.]*") if p.is_file()}

    groups: dict[tuple[Recipe, Path], list[Path]] = defaultdict(list)
    for path in sorted(listed, key=lambda path: (path.name.casefold(), path)):
        if (recipe := recipe_for(path)) and (path in wanted or not recipe.is_ignored(path)):
            groups[recipe, recipe.speaker(path)].append(path)
    groups = {key: group for key, group in groups.items() if not wanted.keys().isdisjoint(group)}
    identities = list(dict.fromkeys(identity for _, identity in groups))
    names = dict(zip(identities, distinct_names(identities), strict=True))
    companions = Companions()

    speakers = []
    for (recipe, identity), group in groups.items():
        with collecting(failures):
            everything = tuple(
                Utterance(
                    recipe,
                    path,
                    wanted.get(path, Path(path.name)),
                    split,
                    recipe.audio(path, companions.find(path, audio.SUFFIXES, recipe)),
                    companions.find(path, labels.SUFFIXES, recipe),
                )
                for path, split in zip(group, recipe.splits(group), strict=True)
            )
            asked_for = tuple(each for each in everything if each.path in wanted)
            speakers.append(Speaker(names[identity], asked_for, everything))
    return sorted(speakers, key=lambda speaker: speaker.name)


def open_corpora(paths: files.Paths, failures: list[InputError]) -> list[Corpus]:
    """One corpus a folder, named after it."""
    folders = files.existing_paths(paths)
    names = distinct_names([folder.resolve() for folder in folders])
    return [Corpus(n, _speakers_of(f, failures)) for n, f in zip(names, folders, strict=True)]


def _speakers_of(folder: Path, failures: list[InputError]) -> tuple[Speaker, ...]:
    if not folder.is_dir():
        raise UsageError(f"--data takes a corpus's folder, and {folder} is no folder")
    problems: list[InputError] = []
    speakers = find_speakers([folder], problems)
    if not speakers:
        raise UsageError("; ".join(map(str, problems)))
    failures += problems
    counts = Counter(each.recipe.kind for speaker in speakers for each in speaker.utterances)
    kind, count = counts.most_common(1)[0]
    if count < 0.8 * counts.total():
        kinds = ", ".join(f"{n} {kind} files" for kind, n in counts.items())
        raise UsageError(f"{folder} mixes corpora ({kinds}); give each one's own folder")
    if count < counts.total():
        logger.warning(
            "%s is taken as %s; %d other files are ignored", folder, kind, counts.total() - count
        )
    return tuple(speaker for speaker in speakers if speaker.recipe.kind == kind)


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path's last part, with as many parents as tell it from the others."""

    def name(path: Path) -> str:
        for depth in range(1, len(path.parts)):
            if sum(other.parts[-depth:] == path.parts[-depth:] for other in paths) == 1:
                return "/".join(path.parts[-depth:])
        return path.as_posix()

    return [name(path) for path in paths]


def with_validation(splits: Sequence[str]) -> list[str]:
    """The splits; if none is for validation, every tenth training recording becomes so."""
    training = [index for index, split in enumerate(splits) if split == "train"]
    borrowed = set() if "validation" in splits else set(training[1::10])
    return ["validation" if index in borrowed else split for index, split in enumerate(splits)]


class Companions:
    """Finds the audio or the labels of a file by its stem, listing each folder once."""

    def __init__(self) -> None:
        self._listing = functools.cache(
            lambda folder: {p.name.casefold(): p for p in folder.glob("*")}
        )
        self._folders: dict[tuple[Recipe, Path], list[Path]] = {}

    def find(
        self, path: Path, suffixes: Sequence[str], recipe: Recipe | None = None
    ) -> Path | None:
        """In any letter case; of several, the one whose suffix is listed first."""
        folders = [path.parent]
        if recipe:
            if (recipe, path.parent) not in self._folders:
                self._folders[recipe, path.parent] = recipe.companion_folders(path)
            folders += self._folders[recipe, path.parent]
        names = [path.stem.casefold() + suffix for suffix in suffixes]
        listings = map(self._listing, folders)
        return next((own[name] for own in listings for name in names if name in own), None)
