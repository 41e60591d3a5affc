"""Tell nine speakers apart, in the data of Kudo, Toyama and Shimbo. It needs the package aeon."""

import numpy as np
from aeon.datasets import load_japanese_vowels

import reservoir_torch as rt


def load(split: str) -> tuple[list[np.ndarray], np.ndarray]:
    sounds, speakers = load_japanese_vowels(split)
    return [sound.T for sound in sounds], speakers.astype(int) - 1


def score(seed: int = 0) -> float:
    train, speakers = load("train")
    test, truth = load("test")
    reservoir = rt.Reservoir(12, 500, spectral_radius=0.8, input_scaling=0.5, seed=seed)
    classifier = rt.SequenceClassifier(rt.bidirectional(reservoir), 9, splits=[1 / 3, 2 / 3])
    classifier.fit(train, speakers)
    return float((classifier.predict(test).numpy() == truth).mean())


if __name__ == "__main__":
    print(f"accuracy: {score():.1%}")
