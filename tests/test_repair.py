import dataclasses
import shutil

import layouts
import numpy as np
import pytest
import soundfile

import artinv_jax
from artinv_jax import UsageError, read_recording
from artinv_jax.tasks.repair import dataset

HELD_OUT = read_recording(layouts.SAMPLE / "sim1/sim1_006.csv")


@pytest.fixture(scope="module")
def hybrid(hybrid_workdir):
    return artinv_jax.load_model(hybrid_workdir)


@pytest.fixture(scope="module")
def autoencoder(autoencoder_workdir):
    return artinv_jax.load_model(autoencoder_workdir)


def gapped(frames, *sensors, recording=HELD_OUT):
    positions = recording.positions.copy()
    positions[frames, [recording.sensors.index(name) for name in sensors]] = np.nan
    return dataclasses.replace(recording, positions=positions)


def error_of(result, truth=HELD_OUT):
    return np.sqrt(np.nanmean((result.changes.positions - truth.positions) ** 2))


@pytest.mark.parametrize("method", ["hybrid", "autoencoder"])
@pytest.mark.parametrize("frames", [slice(100, 125), slice(0, 30), slice(-30, None), slice(None)])
def test_gaps_anywhere_are_filled_and_only_they(request, method, frames):
    given = gapped(frames, "TM")
    result = artinv_jax.repair(given, model=request.getfixturevalue(method))
    np.testing.assert_array_equal(result.filled, np.isnan(given.positions))
    np.testing.assert_array_equal(
        result.recording.positions[~result.filled], given.positions[~result.filled]
    )
    assert error_of(result) < {"hybrid": 1.2, "autoencoder": 3}[method]
    assert np.isfinite(result.sd[result.filled]).all() == (method == "hybrid")


@pytest.mark.parametrize("method", ["hybrid", "autoencoder"])
@pytest.mark.parametrize("length", [3, 20])
def test_short_arrays(request, method, length):
    array = gapped(slice(101, 102), "TT").positions[100 : 100 + length]
    result = artinv_jax.repair(array, sample_rate=100, model=request.getfixturevalue(method))
    assert np.isfinite(result.recording.positions).all()


@pytest.mark.parametrize("method", ["hybrid", "autoencoder"])
def test_windows_and_chunks_leave_no_seams(request, method):
    times = np.arange(4000) / 160
    places, swing = HELD_OUT.positions.mean(0), HELD_OUT.positions[60] - HELD_OUT.positions[120]
    slow = artinv_jax.Recording(
        HELD_OUT.sensors, times, places + 0.3 * swing * np.sin(3 * times)[:, None, None]
    )
    result = artinv_jax.repair(
        gapped(slice(None), "TM", recording=slow), model=request.getfixturevalue(method)
    )
    assert np.abs(np.diff(result.recording.midsagittal("TM")[40:-40], axis=0)).max() < 0.15


def test_a_fill_joins_without_a_jump_in_position_or_speed(hybrid):
    ratios = []
    for start in range(30, 170, 10):
        repaired = artinv_jax.repair(gapped(slice(start, start + 30), "TT"), model=hybrid).recording
        edges = [start - 2, start - 1, start + 28, start + 29]
        ratios.append(
            [
                np.abs(np.diff(r.midsagittal("TT"), 2, axis=0)[edges]).mean()
                for r in (repaired, HELD_OUT)
            ]
        )
    ours, natural = np.mean(ratios, 0)
    assert ours < 1.3 * natural


def test_uncertainty_decides_what_the_default_fills(hybrid):
    for frames, sensors in [(slice(100, 110), ("UL", "LL")), (slice(100, 104), HELD_OUT.sensors)]:
        result = artinv_jax.repair(gapped(frames, *sensors), model=hybrid)
        assert {gap.status for gap in result.gaps} == {"filled"} and error_of(result) < 0.7
    lost = artinv_jax.repair(gapped(slice(20, 200), *HELD_OUT.sensors), model=hybrid)
    assert not lost.filled[110].any() and "guess" in lost.gaps[0].reason


