"""Training on sounds that are no drums, with nothing given but the data."""

import numpy as np
import pytest
import torch
from drum_audio import write

import reservoir_torch as rt
from tasks import audio
from tasks.common import devices
from tasks.drums import Classifier, clips, drum_machine
from tasks.drums.augment import Augmenter
from tasks.drums.classifier import selection
from tasks.drums.classifier.dataset import Dataset
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.collection import names
from tasks.drums.corpus import Example

RATE = 8000
SMALL = "model.size=40", "augment.copies=0", "data.folds=3"


def call(rng, last_hertz, seconds=1.0):
    """Every call begins with the same second."""
    hertz = np.r_[np.full(RATE, 500), np.full(round(seconds * RATE), last_hertz)]
    phase = 2 * np.pi * np.cumsum(hertz * rng.uniform(0.97, 1.03)) / RATE
    return 0.5 * np.sin(phase) + 0.01 * rng.normal(size=len(phase))


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("calls"), np.random.default_rng(0)
    lines = ["path,label,group,kind"]
    for kind, label, hertz in (("fall", "down", 250), ("step", "up", 900), ("leap", "up", 2500)):
        for n in range(6):
            write(folder / f"{kind}{n}.wav", call(rng, hertz), RATE)
            lines.append(f"{kind}{n}.wav,{label},caller {n // 2},{kind}")
    lines[1] = lines[1].replace(",fall", ",leap")  # a label was corrected, and its kind was not
    (folder / "calls.csv").write_text("\n".join(lines))
    return folder / "calls.csv"


def test_the_length_and_rate_are_fitted_and_the_model_is_the_librarys(experiment, calls):
    run = experiment("tasks.drums", f"data.train={calls}", *SMALL)
    assert run.metrics["valid_balanced_accuracy"] == 1
    assert run.metrics["seconds"] == pytest.approx(2, abs=0.06) and run.metrics["rate"] == RATE
    assert f"Chose recipe={run.metrics['recipe']}" in run.output
    assert float(run.table("recipes.csv")[0]["balanced_accuracy"]) < 0.9
    assert [*run.table("kinds.csv")[0].values()][:3] == ["down", "fall", "5"]

    model, rng = Classifier.load(run.folder / "model.safetensors"), np.random.default_rng(1)
    new = [call(rng, hertz) for hertz in (250, 900, 2500)]
    verdicts = [model(sound, RATE) for sound in new]
    assert [(one.label, one.kind) for one in verdicts] == [
        ("down", ""),
        ("up", "step"),
        ("up", "leap"),
    ]
    assert isinstance(model.network, rt.SequenceClassifier)
    sounds = [clips.cut(sound, RATE, model.frontend.seconds) for sound in new]
    chances = model.network.predict_proba(*model.frames(sounds))
    assert chances.amax(1).tolist() == pytest.approx([one.confidence for one in verdicts], abs=1e-3)


def test_a_given_length_is_kept_and_the_cut_is_told(experiment, calls):
    run = experiment("tasks.drums", f"data.train={calls}", *SMALL, "frontend.seconds=0.5")
    assert run.metrics["seconds"] == 0.5
    assert "the first 0.5 s of each sound, and about 100% go on" in run.output


@pytest.mark.parametrize("count", [2, 4])
def test_choosing_among_guesses_scores_as_a_guess(count):
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    folds = np.arange(200) // 2 % count
    data = Dataset([Example("", "", "", None)] * 200, ["a", "b"], truth, folds, None, None)
    trials = []
    for _ in range(300):
        inner = np.where(folds == np.arange(count)[:, None], -1, rng.integers(2, size=(count, 200)))
        chances = rng.dirichlet([1, 1], 200)
        trials.append(selection.Validated(None, chances, 1, inner if count > 2 else None))
    assert selection.accuracy(selection.best(trials, data).chances.argmax(1), truth) > 0.58
    assert selection.report(trials, data).scores()["balanced_accuracy"] < 0.56


