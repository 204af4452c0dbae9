"""The pages, in a real browser."""

import re
import shutil

import layouts
import numpy as np
import pytest
import soundfile

import artinv_jax

NAME = "<b>=&'\"x"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("these tests need chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def opened(browser):
    page, problems = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on(
        "console",
        lambda message: problems.append(message.text) if message.type == "error" else None,
    )
    page.on("pageerror", problems.append)
    page.on(
        "request",
        lambda r: None if r.url.startswith(("file:", "data:", "blob:")) else problems.append(r.url),
    )

    def open_file(path):
        page.goto(path.as_uri())
        if path.name != "index.html":
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_file
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def lab(tmp_path_factory, hybrid_workdir):
    """A recording with a real gap and a false alarm's worth of zeros, and its repair."""
    root = tmp_path_factory.mktemp("lab")
    times, sensors, sound = layouts.utterance(1, 6)
    sensors = layouts.cut(sensors, times, {"TT": (1.0, 1.2)})
    sensors["LL"][50:60] = 0
    layouts.write_csv(root / f"sim1/{NAME}.csv", times, sensors)
    soundfile.write(root / f"sim1/{NAME}.wav", sound, 8000)
    (root / f"sim1/{NAME}.lab").write_text("0 0.3 sil\n0.3 1.9 </script><i>")
    assert not artinv_jax.repair(root / "sim1", root / "repaired", hybrid_workdir).failures
    return root


def seconds(page):
    return float(page.text_content("#time").split()[0])


def picture(page, name):
    return page.locator(name).evaluate("canvas => canvas.toDataURL()")


def x_of(page, share):
    box = page.locator("#plots").bounding_box()
    return box["x"] + 46 + share * (box["width"] - 46), box["y"] + 60


def drag(page, first, last):
    page.mouse.move(*x_of(page, first))
    page.mouse.down()
    page.mouse.move(*x_of(page, last), steps=3)
    page.mouse.up()


def test_play_seek_step_and_zoom(opened, lab, whisper_workdir, tmp_path):
    result = artinv_jax.view(lab / f"sim1/{NAME}.wav", tmp_path, whisper_workdir)
    page = opened(tmp_path / "index.html")
    page.click("a")
    page.wait_for_selector("body[data-ready]")
    assert not result.failures and page.text_content("h1") == f"{NAME}.wav"
    assert not page.locator("b, i").count() and page.is_hidden("#review")
    duration, at_rest = len(layouts.utterance(1, 6)[2]) / 8000, picture(page, "#mouth")

    page.mouse.click(*x_of(page, 0.5))
    assert seconds(page) == pytest.approx(duration / 2, abs=0.01)
    assert picture(page, "#mouth") != at_rest
    before = seconds(page)
    page.keyboard.press("ArrowRight")
    assert seconds(page) == pytest.approx(before + 0.01, abs=0.0011)

    drag(page, 0.25, 0.4)
    page.mouse.click(*x_of(page, 0.5))
    assert seconds(page) == pytest.approx(0.325 * duration, abs=0.01)
    page.select_option("#speed", "0.5")
    page.click("#play")
    heard = [seconds(page)]
    while len(heard) < 600 and not (np.diff(heard) < -0.05).any():
        page.wait_for_timeout(30)
        heard.append(seconds(page))
    assert (np.diff(heard) < -0.05).any() and (np.diff(heard) > 0).any()  # it plays, and loops
    assert 0.24 * duration < min(heard) and max(heard) < 0.41 * duration

    height = page.locator("#plots").bounding_box()["height"]
    page.get_by_label("LP", exact=True).check()
    assert page.locator("#plots").bounding_box()["height"] > height
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_review_is_saved_as_spans_that_repair_obeys(
    opened, lab, hybrid_workdir, mlp_workdir, tmp_path
):
    result = artinv_jax.view(lab / "repaired", tmp_path / "pages", mlp_workdir)
    page = opened(result.written[0])
    assert not result.failures
    assert page.locator("#legend li").all_text_contents() == [
        "measured",
        "estimated",
        "before repair",
        "repaired",
        "90% interval",
    ]
    drag(page, 0.7, 0.75)
    page.select_option("#sensor", "TB")
    page.click("#mark")
    start, end = map(float, re.findall(r"\d\.\d+", page.text_content("#repair")))
    for sensor, verdict in (("LL", "#reject"), ("TT", "#accept")):
        page.click("#next")
        assert (
            sensor in page.text_content("#repair") and page.get_by_label(f"{sensor}_y").is_checked()
        )
        page.click(verdict)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "spans/a.csv")

    again = artinv_jax.repair(
        lab / "sim1", tmp_path / "again", hybrid_workdir, spans=tmp_path / "spans"
    )
    rows = layouts.read_rows(tmp_path / "again/repairs.csv")
    assert not again.failures
    assert [(row["sensor"], row["cause"], row["status"]) for row in rows] == [
        ("TT", "missing", "filled"),
        ("TB", "marked", "filled"),
    ]
    assert [float(rows[1][key]) for key in ("start_s", "end_s")] == pytest.approx(
        [start, end], abs=0.011
    )


