"""The shipped classifier on new sounds, under changes that should not matter, and timed."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.drums import freepats
from benchmarks.timing import best_of, seconds
from tasks import audio
from tasks.common import console
from tasks.drums import Classifier, clips, corpus
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.collection.sample import OTHER, SECONDS

CHANGES: dict[str, Callable[[np.ndarray, int], tuple[np.ndarray, int]]] = {
    "40 dB quieter": lambda x, rate: (x / 100, rate),
    "stereo, out of phase": lambda x, rate: (np.stack([x, -x / 2], 1), rate),
    "a second of silence before": lambda x, rate: (np.pad(x, (rate, 0)), rate),
    "five seconds of silence after": lambda x, rate: (np.pad(x, (0, 5 * rate)), rate),
    "at 96 kHz": lambda x, rate: (resample_poly(x, 96000, rate), 96000),
    "at 22 kHz": lambda x, rate: (resample_poly(x, 22050, rate), 22050),
    "at 16 kHz": lambda x, rate: (resample_poly(x, 16000, rate), 16000),
    "cut to 0.4 s": lambda x, rate: (x[: rate * 2 // 5], rate),
}
_MFCC = Frontend("mfcc", rate=22050, seconds=0.65, window=2048, hop=256, bands=48)


def _moments(examples: Sequence[corpus.Example]) -> np.ndarray:
    """(examples, 40): the means and deviations of 20 MFCCs."""
    sounds = [example.sound for example in examples]
    batch = clips.stack(sounds, _MFCC.rate, _MFCC.seconds, torch.device("cpu"))
    frames = torch.cat([_MFCC(part) for part in batch.split(clips.BATCH)])
    return torch.cat([frames.mean(1), frames.std(1)], 1).numpy()


def _svm(train: Path) -> Pipeline:
    learned = corpus.load(train, _MFCC.seconds, console.Skipped())
    svm = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced"))
    return svm.fit(_moments(learned), [example.label for example in learned])


def _excerpts(folder: Path) -> Iterator[corpus.Example]:
    """Every two seconds of a folder's files, all of which are `other`."""
    for path in audio.find_files(folder):
        samples, rate = audio.read(path)
        for start in range(0, max(len(samples) - 2 * rate, 0) + 1, 2 * rate):
            if sound := clips.cut(samples[start : start + 2 * rate], rate, SECONDS):
                yield corpus.Example(str(path), OTHER, "", sound)


def _score(name: str, labels: Sequence[str], examples: Sequence[corpus.Example]) -> None:
    """A drum that is called `other` counts as wrong."""
    predicted = np.array(labels)
    truth = np.array([example.label for example in examples])
    kinds = np.array([example.kind for example in examples])
    recalls = {label: np.mean(predicted[truth == label] == label) for label in np.unique(truth)}
    print(f"  {name}: " + ", ".join(f"{label} {recall:.3f}" for label, recall in recalls.items()))
    drums = [recall for label, recall in recalls.items() if label != OTHER]
    if drums:
        print(f"    balanced accuracy over the drums: {np.mean(drums):.3f}")
        print(f"    drums called other: {np.mean(predicted[truth != OTHER] == OTHER):.1%}")
    for kind in filter(None, np.unique(kinds[truth == OTHER])):
        found = predicted[kinds == kind] == OTHER
        print(f"    {kind} called other: {found.sum()} of {len(found)}")


def _quality(model: Classifier, svm: Pipeline | None, examples: Sequence[corpus.Example]) -> None:
    verdicts = model.judge([example.sound for example in examples])
    _score("recall", [verdict.label for verdict in verdicts], examples)
    for label, kinds in model.kinds.items():
        right = [
            verdict.kind == example.kind
            for verdict, example in zip(verdicts, examples, strict=True)
            if verdict.label == example.label == label and example.kind in kinds.names
        ]
        if right:
            print(f"    kinds of {label}, where the label is right: {sum(right)} of {len(right)}")
    if svm:
        _score("MFCC + SVM", svm.predict(_moments(examples)), examples)


def _steadiness(model: Classifier, paths: Sequence[Path]) -> None:
    sounds = [audio.read(path) for path in paths]
    plain = np.array([model(*sound).label for sound in sounds])
    for name, change in CHANGES.items():
        kept = np.mean(plain == [model(*change(*sound)).label for sound in sounds])
        print(f"labels unchanged {name}: {kept:.1%}")


def _speed(model: Classifier, paths: Sequence[Path]) -> None:
    with TemporaryDirectory() as folder:
        long = [Path(folder, f"{n}.wav") for n in range(len(paths))]
        for path, (samples, rate) in zip(long, map(audio.read, paths), strict=True):
            padded = np.pad(samples, (0, 3 * rate))[: 3 * rate]
            soundfile.write(path, np.stack([padded, padded], 1), rate, "PCM_24")
        for name, files in (("as given", paths), ("3 s of 24-bit stereo", long)):
            time = best_of(lambda files=files: list(model.files(files)))
            print(f"files a second, {name}: {len(files) / time:.0f}")
        command = [sys.executable, "-m", "tasks.drums.classify", "-o", Path(folder, "labels.csv")]
        for name, source in (("one file", paths[0]), (f"{len(long)} long files", folder)):
            time = seconds(partial(subprocess.run, [*command, source], capture_output=True))
            print(f"the command, on {name}: {time:.1f} s")


def report(
    manifest: Path,
    train: Path | None = None,
    others: Sequence[Path] = (),
    patches: Path | None = None,
) -> None:
    """`train` is what the model learned from, for an SVM to learn from too."""
    model = Classifier.load()
    svm = _svm(train) if train else None
    sets = {manifest: corpus.load(manifest, model.frontend.seconds, console.Skipped())}
    sets |= {folder: list(_excerpts(folder)) for folder in others}
    if patches:
        sets[patches] = list(freepats.examples(patches))
    for source, examples in sets.items():
        print(f"{source}: {len(examples)} sounds")
        _quality(model, svm, examples)
    paths = [Path(example.name) for example in sets[manifest]]
    _steadiness(model, paths)
    _speed(model, paths)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.drums.classifier", description=__doc__)
    parser.add_argument("manifest", type=Path, help="a CSV of path, label and maybe kind")
    parser.add_argument("--train", type=Path, help="a manifest for the SVM to learn from")
    parser.add_argument(
        "--others", type=Path, nargs="+", default=(), help="folders with no single drums"
    )
    parser.add_argument("--freepats", type=Path, help="such as /usr/share/midi/freepats")
    options = parser.parse_args()
    report(options.manifest, options.train, options.others, options.freepats)
