import json
import math

import numpy as np
import pytest

from sim2real_ros.cli import main
from sim2real_ros.lab.noise.allan import allan, overlapping_variance
from sim2real_ros.lab.noise.quantization import quantization_step
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Series

RATE = 100
TIME = np.arange(200_000) / RATE


def white(density, seed=0, count=None):
    return np.random.default_rng(seed).normal(0, density * math.sqrt(RATE), count or len(TIME))


def noise(tmp_path, capsys, *flags, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(tmp_path / "log.csv", rows, "%.9g", ",", header=",".join(columns), comments="")
    assert main(["noise", str(tmp_path / "log.csv"), "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_deviation_matches_the_nbs_monograph_140_test_set():
    values = np.array([892.0, 809, 823, 798, 671, 644, 883, 903, 677])
    variance, _ = overlapping_variance([values], np.array([1, 2]))
    assert np.sqrt(variance) == pytest.approx([91.22945, 85.95287])


def test_white_noise_and_a_random_walk_are_told_apart():
    found = allan(Series(TIME, 9.81 + white(2e-3) + np.cumsum(white(1e-3, 1)) / RATE))
    assert found.white_noise_density == pytest.approx(2e-3, rel=0.01)
    assert found.random_walk == pytest.approx(1e-3, rel=0.15)
    assert found.bias_instability_resolved


def test_flicker_noise_gives_the_bias_instability():
    frequency = np.fft.rfftfreq(len(TIME), 1 / RATE)
    shape = np.append(0, 1 / np.sqrt(math.tau * frequency[1:]))  # the two-sided density is B²/2πf
    flicker = np.fft.irfft(np.fft.rfft(white(5e-3, 2)) * shape)
    assert allan(Series(TIME, flicker + white(1e-3))).bias_instability == pytest.approx(5e-3, rel=0.1)


def test_a_bias_that_wanders_and_returns_does_not_leak_into_the_white_noise():
    wander = np.convolve(white(3e-5, 1), 0.998 ** np.arange(4000))[: len(TIME)]  # 5 s, at 100 Hz
    found = allan(Series(TIME, white(2e-3) + wander))
    assert found.white_noise_density == pytest.approx(2e-3, rel=0.01)
    assert found.markov_deviation == pytest.approx(3e-4 / math.sqrt(1 - 0.998**2), rel=0.15)
    assert (found.markov_time, found.random_walk, found.fits) == (pytest.approx(5, rel=0.45), None, True)


def test_vibration_is_not_passed_off_as_noise():
    assert allan(Series(TIME, white(1e-3))).fits
    assert not allan(Series(TIME, white(1e-3) + 0.02 * np.sin(math.tau * TIME))).fits


def test_white_noise_alone_claims_nothing_else():
    for seed in range(10):
        found = allan(Series(TIME[:20_000], white(1e-3, seed, 20_000)))
        assert (found.random_walk, found.drift, found.bias_instability_resolved) == (None, None, False)


@pytest.mark.parametrize("flaw", ["filtered", "held", "lost", "repeated", "jitter", "gap", "coarse stamps"])
def test_the_density_survives_what_real_logs_do(flaw):
    time = TIME
    values = white(1e-3)
    random = np.random.default_rng(5)
    if flaw == "filtered":
        values = np.convolve(values, 0.2 * 0.8 ** np.arange(60))[: len(time)]
    elif flaw == "held":
        time = np.arange(2 * len(time)) / (2 * RATE)
        values = values.repeat(2)
    elif flaw in ("lost", "repeated"):
        copies = np.where(random.random(len(time)) < 0.15, 0 if flaw == "lost" else 2, 1)
        time = time.repeat(copies)
        values = values.repeat(copies)
    elif flaw == "jitter":
        time = time + random.uniform(0, 0.009, len(time))
    elif flaw == "gap":
        time, values = time + 500 * (time > 900), values + 1.0 * (time > 900)
    else:
        time = np.floor(time * 40) / 40
    assert allan(Series(time, values)).white_noise_density == pytest.approx(1e-3, rel=0.04)


def test_a_lattice_is_found_through_rounding_and_none_in_smooth_values():
    step = math.tau / 16384
    motion = np.sin(TIME[:3000] ** 1.3)
    assert quantization_step((np.rint(motion / step) * step + 0.1).round(5)) == pytest.approx(step, rel=1e-3)
    assert quantization_step(motion) is None
    assert quantization_step(white(1, count=30)) is None
    assert quantization_step(np.full(100, 2.5)) is None


def test_the_so101s_encoder_has_4096_counts(data):
    position = read_recording(data / "logs/so101_sage/pick_place").series("Elbow", "position")
    assert quantization_step(position.values) == pytest.approx(math.tau / 4096, rel=1e-6)


def test_the_command_measures_noise_only_while_the_commands_rest(tmp_path, capsys):
    time = TIME[:6000]
    command = np.sin((time - 40).clip(0))
    position = np.rint((command + white(2e-4, 1, 6000)) * 8192 / math.tau) * math.tau / 8192
    columns = {"time": time, "a.command": command, "a.position": position, "flat": 0 * time}
    result = noise(tmp_path, capsys, gyro_x=white(1e-3, 0, 6000) + command, **columns)
    assert list(result["channels"]) == ["gyro_x", "a.position", "flat"]
    assert result["channels"]["gyro_x"]["white_noise_density"] == pytest.approx(1e-3, rel=0.05)
    assert result["channels"]["a.position"]["counts_per_turn"] == 8192
    assert result["channels"]["flat"]["white_noise_density"] == 0


def test_a_depth_cameras_error_grows_with_the_square_of_range(tmp_path, capsys):
    random = np.random.default_rng(0)
    truth = np.linspace(0.5, 4, 8000)
    depth = 1.02 * truth - 0.01 + random.normal(0, 0.002 * truth**2)
    depth[5::100] += 1
    depth[::20] = 0
    flags = ["--reference", "<d>=truth", "--invalid", "0", "-o", str(tmp_path / "noise.html")]
    error = noise(tmp_path, capsys, *flags, time=TIME[:8000], truth=truth, **{"<d>": depth})["errors"]["<d>"]
    assert (error["gain"], error["offset"]) == pytest.approx((1.02, -0.01), abs=1e-3)
    assert error["deviation_exponent"] == pytest.approx(2, abs=0.1)
    assert (error["dropouts"], error["outliers"]) == pytest.approx((0.05, 80 / 7600), abs=1e-3)
    page = (tmp_path / "noise.html").read_text()
    assert (page.count("<img"), "<d>" in page) == (2, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "too short"),
        (["--channel", "gyr"], "Did you mean 'gyro'"),
        (["--reference", "gyro"], "SENSOR=TRUTH"),
        (["--reference", "gyro=0"], "has 2 valid readings"),
        (["-o", "log.csv"], "would replace the log"),
    ],
)
def test_bad_requests_exit_2(tmp_path, capsys, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("time,gyro\n0,1\n1,2\n")
    assert main(["noise", "log.csv", *flags]) == 2
    assert message in capsys.readouterr().err
