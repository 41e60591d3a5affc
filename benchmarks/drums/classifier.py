"""The classifier beside an SVM, under changes that should not matter, and against the clock."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import torch
from hydra import compose, initialize_config_dir
from scipy.signal import resample_poly
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.timing import best_of, seconds
from tasks import audio
from tasks.common import grid, networks
from tasks.drums import Classifier
from tasks.drums.classifier import experiment, lessons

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


def _config(manifest: Path, *overrides: str) -> dict:
    with initialize_config_dir(str(networks.CONFIGS / "drums"), version_base="1.3"):
        return grid.resolved(compose("drums", [f"data.train='{manifest}'", *overrides]))


def _svm(manifest: Path) -> float:
    """On the means and deviations of 20 MFCCs, in the classifier's own folds."""
    data = lessons.prepare(_config(manifest, "frontend=mfcc", "augment=none"))
    rows = torch.cat([data.frames.mean(1), data.frames.std(1)], 1).cpu().numpy()
    svm = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced"))
    said = cross_val_predict(svm, rows, data.truth, cv=PredefinedSplit(data.folds))
    return balanced_accuracy_score(data.truth, said)


def report(manifest: Path) -> None:
    configs = [_config(manifest, f"seed={seed}") for seed in range(10, 15)]
    scores = [row["score"] for row in experiment.search(configs, lambda _: None)]
    print(f"balanced accuracy: {np.mean(scores):.3f} +- {np.std(scores):.3f} over five seeds")
    print(f"  MFCC + SVM: {_svm(manifest):.3f}")

    model = Classifier.load()
    paths = [Path(example.name) for example in lessons.prepare(configs[0]).examples]
    sounds = [*map(audio.read, paths)]
    plain = np.array([model(*sound).label for sound in sounds])
    for name, change in CHANGES.items():
        kept = np.mean(plain == [model(*change(*sound)).label for sound in sounds])
        print(f"labels unchanged {name}: {kept:.1%}")

    with TemporaryDirectory() as folder:
        long = [Path(folder, f"{n}.wav") for n in range(len(sounds))]
        for path, (samples, rate) in zip(long, sounds, strict=True):
            padded = np.pad(samples, (0, 3 * rate - len(samples)))
            soundfile.write(path, np.stack([padded, padded], 1), rate, "PCM_24")
        for name, files in (("as given", paths), ("3 s of 24-bit stereo", long)):
            time = best_of(lambda files=files: list(model.files(files)))
            print(f"files a second, {name}: {len(files) / time:.0f}")
        command = [sys.executable, "-m", "tasks.drums.classify", "-o", Path(folder, "labels.csv")]
        for name, source in (("one file", paths[0]), (f"{len(long)} long files", folder)):
            time = seconds(partial(subprocess.run, [*command, source], capture_output=True))
            print(f"the command, on {name}: {time:.1f} s")
