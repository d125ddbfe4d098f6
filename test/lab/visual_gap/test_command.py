"""`sim2real distance` on images, from the files to what it prints."""

import json

import numpy as np
import pytest
from support.filmed_runs import COLOR, filmed_run, scene
from support.images import hub_model, save_pictures, steps_in_depth, tabletop, tiny_encoder
from support.policies import deployment_of, save_model

from benchmarks.visual_gap.changes import changed, changed_depths
from sim2real_ros.cli import main

torch = pytest.importorskip("torch", reason="encoders need the vision extra")

CAMERA = {"topic": "image", "size": [160, 120], "rate": 30}
HALVES = [{"resize": {"size": [2, 1], "method": "area"}}, {"normalize": {"divide": 255}}]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    tiny_encoder(folder / "encoder")
    save_pictures(folder / "plain", tabletop(14, 1))
    save_pictures(folder / "other", tabletop(14, 2))
    save_pictures(folder / "dark", changed(tabletop(14, 2), gain=0.6, deviation=5))
    return folder


@pytest.fixture
def distance(folders, capsys):
    """Run the command. Return its JSON, its text or, if it fails, its error."""

    def run(simulated, real, *flags, text=False, code=0):
        words = [folders / simulated, folders / real, "--encoder", folders / "encoder", *flags]
        assert main(["distance", *map(str, words), *([] if text else ["--json"])]) == code
        printed = capsys.readouterr()
        if code:
            return printed.err
        return printed.out if text else json.loads(printed.out)

    return run


def policy(folder, blind, chunk=1, **contract):
    """A policy that turns joint a by the light on the left: its mean or, if `blind`, its share of all the light.

    The picture reaches only the last action of a chunk.
    """
    nodes = [("Flatten", "pixels", "flat"), ("MatMul", "flat left", "light"), ("ReduceMean", "flat", "mean")]
    nodes.append(("Div", "light mean", "actions") if blind else ("Identity", "light", "actions"))
    left = np.zeros((6, 3 * chunk))
    left[::2, -3] = 1 / 3
    save_model(
        folder / "policy.onnx",
        nodes,
        {"obs": [1, 3], "pixels": [1, 3, 1, 2]},
        {"actions": [1, 3 * chunk]},
        {"left": left},
    )
    cameras = {"eye": {**CAMERA, "steps": HALVES}}
    deployment_of(folder, observations=["joint_pos"], cameras=cameras, images={"pixels": "eye"}, **contract)
    return folder / "deployment.yaml"


