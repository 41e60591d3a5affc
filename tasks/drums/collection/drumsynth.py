"""LMMS's DrumSynth patches, many of which copy a drum machine, as LMMS itself plays them."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import Element, ElementTree, SubElement

from tasks.drums import clips
from tasks.drums.collection import names
from tasks.drums.collection.sample import OTHER, Sample, each_second, installed

_BAR = 192  # ticks; each patch has a bar of a second to itself
_TEMPO = 240
_OTHERS = {
    "instrument": ("synth lead", "instrument"),
    "misc_synth": ("synth lead", "instrument"),
    "misc_fx": ("effect", "effect"),
    "effects": ("effect", "effect"),
}


def _play(patches: Sequence[Path]) -> list[clips.Sound | None]:
    project = Element("lmms-project", version="1.0", creatorversion="1.2.2", type="song")
    SubElement(project, "head", bpm=str(_TEMPO), mastervol="25")
    tracks = SubElement(SubElement(project, "song"), "trackcontainer", type="song")
    track = SubElement(tracks, "track", type="2", name="patches")
    SubElement(track, "sampletrack", vol="100")
    for place, patch in enumerate(patches):
        SubElement(
            track, "sampletco", pos=str(place * _BAR + 10), len="168", src=str(patch.absolute())
        )
    with TemporaryDirectory() as folder:
        song = Path(folder, "patches.mmp")
        take = Path(folder, "patches.wav")
        ElementTree(project).write(song, xml_declaration=True)
        command = ["lmms", "--allowroot", "render", str(song), "-a", "-o", str(take)]
        settings = os.environ | {"HOME": folder, "QT_QPA_PLATFORM": "offscreen"}
        subprocess.run(command, check=True, capture_output=True, env=settings)
        return each_second(take, len(patches))


def patches(share: Path) -> Iterator[Sample]:
    """Those whose name or folder tells what they are."""
    paths = installed(share, "lmms/samples/drumsynth/*/*.ds")
    for path, sound in zip(paths, _play(paths), strict=True):
        folder = path.parent.name
        name = f"drumsynth-{folder}-{path.stem}"
        if folder in _OTHERS:
            yield Sample(name, OTHER, *_OTHERS[folder], sound)
        elif label := names.drum_of(path.stem):
            group = "drumsynth misc" if folder.startswith("misc") else "drumsynth machines"
            yield Sample(name, label, group, names.kind_of(label, path.stem), sound)
        elif family := names.percussion_of(path.stem):
            yield Sample(name, OTHER, family, "percussion", sound)
