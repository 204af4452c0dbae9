"""Phones' recordings, other programs' exports, and more corpora."""

import shutil

import av
import h5py
import layouts
import numpy as np
import pytest
import scipy.io
import scipy.signal
import soundfile

import artinv_jax
from artinv_jax import InputError, Recording, read_recording
from artinv_jax.corpora import catalogue
from artinv_jax.formats import audio

TIMES, SENSORS, SPEECH = layouts.utterance(1, 6)
NAMES = ("UL", "LL", "JAW", "TT", "TM", "TB")
POSITIONS = np.stack([SENSORS[name] for name in NAMES], 1)
IN_SPACE = np.insert(POSITIONS, 1, 0, axis=2)  # forwards, left, up
TOML = 'anterior = "x"\nup = "z"\nhead_corrected = true\n[sensors]\n' + "".join(
    f"{name} = {n}\n" for n, name in enumerate(NAMES, 1)
)


def assert_read(path, tolerance=1e-3):
    recording = read_recording(path)
    np.testing.assert_allclose(
        recording.select(NAMES).positions[..., :2], POSITIONS, atol=tolerance
    )
    return recording


def assert_filled_in_place(path):
    """Frames 100 to 110 of TT are missing in it."""
    before = read_recording(path)
    assert np.flatnonzero(before.missing.any(1)).tolist() == list(range(100, 110))
    truth = np.pad(POSITIONS, ((0, 0), (0, 0), (0, before.positions.shape[2] - 2)))
    changes = Recording(NAMES, before.times, np.where(before.missing[..., None], truth, np.nan))
    path.write_bytes(catalogue.recipe_for(path).rewrite(path, changes))
    assert_read(path)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".webm", "libopus"), *((end, "aac") for end in (".m4a", ".MP4", ".mov", ".3gp", ".aac"))],
)
def test_compressed_audio_starts_where_its_sound_does(tmp_path, suffix, codec):
    sound, path = scipy.signal.resample_poly(SPEECH, 6, 1).astype("f4"), tmp_path / f"a{suffix}"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([sound, sound]), "fltp", "stereo")
        frame.rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    found = audio.read(path, 8000)[0]
    lag = scipy.signal.correlate(found, SPEECH).argmax() - len(SPEECH) + 1
    # Bare AAC does not state its encoder's lead-in, so every program plays that too.
    assert lag == (round(1024 / 6) if suffix == ".aac" else 0)
    assert np.corrcoef(found[lag:][: len(SPEECH)], SPEECH)[0, 1] > 0.95
    if suffix != ".aac":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(InputError, match="cut short"):
            audio.read(path)


def test_carstens_text_needs_its_rate(tmp_path):
    fields = ("X", "Y", "Z", "phi", "theta", "RMS", "Extra")
    header = "\t".join(f"Ch{n}_{field}" for n in range(1, 8) for field in fields)
    values = np.pad(IN_SPACE, ((0, 0), (0, 1), (0, 4)))
    values[100:110, 3, :3] = np.nan
    np.savetxt(
        path := tmp_path / "0001.txt",
        values.reshape(len(values), -1),
        "%.2f",
        "\t",
        header=header,
        comments="",
    )
    (tmp_path / "notes.txt").write_text("not a recording")
    (failure,) = artinv_jax.convert(tmp_path, tmp_path / "out").failures
    assert "rate = 250" in failure.cause
    (tmp_path / "corpus.toml").write_text(f"rate = 100\n{TOML}")
    assert read_recording(path).rate == 100
    assert_filled_in_place(path)


@pytest.mark.parametrize(("machine", "kind"), [("IBM-PC", "<f8"), ("SPARC", ">f8")])
def test_ssff_in(tmp_path, machine, kind):
    columns = "".join(f"Column {name.lower()} DOUBLE 3\n" for name in NAMES)
    header = f"SSFF -- (c) SHLRC\nMachine {machine}\nRecord_Freq 100.0\nStart_Time 0.005\n"
    header += f"{columns}{'-' * 17}\n"
    values = IN_SPACE.copy()
    values[100:110, 3] = np.nan
    (path := tmp_path / "anna_ses/a_bndl/a.ema").parent.mkdir(parents=True)
    path.write_bytes(header.encode() + values.astype(kind).tobytes())
    (tmp_path / "corpus.toml").write_text(TOML.split("[")[0])
    assert read_recording(path).times[0] == 0.005
    assert [speaker.name for speaker in catalogue.find_speakers([tmp_path], [])] == ["anna_ses"]
    assert_filled_in_place(path)


def test_ssff_out(tmp_path):
    (path,) = artinv_jax.convert(
        layouts.SAMPLE / "sim1/sim1_006.csv", tmp_path, format="ssff"
    ).written
    header, _, body = path.read_bytes().partition(b"\n-----------------\n")
    lines = header.decode().splitlines()
    assert (
        lines[:2] == ["SSFF -- (c) SHLRC", "Machine IBM-PC"] and lines[4] == "Column UL_x FLOAT 1"
    )
    assert [float(line.split()[1]) for line in lines[2:4]] == [100, 0]
    np.testing.assert_allclose(
        np.frombuffer(body, "<f4").reshape(len(TIMES), -1)[:, :2], SENSORS["UL"], atol=1e-4
    )
    assert_read(path)