def test_folders_of_invert_and_measure(opened, lab, mlp_workdir, tmp_path):
    artinv_jax.invert(lab / "sim1", tmp_path / "z", mlp_workdir, uncertainty=True, source=True)
    artinv_jax.measure(tmp_path / "z", tmp_path / "measures")
    pictures = []
    for given, more in (("z", []), ("measures", ["gesture"])):
        result = artinv_jax.view(tmp_path / given, tmp_path / f"{given}_pages")
        page = opened(result.written[0])
        assert not result.failures and "sketch" in page.text_content("#whose")
        assert page.locator("#legend li").all_text_contents() == [
            "estimated",
            "90% interval",
            *more,
        ]
        pictures.append(picture(page, "#plots"))
    assert pictures[0] != pictures[1]  # by the gestures


def test_pages_of_measures_keep_their_speakers_folders(tmp_path):
    for speaker in ("sim1", "sim2"):
        (tmp_path / "lab" / speaker).mkdir(parents=True)
        shutil.copy(layouts.SAMPLE / f"{speaker}/{speaker}_006.csv", tmp_path / "lab" / speaker)
    artinv_jax.measure(tmp_path / "lab", tmp_path / "measures")
    written = artinv_jax.view(tmp_path / "measures", tmp_path / "pages").written
    names = [path.relative_to(tmp_path / "pages").as_posix() for path in written]
    assert names == ["sim1/sim1_006.html", "sim2/sim2_006.html", "index.html"]


def test_the_band_of_a_fill_is_its_90_percent_interval(opened, lab, tmp_path):
    page = opened(artinv_jax.view(lab / "repaired", tmp_path).written[0])
    with np.load(lab / f"repaired/{NAME}.sd.npz") as stored:
        sd = stored["sd_mm"][110, list(stored["sensors"]).index("TT"), 1]
    heights = page.evaluate(
        """async () => {
          const { drawPlots } = await import("plots");
          const canvas = document.getElementById("plots"), pen = canvas.getContext("2d");
          const fill = pen.fillRect, heights = [];
          pen.fillRect = (...box) => {
            if (pen.fillStyle.startsWith("rgba(127, 157, 185")) heights.push(box[3] || 0);
            fill.apply(pen, box);
          };
          drawPlots(canvas, { start: 0.6, end: 1.6, shown: ["TT_y"], verdicts: [] });
          return heights;
        }"""
    )
    track = artinv_jax.read_recording(lab / f"repaired/{NAME}.csv").midsagittal("TT")[:, 1]
    a_millimetre = 66 / (1.25 * np.ptp(track))  # pixels
    assert heights[len(heights) // 2] == pytest.approx(2 * 1.645 * sd * a_millimetre, rel=0.05)
    assert np.count_nonzero(heights) / len(heights) == pytest.approx(0.2, abs=0.015)


def test_sensors_that_cannot_be_read_are_named_once(tmp_path, caplog):
    np.ones((400, 12, 7), "<f4").tofile(tmp_path / "0001.pos")
    (failure,) = artinv_jax.view(tmp_path / "0001.pos", tmp_path / "out").failures
    assert "corpus.toml" in failure.cause and "shown" not in caplog.text


def test_a_recording_past_the_limit_is_refused(tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(31 * 60 * 2000), 2000)
    (failure,) = artinv_jax.view(tmp_path / "long.flac", tmp_path / "out").failures
    assert "30 at most" in failure.cause