@pytest.mark.parametrize(
    ("sensors", "reason"),
    [
        (("UL", "LL"), "both lips"),
        (("TT", "TM", "TB"), "three tongue"),
        (("UL", "JAW", "TT", "ROOT"), "more than 3"),
    ],
)
def test_the_papers_method_leaves_what_the_paper_does_not_trust(autoencoder, sensors, reason):
    result = artinv_jax.repair(
        gapped(slice(130, 140), "MOLAR", recording=gapped(slice(100, 120), *sensors)),
        model=autoencoder,
    )
    assert [gap.sensor for gap in result.gaps if gap.status == "filled"] == ["MOLAR"]
    assert [reason in gap.reason for gap in result.gaps if gap.status == "left"] == [True] * len(
        sensors
    )
    assert np.isnan(result.recording.midsagittal(sensors[0])[100:120]).all()


def test_another_person_of_the_same_name_is_not_repaired(hybrid):
    moved = dataclasses.replace(HELD_OUT, positions=HELD_OUT.positions + 30)
    (gap,) = artinv_jax.repair(gapped(slice(100, 110), "TT", recording=moved), model=hybrid).gaps
    assert gap.status == "left" and "speaker of this name" in gap.reason


def test_a_folder_with_its_list_report_and_failures(hybrid_workdir, tmp_path):
    folder = layouts.copy_speaker(tmp_path / "in")
    times, sensors, _ = layouts.utterance(1, 6)
    sensors = layouts.cut(sensors, times, {"TT": (1.0, 1.2)})
    sensors["LL"][50:60] = 0
    for path in (folder / "=<b>.csv", tmp_path / "in/stranger/a.csv"):
        layouts.write_csv(path, times, sensors)
    (folder / "broken.csv").write_text("time_s,UL_x\n")
    result = artinv_jax.repair(tmp_path / "in", tmp_path / "out", hybrid_workdir, plot=True)

    assert [error.source.name for error in result.failures] == ["broken.csv"]
    rows = [list(row.values()) for row in layouts.read_rows(tmp_path / "out/repairs.csv")]
    assert [row[:6] for row in rows[:2]] == [
        ["sim1/=<b>.csv", "LL", "0.5", "0.6", "zeros", "filled"],
        ["sim1/=<b>.csv", "TT", "1.0", "1.2", "missing", "filled"],
    ]
    assert [row[5:7] for row in rows[2:]] == [["left", "the model does not know this speaker"]] * 2
    for name in ("stranger/a.csv", "sim1/sim1_001.csv", "sim1/palate.csv", "sim1/splits.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "in" / name).read_bytes()
    assert [row[:2] for row in result.table("recordings").rows] == [
        ("clean", 24),
        ("recovered", 1),
        ("still mistracked", 1),
    ]
    with np.load(tmp_path / "out/sim1/=<b>.sd.npz") as stored:
        assert np.nanmean(stored["sd_mm"][:, 3]) == pytest.approx(float(rows[1][7]), abs=1e-4)
    page = (tmp_path / "out/report.html").read_text()
    assert (
        "=&lt;b&gt;.csv" in page and "<b>" not in page and (tmp_path / "out/sim1/=<b>.png").exists()
    )

    artinv_jax.repair(folder / "=<b>.csv", tmp_path / "flagged", hybrid_workdir, detect=False)
    assert not read_recording(tmp_path / "flagged/=<b>.csv").midsagittal("LL")[50:60].any()
    with pytest.raises(UsageError, match="replace an input"):
        artinv_jax.repair(folder, folder, hybrid_workdir)


def test_native_formats_come_back_at_their_own_rate(hybrid, tmp_path):
    times, sensors, _ = layouts.utterance(1, 6)
    whole = read_recording(layouts.write_ema(tmp_path / "whole.ema", times, sensors))
    path = layouts.write_ema(
        tmp_path / "in/a.ema", times, layouts.cut(sensors, times, {"TM": (1.0, 1.1)})
    )
    artinv_jax.repair(path, tmp_path / "out", hybrid, speaker="sim1", detect=False)
    before, after = (
        np.frombuffer(p.read_bytes()[::-1][: len(whole.times) * 88][::-1], "<f4")
        for p in (path, tmp_path / "out/a.ema")
    )
    assert after[~np.isnan(before)].tobytes() == before[~np.isnan(before)].tobytes()
    np.testing.assert_allclose(
        read_recording(tmp_path / "out/a.ema").positions, whole.positions, atol=1
    )


def test_one_command_trains_and_repairs_xrmb_and_skips_who_has_too_little(tmp_path):
    corpus = layouts.xrmb(tmp_path / "xrmb", {"JW11": 1}, range(1, 11))
    layouts.xrmb(corpus, {"JW12": 2}, [1, 2])
    for number in range(1, 11):  # no recording is clean
        times, sensors, _ = layouts.utterance(1, number)
        cut = layouts.cut(sensors, times, {layouts.SENSORS[number % 8]: (0.9, 1.0)})
        layouts.write_txy(corpus / f"JW11/tp{number:03d}.txy", times, cut)
    result = artinv_jax.repair(corpus, tmp_path / "out", overrides=layouts.SMALL_HYBRID)
    assert [row[0] for row in result.table("skipped").rows] == ["JW12"]
    assert result.table("recordings").rows[1][:2] == ("recovered", 10)
    before, after = (np.loadtxt(folder / "JW11/tp003.txy") for folder in (corpus, tmp_path / "out"))
    np.testing.assert_array_equal(after != before, before == 1_000_000)


def test_evaluation_against_the_baselines(
    hybrid_workdir, autoencoder_workdir, tmp_path, monkeypatch
):
    for name in ("_TRIALS", "_MIN_TRIALS"):
        monkeypatch.setattr(f"artinv_jax.reporting.repair_scores.{name}", 160)
    monkeypatch.setattr("artinv_jax.reporting.repair._ALL_SETS", 8)
    models = [
        shutil.copytree(w, tmp_path / n)
        for n, w in (("hybrid", hybrid_workdir), ("paper", autoencoder_workdir))
    ]
    result = artinv_jax.evaluate(models, layouts.SAMPLE / "sim1", tmp_path / "out")
    rmse = {row[1]: np.array(row[2:7]) for row in result.table("gaps").rows}
    assert list(rmse) == ["cubic spline", "linear smoother", "hybrid", "paper"]
    assert (rmse["hybrid"][:4] < rmse["cubic spline"][:4]).all() and (
        rmse["hybrid"] < 1.03 * rmse["linear smoother"]
    ).all()
    assert all(80 < share < 99 for share in result.table("coverage").rows[0][2:])
    for row in result.table("by_number_masked").rows[::2]:
        assert row[2] > row[-1]
    assert {row[0] for row in result.table("by_n").rows} == {"paper N=1", "paper N=3"}


@pytest.fixture
def two_gaps(tmp_path):
    times, sensors, _ = layouts.utterance(1, 6)
    sensors = layouts.cut(sensors, times, {"TT": (0.6, 1.1), "UL": (1.4, 1.45)})
    sensors["LL"][20:30] = 0
    return layouts.write_csv(tmp_path / "sim1/a.csv", times, sensors)


def verdicts(out):
    return {r["sensor"]: (r["status"], r["reason"]) for r in layouts.read_rows(out / "repairs.csv")}


@pytest.mark.parametrize("limit", ["max_gap", "max_sd"])
def test_limits_leave_what_a_study_would_not_accept(hybrid, two_gaps, tmp_path, limit):
    artinv_jax.repair(two_gaps, tmp_path / "all", hybrid)
    widest = max(float(row["sd_mm"]) for row in layouts.read_rows(tmp_path / "all/repairs.csv"))
    value = {"max_gap": 0.1, "max_sd": 0.99 * widest}[limit]
    artinv_jax.repair(two_gaps, tmp_path / "out", hybrid, **{limit: value})
    found = verdicts(tmp_path / "out")
    assert found["LL"] == found["UL"] == ("filled", "") and f"--{limit}" in found["TT"][1]
    assert np.isnan(read_recording(tmp_path / "out/a.csv").midsagittal("TT")[60:110]).all()


def test_an_edited_list_has_the_last_word(hybrid, two_gaps, tmp_path):
    artinv_jax.repair(two_gaps, tmp_path / "first", hybrid)
    spans = shutil.copyfile(tmp_path / "first/repairs.csv", tmp_path / "spans.csv")
    artinv_jax.repair(two_gaps, tmp_path / "same", hybrid, spans=spans)
    for name in ("a.csv", "repairs.csv"):
        assert (tmp_path / "same" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()

    rows = "a.csv;ll;0,2;0,3;Sound", "a.csv;UL;1,4;1,45;sound", "sim1/a.csv;TB;1,6;1,7;"
    spans.write_text("\n".join(["File;Sensor;start_s;end_s;status", *rows]))
    assert not artinv_jax.repair(two_gaps, tmp_path / "out", hybrid, spans=spans).failures
    before, after = (read_recording(path) for path in (two_gaps, tmp_path / "out/a.csv"))
    for sensor in ("LL", "UL"):
        np.testing.assert_array_equal(after.midsagittal(sensor), before.midsagittal(sensor))
    changed = (after.midsagittal("TB") != before.midsagittal("TB")).any(1)
    assert np.flatnonzero(changed).tolist() == list(range(160, 170))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.csv,TT,1,soon,bad", "must be numbers"),
        ("a.csv,TT,1,0.5,bad", "after start_s"),
        ("a.csv,TT,0,1,fine", "none of"),
        ("b.csv,TT,0,1,bad", "none of the inputs"),
        ("a.csv,NOSE,0,1,bad", "no sensor NOSE"),
        ("a.csv,TT,600,700,bad", "lasts only"),
    ],
)
def test_a_bad_span_is_named_by_its_line(hybrid, two_gaps, tmp_path, row, cause):
    (spans := tmp_path / "spans.csv").write_text(f"file,sensor,start_s,end_s,status\n\n{row}")
    with pytest.raises(artinv_jax.InputError, match=f"spans.csv: line 3: .*{cause}"):
        raise artinv_jax.repair(two_gaps, tmp_path / "out", hybrid, spans=spans).failures[0]