def test_mview_with_two_columns_and_under_a_name_that_matlab_takes(tmp_path):
    values = POSITIONS.copy()
    values[100:110, 3] = np.nan
    entries = [
        ("AUDIO", 8000, SPEECH[:, None]),
        *((n, 100, values[:, k]) for k, n in enumerate(NAMES)),
    ]
    struct = np.array([entries], [(field, object) for field in ("NAME", "SRATE", "SIGNAL")])
    scipy.io.savemat(path := tmp_path / "0001.mat", {"take": struct})
    assert_filled_in_place(path)
    (written,) = artinv_jax.convert(path, tmp_path / "out", format="mat").written
    assert written.stem == "x0001" == scipy.io.whosmat(written)[0][0]


def test_matlab_7_3(tmp_path):
    """Laid out as MATLAB does it: transposed, with a struct array's fields as references."""
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:

        def stored(value):
            is_text = isinstance(value, str)
            array = np.array([[*map(ord, value)]], "u2") if is_text else np.atleast_2d(value)
            node = file.create_dataset(f"#refs#/{len(file.get('#refs#', ()))}", data=array.T)
            node.attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
            return node.ref

        signals = [SPEECH[:, None], *IN_SPACE.swapaxes(0, 1)]
        for field, values in {
            "NAME": ["AUDIO", *NAMES],
            "SRATE": [8000.0] + [100.0] * 6,
            "SIGNAL": signals,
        }.items():
            file.create_dataset(
                f"a/{field}", data=[[stored(v)] for v in values], dtype=h5py.ref_dtype
            )
        file["a"].attrs["MATLAB_class"] = np.bytes_("struct")
    assert_read(path)
    np.testing.assert_allclose(audio.read(path)[0], SPEECH, atol=1e-6)


def test_torgo(tmp_path):
    session = tmp_path / "F/F01/Session1"
    stored = np.zeros((len(TIMES), 12, 7), "<f4")
    stored[:, [5, 6, 7, 2, 1, 0], :3] = IN_SPACE[..., [1, 0, 2]] * (1, -1, 1)
    for folder in ("pos", "rawpos", "wav_headMic", "phn_headMic"):
        (session / folder).mkdir(parents=True)
    for folder in ("pos", "rawpos"):
        stored.tofile(session / folder / "0001.pos")
    soundfile.write(session / "wav_headMic/0001.wav", SPEECH, 16000)
    (session / "phn_headMic/0001.PHN").write_text("0 1600 sil\n1600 8000 aa\n")
    (speaker,) = catalogue.find_speakers([tmp_path], [])
    (utterance,) = speaker.utterances
    assert speaker.name == "F01_Session1" and utterance.phones()[1] == (0.1, 0.5, "aa")
    assert assert_read(utterance.path).rate == 200


def test_mngu0s_own_file_sets(tmp_path):
    for folder in ("mngu0_s1_ema_basic_1.1.0", "mngu0_s1_ema_filesets_1.0.0"):
        (tmp_path / folder).mkdir()
    for number, split in enumerate(("test", "train", "validation", "other"), 1):
        (tmp_path / f"mngu0_s1_ema_basic_1.1.0/mngu0_s1_000{number}.ema").write_text("EST_File")
        (tmp_path / f"mngu0_s1_ema_filesets_1.0.0/{split}files.txt").write_text(
            f"mngu0_s1_000{number}\n"
        )
    (speaker,) = catalogue.find_speakers([tmp_path], [])
    assert [each.split for each in speaker.utterances] == ["test", "train", "validation", "unused"]


def test_head_movement_is_taken_out_against_a_rest_sweep(tmp_path):
    skull = np.broadcast_to([(-80, 70, 30), (-80, -70, 30), (20, 0, 60)], (len(TIMES), 3, 3))
    still = np.concatenate([IN_SPACE, skull], 1)
    turns = scipy.spatial.transform.Rotation.from_rotvec(
        np.outer(np.sin(3 * TIMES), (0.05, 0.1, 0.03))
    )
    moving = still @ turns.as_matrix() + 4 * TIMES[:, None, None]
    for name, values in {"rest": still[:1].repeat(200, 0), "take": moving}.items():
        np.pad(values, ((0, 0), (0, 3), (0, 4))).astype("<f4").tofile(tmp_path / f"{name}.pos")
    toml = TOML.replace("head_corrected = true", 'references = [7, 8, 9]\nrest = "rest.pos"')
    (tmp_path / "corpus.toml").write_text(toml)
    assert_read(tmp_path / "take.pos")
    assert [
        path.name
        for path in artinv_jax.convert(tmp_path, tmp_path / "out").written
        if "csv" in path.name
    ] == ["splits.csv", "take.csv"]


def test_folders_with_the_same_names_are_kept_apart(tmp_path, mlp_workdir):
    folders = [tmp_path / name / "wav" for name in ("anna", "ben")]
    for number, folder in enumerate(folders, 1):
        folder.mkdir(parents=True)
        shutil.copyfile(layouts.SAMPLE / f"sim1/sim1_00{number}.flac", folder / "1.flac")
    result = artinv_jax.invert(folders, tmp_path / "out", mlp_workdir)
    assert result.written == [tmp_path / f"out/{name}/wav/1.csv" for name in ("anna", "ben")]
