"""Turns a drum recording, or each one in a folder, into timed hits: NAME.csv and NAME.mid."""

from tasks.common import console
from tasks.drums import arguments
from tasks.drums.transcriber.grid import NOTE_VALUES

if __name__ == "__main__":
    parser = arguments.parser("transcribe", __doc__, "the folder to write into")
    add = parser.add_argument
    add("--tempo", type=float, help="of the MIDI file's bars; found from the hits by default")
    add("--downbeat", type=float, help="seconds at which any bar starts; found, or 0 with --tempo")
    add("--quantise", "--quantize", action="store_true", help="move the MIDI notes onto the grid")
    add("--grid", type=int, choices=NOTE_VALUES, help="quantise to so many steps in a bar")
    add("--threshold", type=float, help="the least confidence; lower finds more")
    with console.plain_errors():
        options = parser.parse_args()
        # Only now, so that --help answers at once.
        from tasks.drums.transcriber.transcribing import transcribe

        transcribe(options)