def test_the_sound_helps_unless_it_is_anothers_or_out_of_step(whisper, tmp_path):
    sound = {"sound.encoder": whisper["encoder.name"], "sound.layers": [0, 1], "train.max_steps": 2}
    artinv_jax.train_repair(
        layouts.SAMPLE / "sim1", tmp_path / "run", overrides=layouts.SMALL_HYBRID | sound
    )

    def repaired(number, change, **options):
        times, sensors, samples = layouts.utterance(1, number)
        cut = layouts.cut(sensors, times, dict.fromkeys(("TT", "TM", "TB", "ROOT"), (0.8, 1.2)))
        path = layouts.write_csv(tmp_path / "sim1/a.csv", times, cut)
        soundfile.write(path.with_suffix(".wav"), change(samples), 8000)
        artinv_jax.repair(path, tmp_path / "out", tmp_path / "run", **options)
        rows = layouts.read_rows(tmp_path / "out/repairs.csv")
        return read_recording(tmp_path / "out/a.csv").midsagittal("TT") - sensors["TT"], rows[0][
            "audio"
        ]

    deaf, hearing = ([repaired(n, np.array, audio=on) for n in (6, 16)] for on in (False, True))
    assert [used for _, used in deaf + hearing] == ["", "", "used", "used"]
    assert np.std(np.concatenate([e for e, _ in hearing])) < 0.9 * np.std(
        np.concatenate([e for e, _ in deaf])
    )
    for change in (lambda own: np.roll(own, 900), lambda _: layouts.utterance(1, 3)[2]):
        error, used = repaired(6, change)
        assert not used and np.array_equal(error, deaf[0][0], equal_nan=True)