@pytest.mark.filterwarnings("ignore:Metric `Kernel Inception Distance`")
def test_the_distances_agree_with_torchmetrics_on_the_saved_features_of_real_photographs(
    data, tmp_path, capsys
):
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.kid import KernelInceptionDistance

    hub_model("facebook/dinov2-small")
    sets = [str(data.parent / "images/domrand" / name) for name in ("rendered", "real")]
    assert main(["distance", *sets, "--max-images", "10", "--save-features", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    unchanged = torch.nn.Identity()
    unchanged.num_features = 384
    frechet = FrechetInceptionDistance(unchanged)
    kid = KernelInceptionDistance(unchanged, subsets=1, subset_size=10)
    for metric in (frechet, kid):
        for side in ("simulated", "real"):
            metric.update(torch.from_numpy(np.load(tmp_path / f"{side}.npy")).double(), real=side == "real")
    assert found["frechet_distance"] == pytest.approx(frechet.compute().item(), rel=1e-5)
    assert found["kid"] == pytest.approx(kid.compute()[0].item(), rel=1e-9)
    assert found["verdict"] == "differs"
    assert (tmp_path / "real.txt").read_text().split()[::9] == ["0-1.jpg", "5-6.jpg"]

    assert main(["distance", str(tmp_path / "simulated.npy"), str(tmp_path / "real.npy"), "--json"]) == 0
    from_files = json.loads(capsys.readouterr().out)
    assert from_files == {key: found[key] for key in ("frechet_distance", "mmd", "kid", "samples")}


def test_a_darker_set_is_over_the_floor_and_a_like_one_is_not(distance):
    like = distance("plain", "other")
    assert like["verdict"] == "same"
    assert like["kid"] < like["floor"]["kid"]
    printed = distance("plain", "dark", text=True)
    assert "darker (×0.60)" in printed
    assert "Fréchet, 7 against 7" in printed
    assert printed.endswith("The sets differ by more than two halves of the real set do.\n")


def test_copies_and_the_frames_of_a_film_are_not_counted_as_evidence(distance, tmp_path):
    pictures = tabletop(3, 3)
    copies = distance("plain", save_pictures(tmp_path / "copies", pictures * 10))
    assert (copies["verdict"], copies["samples"][1], copies["floor"]["kid"]) == ("cannot tell", 3, None)
    fading = [changed(pictures[:1], gain=gain)[0] for gain in np.linspace(1, 0.5, 30)]
    printed = distance("plain", save_pictures(tmp_path / "film", fading), text=True)
    assert "neighbouring images are alike" in printed
    assert "I cannot tell whether the sets differ" in printed
    assert distance("plain", "plain/0.png")["kid"] is None


def test_a_policy_that_reads_brightness_cares_about_exposure_and_not_about_noise(distance, tmp_path):
    actions = distance("plain", "dark", "--deployment", policy(tmp_path, blind=False, action={"scale": 0.5}))[
        "actions"
    ]
    left = np.array([pixels[:, :80].mean() / 255 for pixels in tabletop(14, 1)])
    real_left = np.array([pixels[:, :80].mean() / 255 for pixels in tabletop(14, 2)]) * 0.6
    exposure = actions["by_difference"]["exposure"]
    assert (actions["cares"], exposure["cares"], exposure["joint"], actions["units"]["a"]) == (
        True,
        True,
        "a",
        "rad",
    )
    assert exposure["moves"] == pytest.approx({"a": 0.5 * 0.4 * left.mean(), "b": 0, "c": 0}, rel=0.03)
    assert actions["between_sets"]["moves"]["a"] == pytest.approx(0.5 * 0.4 * left.mean(), rel=0.05)
    assert actions["variation"]["a"] == pytest.approx(0.5 * real_left.std(ddof=1), rel=0.2)
    assert actions["by_difference"]["noise"]["cares"] is False


def test_a_policy_that_divides_by_brightness_does_not_care(distance, tmp_path):
    deployment = policy(tmp_path, blind=True, action={"scale": 0.1})
    printed = distance("plain", "dark", "--deployment", deployment, text=True)
    assert "exposure alone" in printed
    assert printed.endswith("The policy's actions do not care, in its default pose.\n")


def test_a_whole_chunk_is_judged_after_the_start_delay_even_if_it_runs_in_the_background(distance, tmp_path):
    action = {"chunk": {"length": 4, "background": True}}
    deployment = policy(tmp_path, blind=False, chunk=4, action=action, start_delay=0.1)
    moves = distance("plain", "dark", "--deployment", deployment)["actions"]["by_difference"]["exposure"][
        "moves"
    ]
    assert moves["a"] == pytest.approx(
        0.4 * tabletop(1, 1)[0][:, :80].mean() / 255 / 2, rel=0.05
    )  # RMS of 4 steps


def test_actions_cannot_be_judged_on_too_few_images(distance, tmp_path):
    found = distance("plain", "dark", "--deployment", policy(tmp_path, blind=False), "--max-images", 3)
    assert found["actions"]["cares"] is None


def test_a_run_logs_kept_frames_are_compared_with_whole_ones_after_the_same_crop(distance, tmp_path):
    camera = {**COLOR, "steps": [{"crop": {"left": 16, "top": 0, "width": 16, "height": 24}}]}
    log, deployment = filmed_run(tmp_path, {"eye": camera})
    whole = save_pictures(tmp_path / "whole", [scene(camera, number) for number in range(2, 28)])
    found = distance(log.path, whole, "--deployment", deployment.path)
    assert (found["size"], found["cameras"]) == ([16, 24], ["eye", None])
    assert found["differences"]["exposure"]["gain"]["value"] == pytest.approx(1, abs=1e-3)
    assert list(found["actions"]["between_sets"]["moves"].values()) == [0]
    (tmp_path / "p").mkdir()
    assert "other steps than this policy's" in distance(
        log.path, whole, "--deployment", policy(tmp_path / "p", True), code=2
    )


def test_depth_is_compared_in_its_own_terms_and_never_with_colour(distance, tmp_path):
    clean = save_pictures(tmp_path / "clean", steps_in_depth(12, 1))
    holed = save_pictures(tmp_path / "holed", changed_depths(steps_in_depth(12, 2), share=0.2))
    found = distance(clean, holed, "--vertical-fov", 58, 58)
    assert (found["kind"], found["verdict"]) == ("depth", "differs")
    assert [name for name, each in found["differences"].items() if each["verdict"] == "differs"] == ["holes"]
    assert found["differences"]["field_of_view"]["verdict"] == "same"
    assert "holds depth images" in distance(clean, "plain", code=2)


@pytest.mark.parametrize(
    ("real", "flags", "cause"),
    [
        ("absent", [], "absent: cannot be read"),
        ("encoder", [], "holds no images"),
        ("encoder/config.json", [], "Give two of one kind"),
        ("dark", ["--standardize"], "--standardize is for files of features"),
        ("dark", ["--goal", "1"], "--goal needs --deployment"),
        ("dark", ["--deployment", "example:arm"], "no image reaches this policy"),
    ],
)
def test_bad_input_is_named(distance, real, flags, cause):
    assert cause in distance("plain", real, *flags, code=2)
