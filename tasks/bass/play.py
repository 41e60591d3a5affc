"""Writes a new bass line for a MIDI song, for every song in a folder, or for a chord chart."""

import argparse
from pathlib import Path

from tasks.bass.style import STYLES
from tasks.common import console


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reservoir-torch bass play",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="PARTS are numbers as printed, or text in track names, with commas between: 2,piano"
        + "\n\nstyles:"
        + "".join(f"\n  {name:12}{meaning}" for name, meaning in STYLES.items()),
    )
    add = parser.add_argument
    add("song", type=Path, nargs="?", help="a MIDI file or a folder; none, for --chords alone")
    add("-o", "--output", type=Path, required=True, help="a folder, or for one song a .mid file")
    add("--model", type=Path, help="one that you trained; the shipped one by default")
    add("--style", metavar="NAME", help="see below; by default, one that suits the band")
    add("--like", type=Path, metavar="FILE", help="play in the style of this song's bass")
    add(
        "--continue",
        action="store_true",
        dest="carry_on",
        help="keep the song's bass, and carry its riff on to the end",
    )
    add("--bars", metavar="17-24", help="rewrite only these bars")
    add("--chords", metavar="CHART", help='such as "C G/B Am7 F", a bar each, or a text file')
    add("--tempo", type=float, metavar="BPM", help="for chords without a song; 120 by default")
    add("--metre", metavar="3/4", help="for chords without a song; 4/4 by default")
    add("--seed", type=int, default=0, help="another seed gives another take")
    add("--takes", type=int, default=1, help="how many versions; each in another groove")
    add("--temperature", type=float, default=1, help="0 is the safest line; above 1 is freer")
    add("--density", type=float, default=1, help="0.5 keeps the stronger half; above 1 adds notes")
    add("--keep-bass", action="store_true", help="leave the old bass in, beside the new one")
    for role, meaning in (
        ("bass", "to replace"),
        ("band", "to follow"),
        ("drums", "that are drums"),
    ):
        add(f"--{role}", type=_words, metavar="PARTS", help=f"the parts {meaning}")
    add("--wav", action="store_true", help="also write a preview to listen to")
    add("--soundfont", type=Path, help="a .sf2 file for the preview; implies --wav")
    add("--force", action="store_true", help=console.FORCE_HELP)
    return parser


if __name__ == "__main__":
    with console.plain_errors():
        options = _parser().parse_args()
        from tasks.bass.playing import play  # only now, so that --help answers at once

        play(options)
