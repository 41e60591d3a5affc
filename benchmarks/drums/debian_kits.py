"""Gathers the drums of Debian's packages, at full length, for the shipped transcriber."""

import argparse
import re
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import soundfile
from numpy import ndarray as Array

from benchmarks.drums import soundfonts
from tasks import audio
from tasks.common import console, files
from tasks.drums import clips, fluidsynth, general_midi
from tasks.drums.transcriber.kits import RING

# The first that matches an instrument's name says what it is.
_NAMES = {
    "": r"roll|rim click|stick|choke|swish|tambourine|djembe|sangban|dununba|kenkeni|side|nasty",
    "pedal hihat": r"(hat|hh).*(pedal|pd)|pedal (hat|hh)|cymbal pedal",
    "open hihat": r"(hat|hh).*(\bop|semiopen|free)|open (hat|hh)|cymbal open",
    "closed hihat": r"(hat|hh).*\bcl|closed (hat|hh)|cymbal closed",
    "hihat": r"\bhat\b",
    "ride": r"^(paiste )?(ride|bell)(?!.crash)|ride (bell|bow)",
    "crash": r"crash|splash|china",
    "cymbal": r"cymbal",
    "clap": r"clap",
    "snare": r"snare|^sn ",
    "kick": r"kick|bass ?drum|^bd |drum bass",
    "tom": r"tom",
}
_FOLDERS = {"Sonic Pi": "sonic-pi/samples", "LMMS": "lmms/samples/drums"}
# Csound's GMbank is left out to validate on, and TimGM6mb and AVL's Red Zeppelin to test on.
_PROGRAMS = {
    "sf2/FluidR3_GM.sf2": general_midi.GS_KITS,
    "sf3/MuseScore_General_Full.sf3": (0, 16, 32),
    "sf2/OPL-3_FM_128M.sf2": (0,),
}
_VELOCITIES = 50, 120
# Something that each of them installs.
_PACKAGES = {
    "hydrogen-data": "hydrogen/data/drumkits/GMRockKit",
    "hydrogen-drumkits": "hydrogen/data/drumkits/ForzeeStereo",
    "sonic-pi-samples": _FOLDERS["Sonic Pi"],
    "lmms-common": _FOLDERS["LMMS"],
    "fluid-soundfont-gm": "sounds/sf2/FluidR3_GM.sf2",
    "musescore-general-soundfont": "sounds/sf3/MuseScore_General_Full.sf3",
    "opl3-soundfont": "sounds/sf2/OPL-3_FM_128M.sf2",
}


class _Sample(NamedTuple):
    kit: str
    label: str
    samples: Array
    rate: int


def _label(name: str) -> str:
    name = name.lower().replace("_", " ")
    return next((label for label, words in _NAMES.items() if re.search(words, name)), "")


def _from_hydrogen(share: Path) -> Iterator[_Sample]:
    for path in sorted(share.glob("hydrogen/data/drumkits/*/drumkit.xml")):
        for instrument in ElementTree.parse(path).iterfind(".//{*}instrument"):
            if label := _label(instrument.findtext("{*}name", "")):
                for layer in instrument.iterfind(".//{*}filename"):
                    file = path.parent / (layer.text or "")
                    if file.is_file():
                        yield _Sample(path.parent.name, label, *audio.read(file))


def _from_folders(share: Path) -> Iterator[_Sample]:
    for kit, folder in _FOLDERS.items():
        for path in audio.find_files(share / folder):
            if label := _label(path.stem):
                yield _Sample(kit, label, *audio.read(path))


def _from_soundfonts(share: Path) -> Iterator[_Sample]:
    notes, velocities = np.transpose([*product(general_midi.LABELS, _VELOCITIES)])
    times = (RING + 1) * np.arange(len(notes))
    for name, programs in _PROGRAMS.items():
        for program in programs:
            pattern = general_midi.Pattern(times, notes, velocities)
            played = soundfonts.play(pattern, share / "sounds" / name, program)
            for note, start in zip(notes, (times * fluidsynth.RATE).astype(int), strict=True):
                if (program, note) != (general_midi.ELECTRONIC_KIT, general_midi.CHINA):
                    sound = played[start : start + round(RING * fluidsynth.RATE)]
                    label = general_midi.KINDS.get(note, general_midi.LABELS[note])
                    yield _Sample(Path(name).stem, label, sound, fluidsynth.RATE)


def gather(share: Path, folder: Path) -> None:
    """Writes the samples, and `kits.csv`, which lists them."""
    for package, part in _PACKAGES.items():
        if not (share / part).exists():
            raise ValueError(f"there is no {share / part}; install Debian's {package}")
    folder.mkdir(parents=True)
    rows: list[tuple[str, str, str]] = []
    seen: set[bytes] = set()
    for sample in chain(_from_hydrogen(share), _from_folders(share), _from_soundfonts(share)):
        sound = clips.cut(sample.samples, sample.rate, RING)
        if not sound:
            continue
        # Kits share samples, and a soundfont may have one for all velocities.
        fingerprint = np.rint(8 * sound.samples[:4000:40]).astype(np.int8).tobytes()
        if fingerprint not in seen:
            seen.add(fingerprint)
            name = f"{len(rows):04}.flac"
            soundfile.write(folder / name, sound.samples, sound.rate, "PCM_24")
            rows.append((name, sample.label, sample.kit))
    (folder / "kits.csv").write_bytes(files.table(("path", "label", "group"), rows))
    console.say(f"{folder / 'kits.csv'}: {len(rows)} samples")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share", type=Path, help="where the packages' data is: /usr/share")
    parser.add_argument("folder", type=Path, help="a new folder to write into")
    with console.plain_errors():
        gather(**vars(parser.parse_args()))
