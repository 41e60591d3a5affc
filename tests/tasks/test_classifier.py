import shutil

import numpy as np
import pytest
import torch
from drum_audio import RATE, hit, take, write
from scipy.signal import chirp, resample_poly, sawtooth
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score

from tasks import audio
from tasks.drums import Classifier, Transcriber
from tasks.drums.augment import Augmenter
from tasks.drums.classifier import dataset, features
from tasks.drums.classifier.frontends import Frontend, magnitudes
from tasks.drums.classifier.pooling import Pooling
from tasks.drums.classifier.recipes import Augmentation
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.training import FoldReadouts
from tasks.drums.sorting import Sorter
from tasks.drums.transcriber.model import SHIPPED as TRANSCRIBER

LABELS = "kick", "snare", "hihat", "tom", "cymbal", "clap"
SMALL = "model.size=60", "augment.copies=1", "data.folds=3"
CPU = torch.device("cpu")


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


def test_other_sounds_are_no_drums(model):
    time = np.arange(RATE) / RATE
    horn = sum(np.sin(2 * np.pi * 440 * n * time) / n for n in range(1, 12))
    bass = sawtooth(2 * np.pi * 55 * time) * np.exp(-time)
    verdicts = [model(sound, RATE) for sound in (horn, bass, take())]
    assert [verdict.label for verdict in verdicts] == ["other"] * 3
    assert verdicts[2].kind == "loop"


def test_the_kind_follows_a_toms_pitch_and_a_hihats_decay(model):
    time = np.arange(RATE) / RATE
    modes = 1, 1.59, 2.14  # of a drum's head; a low sine alone is as much a kick
    toms = [
        sum(
            chirp(n * time, 1.2 * hertz, n / 2, hertz) * np.exp(-7 * n * time) / n**2 for n in modes
        )
        for hertz in (90, 190)
    ]
    hiss = np.diff(np.random.default_rng(0).normal(size=RATE + 3), 3)
    hats = [hiss * np.exp(-time / seconds) for seconds in (0.015, 0.15)]
    kinds = [model(sound, RATE).kind for sound in (*toms, *hats, hit("kick"))]
    assert kinds == ["low tom", "high tom", "closed hihat", "open hihat", ""]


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
    assert (kick, silent) == ("kick", "") and short in (*LABELS, "other")
    assert "2 file(s) were skipped" in run.error
    assert (
        "broken.wav" in run.output and "nan.wav: the audio has samples that are NaN" in run.output
    )


def test_a_users_file_is_not_overwritten(classify, samples, tmp_path):
    (tmp_path / "results.csv").write_text("path,label,group\nmine")
    assert "--force" in classify(samples).error
    assert (tmp_path / "results.csv").read_text().endswith("mine")
    assert classify(samples, "--force").error is None and classify(samples).error is None


def test_an_earlier_versions_table_is_replaced_and_kept(classify, samples, tmp_path):
    (tmp_path / "results.csv").write_bytes(old := b"path,label,confidence\r\na.wav,kick,1\r\n")
    assert [*classify(samples).table()[0]] == ["path", "label", "confidence", "kind"]
    assert (tmp_path / "results.csv.1.bak").read_bytes() == old


def test_copies_go_into_a_folder_for_each_label_and_replace_nothing(classify, tmp_path):
    def contents(folder):
        files = (path for path in (tmp_path / folder).rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / folder).as_posix(): path.read_bytes() for path in files}

    write(tmp_path / "in" / "a" / "1.wav", hit("kick"))
    write(tmp_path / "in" / "b" / "1.wav", hit("kick") / 2)
    write(tmp_path / "in" / "c" / "1.wav", hit("kick"))
    write(tmp_path / "in" / "d" / "1.wav", hit("snare"))
    write(tmp_path / "in" / "rest.wav", np.zeros(100))
    write(tmp_path / "out" / "kick" / "1.wav", hit("tom"))
    sources, own = contents("in"), contents("out")
    for _ in range(2):
        assert classify(tmp_path / "in", "--copy-to", tmp_path / "out", "--force").error is None
        assert contents("in") == sources
        assert contents("out") == own | {
            "kick/1 (2).wav": sources["a/1.wav"],
            "kick/1 (3).wav": sources["b/1.wav"],
            "snare/1.wav": sources["d/1.wav"],
            "silent/rest.wav": sources["rest.wav"],
        }
    assert "outside it" in classify(tmp_path / "in", "--copy-to", tmp_path / "in" / "x").error
    assert "not a folder" in classify(tmp_path / "in", "--copy-to", tmp_path / "results.csv").error


@pytest.mark.parametrize("label", ["..", "../up", "/root", "a\\b"])
def test_no_label_leads_out_of_the_folder(label, tmp_path):
    source = write(tmp_path / "a.wav", np.zeros(9))
    Sorter(tmp_path / "out", source).add(source, label)
    assert len([*tmp_path.glob("out/*/a.wav")]) == 1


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
    fixed = f"data.train={samples / 'manifest.csv'}", *SMALL, "recipe=hits"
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
    data = dataset.SoundFiles(dataset.SoundSettings(str(manifest), None, 5, {})).read(0.2)
    assert data.folds[-1] == data.folds[0] and len({*data.folds}) == 3
    assert (
        len({(one.group, fold) for one, fold in zip(data.examples, data.folds, strict=True)}) == 4
    )

    frontend, augment = Frontend("mfcc", 16000, 0.2, 512, 256), Augmentation(Augmenter(), 2, 100, 0)
    rows = (taught := features.prepare(data, frontend, augment, CPU)).frames.mean(1).double()
    truth, folds = np.tile(data.truth, 3), np.tile(data.folds, 3)
    weights = 1 / np.bincount(truth)[truth] / 3

    def sklearns(learned, scored):
        fitted = Ridge(0.01).fit(rows[learned], np.eye(3)[truth][learned], weights[learned])
        return fitted.predict(rows[:19][data.folds == scored])

    ours = FoldReadouts(taught, rows)
    held_out = ours.held_out_scores([0.01])[0][data.folds == 0]
    np.testing.assert_allclose(held_out, sklearns(folds > 0, 0), atol=1e-8)
    without_first = ours.inner_labels([0.01])[0, 0]
    assert (without_first[data.folds == 0] == -1).all()
    assert (without_first[data.folds == 1] == sklearns(folds == 2, 1).argmax(1)).all()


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
        (["data.train={}", "+augment.echo=1"], "a key of augment"),
        (["data.train={}", "+data.weights.gong=2"], "data.weights has gong"),
        (["data.train={}", "+data.weights.kick=0"], "data.weights.kick"),
        (["data.train={}", "recipe=songs"], "recipe must be one of hits, words"),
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