def test_a_fill_is_less_sure_where_the_measured_sensors_have_drifted(hybrid):
    recording = gapped(slice(100, 130), "TT")
    usual = artinv_jax.repair(recording, model=hybrid, detect=False)
    recording.positions[:, recording.sensors.index("UL")] += (3, -3)
    drifted = artinv_jax.repair(recording, model=hybrid, detect=False)
    assert drifted.gaps[0].sd_mm > 1.5 * usual.gaps[0].sd_mm


def test_a_file_at_a_lower_rate_gets_its_edges_from_a_smoother_too(hybrid):
    model, errors = hybrid, []
    bent = dataclasses.replace(model, speakers=(dataclasses.replace(model.speakers[0], fitted={}),))
    for number in (6, 16):
        truth = dataset.at_rate(read_recording(layouts.SAMPLE / f"sim1/sim1_{number:03d}.csv"), 70)
        gapped = dataclasses.replace(truth, positions=truth.positions.copy())
        for start in range(10, len(truth.times) - 10, 9):
            gapped.positions[start : start + 4, start % 8] = np.nan
        fills = (artinv_jax.repair(gapped, model=own, detect=False) for own in (model, bent))
        errors.append([np.sum((own.recording.positions - truth.positions) ** 2) for own in fills])
    smoothed, joined = np.sum(errors, 0)
    assert smoothed < 0.9 * joined