def test_a_trimmed_sound_is_the_same_whatever_silence_follows():
    sound = torch.randn(1, 2400, generator=torch.Generator().manual_seed(0))
    found = []
    for seconds in (0.5, 1.0):
        frontend = Frontend("mfcc", RATE, seconds, 256, 80, 20, trim=30, centring=0.5)
        clip = torch.nn.functional.pad(sound, (0, round(seconds * RATE) - 2400))
        assert frontend.lengths(clip).tolist() == [30]
        found.append(frontend(clip)[:, :30])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("effect", ["reverb", "compression"])
def test_rooms_and_compressors_raise_a_drums_tail(effect):
    generator = torch.Generator().manual_seed(0)
    dry = torch.randn(8, 4000, generator=generator) * (-torch.arange(4000) / 200).exp()
    wet = Augmenter(*[0] * 8, **{effect: 1})(dry.clone(), RATE, generator)
    dry, wet = (x[:, 500:].norm(dim=1) / x[:, :500].norm(dim=1) for x in (dry, wet))
    assert (wet > 1.1 * dry).all()


def test_a_gate_ends_a_drum_and_leaves_a_held_sound():
    generator = torch.Generator().manual_seed(0)
    held = torch.randn(8, 4000, generator=generator)
    sounds = torch.cat([held, held * (-torch.arange(4000) / 500).exp()])
    gated = Augmenter(*[0] * 8, gate=1)(sounds, RATE, generator)
    assert (gated[:8, 3000:].std(1) > 0.1).all()
    assert (gated[8:, :400].std(1) > 0.1).all() and not gated[8:, 2500:].any()


def test_treble_brightens():
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(8, 4000, generator=generator)
    spectra = torch.fft.rfft(Augmenter(*[0] * 8, treble=1)(noise, RATE, generator)).abs()
    assert (spectra[:, 1500:].mean(1) > 1.15 * spectra[:, :200].mean(1)).all()


def test_a_heavier_class_takes_the_doubtful_sounds(experiment, calls):
    deaf = f"data.train={calls}", *SMALL, "recipe=textures", "frontend.seconds=0.2", "model.alpha=9"
    for label in ("up", "down"):
        run = experiment("tasks.drums", *deaf, f"+data.weights.{label.title()}=3")
        assert run.metrics[f"valid_recall_{label}"] == 1 and run.metrics["valid_accuracy"] < 0.7


def test_a_large_job_may_take_a_gpu(calls, monkeypatch, experiment):
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "is_worth_a_gpu", lambda *job: asked.append(job))
    settings = "recipe=hits", "model.size=40", "augment.copies=2", "device=auto"
    assert experiment("tasks.drums", f"data.train={calls}", *settings).error is None
    assert asked == [(18 * 3 * 56, [40])]  # sounds, copies and frames


def test_the_machines_toms_have_their_heights():
    rng, pitches = np.random.default_rng(0), []
    for kind in ("low tom", "mid tom", "high tom"):
        toms = torch.from_numpy(np.stack([drum_machine.hit("tom", kind, rng) for _ in range(9)]))
        spectra = torch.fft.rfft(audio.resample(toms, 44100, 2100), 2100).abs()
        pitches.append(int(spectra.argmax(1).median()))
    assert 60 < pitches[0] < pitches[1] < pitches[2] < 350


def test_collecting_names_a_missing_package_and_spares_a_folder(command, calls, tmp_path):
    def collect(output):
        return command("tasks.drums.collection", calls, "--share", tmp_path, "-o", output).error

    assert "choose a new folder" in collect(tmp_path)
    assert "sonic-pi/samples" in collect(tmp_path / "new") and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("name", "label", "kind"),
    [
        ("TR606_Hat_O", "hihat", "open hihat"),
        ("HatSemiOpen-Hard", "hihat", ""),
        ("clappy_snare", "snare", ""),
        ("TomFloor-Med", "tom", "low tom"),
        ("shaker_ride", "cymbal", "ride"),
        ("what_time_is_it", "", ""),
        ("tomita_clip", "", ""),
    ],
)
def test_names_tell_the_drum(name, label, kind):
    assert (names.drum_of(name), names.kind_of(label, name)) == (label, kind)
