import shutil

import numpy as np
import pytest
import torch
from drum_audio import RATE, hit, write
from scipy.signal import resample_poly
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score

from tasks import audio
from tasks.drums import Classifier, Transcriber
from tasks.drums.classifier import lessons
from tasks.drums.classifier.frontends import magnitudes
from tasks.drums.classifier.pooling import Pooling
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.training import Folds
from tasks.drums.transcriber.model import SHIPPED as TRANSCRIBER

LABELS = "kick", "snare", "hihat", "tom", "cymbal", "clap"
SMALL = "model.size=60", "augment.copies=1", "data.folds=3"


@pytest.fixture(scope="module")
def model():
    return Classifier.load()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("samples"), ["path,label,group"]
    for label in LABELS[:3]:
        for n in range(6):
            write(folder / label / f"{n}.wav", hit(label, n))
            lines.append(f"{label}/{n}.wav,{label},kit {n // 2}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture
def classify(command, tmp_path):
    def run(source, *options):
        arguments = source, "-o", tmp_path / "results.csv", *options
        return command("tasks.drums.classify", *arguments, folder=tmp_path)

    return run


@pytest.mark.parametrize("label", LABELS)
def test_the_label_depends_on_the_sound_alone(model, label):
    x = hit(label)
    plain = model(x, RATE)
    assert plain.label == label
    same = [x / 1000, -x, np.pad(x, (RATE, 3 * RATE)), np.stack([0 * x, x, -x], 1)]
    for changed in same:
        assert model(changed, RATE) == (label, pytest.approx(plain.confidence, abs=0.02))
    for rate in (22050, 48000, 96000):
        assert model(resample_poly(x, rate, RATE), rate).label == label
    assert model((x * 32767).astype(np.int16), RATE).label == label


def test_silence_gets_no_label(model):
    dither = np.random.default_rng(0).integers(-1, 2, RATE) / 32768
    for samples in (np.zeros(0), np.zeros(RATE), np.full(RATE, 0.1), dither):
        assert model(samples, RATE) == ("", 0)


def test_every_format_under_any_name(classify, tmp_path):
    x, folder = hit("snare"), tmp_path / "in"
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"):
        write(folder / f"{subtype}.wav", x, subtype=subtype)
    for kind in ("RF64", "FLAC", "AIFF", "OGG", "MP3"):
        write(folder / "deep" / f"a.{kind}", x, format=kind)
    write(folder / "=flac, really.wav", x, format="FLAC")
    write(folder / "no extension", np.tile(x[:, None], 6), format="WAV")
    for stray in (".DS_Store", "._kick.wav", "notes.txt"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    run = classify(folder)
    assert run.error is None
    assert [row["label"] for row in run.table()] == ["snare"] * 12


def test_an_unreadable_file_is_named_and_skipped(classify, tmp_path):
    write(tmp_path / "in" / "kick.wav", hit("kick"))
    write(tmp_path / "in" / "short.wav", hit("hihat")[:20])
    write(tmp_path / "in" / "silent.wav", np.zeros(100))
    write(tmp_path / "in" / "nan.wav", np.full(100, np.nan), subtype="FLOAT")
    (tmp_path / "in" / "broken.wav").write_bytes(b"RIFF")
    run = classify(tmp_path / "in")
    kick, short, silent = (row["label"] for row in run.table())
    assert (kick, silent) == ("kick", "") and short in LABELS
    assert "2 file(s) were skipped" in run.error
    assert (
        "broken.wav" in run.output and "nan.wav: the audio has samples that are NaN" in run.output
    )


def test_a_users_file_is_not_overwritten(classify, samples, tmp_path):
    (tmp_path / "results.csv").write_text("path,label,group\nmine")
    assert "--force" in classify(samples).error
    assert (tmp_path / "results.csv").read_text().endswith("mine")
    assert classify(samples, "--force").error is None and classify(samples).error is None


def test_another_tasks_model_is_refused(classify, samples):
    assert "its task is drum transcriber" in classify(samples, "--model", TRANSCRIBER).error
    with pytest.raises(ValueError, match="not a drum transcriber"):
        Transcriber.load(TRANSCRIBER.with_name("classifier.safetensors"))


def test_scipys_odd_wav_files(classify, shared_data):
    run = classify(shared_data / "audio" / "format")
    assert len(run.table()) == 15 and "3 file(s)" in run.error


def test_a_run_reports_and_its_model_is_usable(experiment, classify, samples):
    run = experiment("tasks.drums", f"data.train={samples}", f"data.test={samples}", *SMALL)
    assert run.metrics["valid_balanced_accuracy"] > 0.9 and not run.metrics["synthetic"]
    assert [row["label"] for row in run.table("classes.csv")] == ["hihat", "kick", "snare"]
    assert len(run.table("misclassified.csv")) == round(18 * (1 - run.metrics["valid_accuracy"]))
    assert (run.folder / "confusion.png").is_file() and run.metrics["test_accuracy"] == 1
    labelled = classify(samples / "kick", "--model", run.folder / "model.safetensors").table()
    assert {row["label"] for row in labelled} == {"kick"}


def test_with_no_data_the_sounds_are_called_synthetic(experiment):
    run = experiment("tasks.drums", *SMALL, "augment.copies=0")
    assert run.metrics["synthetic"] and "synthetic" in run.output


def test_a_sweeps_rows_equal_single_runs(experiment, samples):
    fixed = f"data.train={samples / 'manifest.csv'}", *SMALL
    axes = "frontend=fft,logmel,mfcc", "pooling=last,spans", "model.alpha=0.001,1"
    rows = experiment("tasks.drums", "-m", *fixed, *axes).table()
    assert len(rows) == 12 and {row["status"] for row in rows} == {"ok"}
    chosen = [f"{key}={rows[-1][key]}" for key in ("frontend", "pooling", "model.alpha")]
    alone = experiment("tasks.drums", *fixed, *chosen).metrics
    for score in ("balanced_accuracy", "calibration_error"):
        assert alone[f"valid_{score}"] == pytest.approx(float(rows[-1][score]), abs=1e-3)


def test_folds_keep_groups_and_copies_together_and_match_sklearn(samples, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(manifest.read_text() + "\nkick/0.wav,kick,another name")
    data = lessons.prepare(
        {
            "data": {"train": str(manifest), "folds": 5},
            "frontend": {"kind": "mfcc", "rate": 16000, "seconds": 0.2, "window": 512, "hop": 256},
            "augment": {"copies": 2, "most_clips": 100, "synthetic_kits": 0},
            "device": "cpu",
        }
    )
    assert data.folds[-1] == data.folds[0] and len({*data.folds}) == 3
    assert (
        len({(one.group, fold) for one, fold in zip(data.examples, data.folds, strict=True)}) == 4
    )

    rows = data.frames.mean(1).double()
    truth, folds = np.tile(data.truth, 3), np.tile(data.folds, 3)
    weights = 1 / np.bincount(truth)[truth] / 3
    fitted = Ridge(0.01).fit(rows[folds > 0], np.eye(3)[truth][folds > 0], weights[folds > 0])
    ours = Folds(data, rows).held_out_scores([0.01])[0][data.folds == 0]
    np.testing.assert_allclose(ours, fitted.predict(rows[:19][data.folds == 0]), atol=1e-8)


def test_balanced_accuracy_is_sklearns():
    rng = np.random.default_rng(0)
    truth, chances = rng.choice(3, 90, p=[0.7, 0.2, 0.1]), rng.dirichlet([1, 1, 1], 90)
    ours = Report("abc", [""] * 90, truth, chances).scores()["balanced_accuracy"]
    assert ours == pytest.approx(balanced_accuracy_score(truth, chances.argmax(1)))


def test_the_papers_front_end_is_a_plain_fft():
    x = np.random.default_rng(0).standard_normal(640)
    expected = abs(np.fft.rfft(x.reshape(10, 64)))[:, :32]
    np.testing.assert_allclose(magnitudes(torch.from_numpy(x)[None], 64, 64)[0], expected)


def test_pooling_by_spans():
    assert Pooling("mean", [0.2])(torch.arange(10.0).view(1, 10, 1)).tolist() == [[0.5, 5.5]]


def test_an_odd_rate_keeps_the_pitch():
    tone = torch.sin(2 * torch.pi * 1000 * torch.arange(44101) / 44101)
    assert int(torch.fft.rfft(audio.resample(tone, 44101, 22050), 22050).abs().argmax()) == 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["data.train=nowhere"], "no folder or manifest"),
        (["data.train={}/kick"], "a subfolder for each class"),
        (["data.train={}", "frontend.hop=0"], "frontend.hop"),
        (["data.train={}", "+augment.reverb=1"], "a key of augment"),
    ],
)
def test_mistakes_are_named(experiment, samples, arguments, cause):
    assert cause in experiment("tasks.drums", *(a.format(samples) for a in arguments)).error


def test_kiefers_sounds_are_told_apart(experiment, shared_data):
    data = f"data.train={shared_data / 'audio' / 'paper'}", "data.repetitions=6"
    metrics = experiment("tasks.drums", "experiment=paper", *data).metrics
    assert [metrics[f"{test}_accuracy"] for test in ("kick_snare", "two_kicks", "unseen")] == [
        1
    ] * 3


def test_the_papers_count_notices_a_deaf_network(experiment):
    deaf = "model.input_scaling=0", "model.size=20", "data.repetitions=6"
    run = experiment("tasks.drums", "experiment=paper", *deaf)
    assert run.metrics["kick_snare_accuracy"] < 0.8 and (run.folder / "figure7.png").is_file()
