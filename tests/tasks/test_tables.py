import csv

import numpy as np
import pretty_midi
import pytest
from drum_audio import RATE, hit, write
from hypothesis import given
from hypothesis import strategies as st

from tasks.common.console import Skipped
from tasks.common.tables import Table
from tasks.drums import corpus
from tasks.drums.transcriber.annotations import read_truth
from tasks.drums.transcriber.takes import annotated
from tasks.mapping import recordings


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content):
        path = tmp_path_factory.getbasetemp() / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "time,label\n0.5,kick\n1.25,snare\n",
        "\ufeffMy take\r\n\r\nLabel;Time (s);x\r\nKICK;0,5;\r\n;;\r\n Snare ;1,25;\r\n",
        "0.500000 \t KD \n1.250000 \t SD \n",
        "0.5\t0.6\tkick\n1.25\t1.25\tsnare\n",
        "take 3\n0.5 36\n1.25 38",
        'sep=;\ntime;label\n"0.5";"bd"\ntime;label\n1.25E0;sd\n',
        "0.500000\t0.500000\t36\n1.250000\t1.300000\t38\n",
        "0.500000\t1.000000\t36\n1.250000\t2.000000\t38\n",
        "0.500000\t40.000000\t36\n1.250000\t40.000000\t38\n",
        "0,500000\t0,600000\tkick\n\\\t60,000000\t90,000000\n1,250000\t1,250000\t38\n",
        "0.5 36 100\n1.25 38 90\n",
        "0.500000\t36.000000\t100.000000\n1.250000\t38.000000\t90.000000\n",
        "time,note\n0.5,36.0\n1.25,38.0\n",
        "5.000e-01 3.600e+01\n1.250e+00 3.800e+01\n",
        "# time note velocity\n0.5 36 100\n1.25 38 90\n",
        "0,5 kick\n1,25 snare\n",
        "0.5 bass drum\n1.25  snare drum \n",
        "0.5 bass drum 100\n1.25 snare 90\n",
        "time label\n0,5 bass drum\n1,25 snare\n",
        ",onset_time,drum_type\n0,0.5,kick\n1,1.25,snare\n",
        "#,Name,Start,End,Length\nM1,kick,0.5,,\nM2,snare,1.25,,\n",
        "Start time and label of each hit\n0.5\tkick\n1.25\tsnare\n",
        "when,what\n0.5,kick\n1.25,snare\n",
        'time,label,remark\n0.5,kick,"soft,\nlate"\n1.25,"snare" ,14" shell\n',
    ],
)
def test_annotations_as_people_save_them(saved, text):
    times, labels, *_ = read_truth(saved(text))
    assert (times.tolist(), labels.tolist()) == ([0.5, 1.25], ["kick", "snare"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,label\n0.5,kick\nsoon,snare\n", "line 3: time is 'soon'"),
        ("time,label\n0.5,\n", "line 2: the label is missing"),
        ("time,label\n-1,kick\n", "negative"),
        ("time,label\nnan,kick\n", "not a number"),
        ("time;label\n1,250;kick\n", "decimals or thousands"),
        ("time,label,Time\n1,kick,2\n", "more than one column"),
        ("just words\n", "no lines of a time"),
        (b"PK\3\4\0\0", "line 1: it has a zero byte"),
        (b"0.5,\x81\x8d", "not text in UTF-8"),
        ("0.500000\t0.500000\tkick\n1.000000\t1.000000\t\n", "line 2: the label is missing"),
        ("1.000000\t1.000000\t\n", "line 1: the label is missing"),
        ("0.5,0.6\n", "line 1: the label is 0.6"),
        ("0.5,1,36\n1.5,2,38\n", "line 1: .* may be end times or labels"),
        ("0,0.5,kick\n1,0.75,snare\n", "line 1: .* may be row numbers"),
        ("1,kick,0.5\n2,snare,0.75\n", "line 1: .* may be row numbers"),
        ("hit,when,what\n1,0.5,kick\n", r"line 1: in hit \| when \| what"),
        ("index,label\n0,kick\n1,snare\n", "line 1: .* is row numbers"),
        ("level,when,what\n0.9,0.5,kick\n", "line 1: .* not clear"),
        ("time,velocity\n0.5,38\n", "line 1: .* not clear"),
        ("Time (ms),label\n500,kick\n", "line 1: the times must be seconds"),
        ("#,Name,Start\nM1,kick,1.2.00\n", "line 2: Start is '1.2.00'"),
        ('"time" "label"\n"1" 0.5 "kick"\n', "line 2: it has more cells"),
        ("time,label\n0,5,kick\n", "line 2: it has more cells"),
        ("0.5 tom 1\n1.0 tom 2\n", "line 1: .* may end the label"),
        ("0.5s\tgong\n1.0\tsnare\n", "line 1: the time is '0.5s'"),
        ("O.5,kick\n1.0,snare\n", "line 1: the time is 'O.5'"),
        ('time,label\n0.5,"kick\n1.0,snare\n', "line 2: a quote is not closed"),
        ('time,label\n0.5,kick\n1.0,"snare', "line 3: a quote is not closed"),
        ('0.5\t"kick\n1.0\t"snare\n1.5\tkick\n', "line 1: a quote is not closed"),
        pytest.param('0.5,"kick\n' + "1,kick\n" * 20000, "line 1: a quote", id="long quote"),
        pytest.param("0.5,kick\n" + "x" * 200000, "line 2: a cell is too long", id="long cell"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_truth(saved(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["cloche à vache", "crème", "cajón", "não", "€", "“fuß”"])
@pytest.mark.parametrize(
    "before", ["", "time\tlabel\r\n" + "0.5\tkick\r\n" * 999], ids=["1", "1000"]
)
def test_excels_encodings_read_alike(saved, encoding, label, before):
    labels = read_truth(saved(f"{before}1\t{label}".encode(encoding))).labels
    assert labels[-1] == label


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t0.5\t808 clap\n1\t1\tFloor Tom\n2\t2\ttom 1\n3\t3\t56\n",
        "0.5 808 clap\n1 floor tom\n2 tom 1\n3 56.0\n",
    ],
)
def test_labels_of_ones_own_stay_whole(saved, text):
    assert read_truth(saved(text)).labels.tolist() == ["808 clap", "floor tom", "tom 1", "56"]


@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=2), min_size=1),
    st.sampled_from([",.", ";,", "\t.", "\t,", "|."]),
)
def test_numbers_come_back_as_they_were_written(saved, rows, marks):
    with open(path := saved(""), "w", newline="") as file:
        cells = [[f"{value:.17e}".replace(".", marks[1]) for value in row] for row in rows]
        csv.writer(file, delimiter=marks[0]).writerows([["a", "b"], *cells])
    assert Table.read(path, lambda names: names == ["a", "b"]).numbers([0, 1]) == rows


@given(st.lists(st.sampled_from([*'01.,;\t\n\r"- e\0', "time", "label", "kick"])).map("".join))
def test_any_text_is_read_or_refused(saved, text):
    try:
        times, labels, *_ = read_truth(saved(text))
    except ValueError as error:
        assert "table.csv" in str(error)
    else:
        assert len(times) == len(labels) and (times >= 0).all()


@given(st.lists(st.sampled_from([*'012.,,;\t\n\n"# ', "in", "out", "t", "take"])).map("".join))
def test_any_recording_is_read_or_refused(saved, text):
    try:
        takes = recordings.read(saved(text), 1).takes
    except ValueError as error:
        assert "table.csv" in str(error) or "both an input and a target" in str(error)
    else:
        assert all(len(take.inputs) == len(take.targets) > 0 for take in takes)


def test_every_kind_of_annotation_is_found_and_checked(tmp_path, capsys):
    for name, is_drum in (("a.KAR", True), ("piano.mid", False)):
        song = pretty_midi.PrettyMIDI()
        song.instruments = [pretty_midi.Instrument(0, is_drum)]
        song.instruments[0].notes = [pretty_midi.Note(90, 36, 0.5, 0.6)]
        song.write(str(tmp_path / name))
    (tmp_path / "b.wav.csv").write_text("0.5,snare")
    (tmp_path / "late.txt").write_text("500,snare")
    for name in ("a", "b", "late", "piano"):
        write(tmp_path / f"{name}.wav", np.zeros(RATE))
    assert [take.truth.labels.tolist() for take in annotated(tmp_path, Skipped())] == [
        ["kick"],
        ["snare"],
    ]
    errors = capsys.readouterr().err
    assert "ends at 1.0 s, but has a hit at 500 s" in errors and "but no drums" in errors


def test_a_manifest_from_excel(tmp_path):
    write(tmp_path / "cajón.wav", hit("tom"))
    rows = "My kit;;\r\n;Path;Label\r\n0;cajón.wav;Cajón  alto\r\n1;cajón.wav;cajón alto.\r\n"
    (path := tmp_path / "kit.csv").write_bytes(rows.encode("cp1252"))
    assert [one.label for one in corpus.load(path, 0.1, Skipped())] == ["cajón alto"] * 2


@pytest.mark.parametrize(
    ("text", "given", "inputs", "targets"),
    [
        ("in1_x,in1_y,in2,out1\n1,2,3,4\n5,6,7,8", None, ["in1_x", "in1_y", "in2"], ["out1"]),
        ("Unnamed: 0,in1,cutoff\n0,2,3\n1,6,7", None, ["in1"], ["cutoff"]),
        (",Unnamed: 0,x,y\n0,7,2,3\n1,4,6,7", 1, ["x"], ["y"]),
        ("in1,cutoff,\n1,2,0.5\n3,4,0.2", None, ["in1"], ["cutoff", "column 3"]),
        ("x,,z\n1,0,2\n3,1,4", 2, ["x", "column 2"], ["z"]),
        ("take,step,x,y\n1,0,1,2\n1,1,3,4\n2,0,5,6\n2,1,7,8", 1, ["x"], ["y"]),
        ("time,x,y\n0,1,2\n0,3,4\n1,5,6\n2,5,6\n0,7,8", 1, ["x"], ["y"]),
        ("# in1 out1\n1 2\n3 4", None, ["in1"], ["out1"]),
        ("0,5 1,5\n2,5 3,5", 1, ["column 1"], ["column 2"]),
        ("when,in1,out1\n1 May 2026,1,2\n2 May 2026,3,4", None, ["in1"], ["out1"]),
    ],
)
def test_a_recordings_columns_are_its_signals(saved, text, given, inputs, targets):
    recording = recordings.read(saved(text), given)
    assert (recording.inputs, recording.targets) == (inputs, targets)


@pytest.mark.parametrize(
    ("text", "given", "cause"),
    [
        ("in1,pressure,out1\n1,2,3\n4,5,6", None, "whether pressure"),
        ("x,out1,cutoff\n1,2,3\n4,5,6", 1, "whether cutoff"),
        ("in1,time,feedback\n1,5,3\n4,2,6\n4,7,6", None, "time falls as well as rises"),
        ("x,y,gate\n1,2,on\n3,4,off", 1, "line 2: gate is 'on'"),
        ("x,index,y\n1,5,1\n2,,1\n3,2,1", 2, "line 3: index is empty"),
        ("x,y\n1,2,3\n2,4,5", 1, "line 2: it has more than 2 cells"),
        ("1,2\n3,4,5\n6,7,8", 1, "line 1: column 3 is empty"),
        ('in,out,remark\n1,2,\n3,4,"a\n5,6,\n', None, "line 3: a quote is not closed"),
    ],
)
def test_no_signal_or_row_of_a_recording_vanishes(saved, text, given, cause):
    with pytest.raises(ValueError, match=cause):
        recordings.read(saved(text), given)


def test_columns_that_are_left_out_are_named(saved, capsys):
    assert recordings.read(saved("x,y,out1\n1,2,3\n4,5,6"), ["x"]).targets == ["out1"]
    assert recordings.read(saved("x,z,remark\n1,2,good\n4,5,"), 1).targets == ["z"]
    errors = capsys.readouterr().err
    assert "the column y of" in errors and "the column remark of" in errors


def test_a_last_row_of_totals_is_no_step(tmp_path):
    (path := tmp_path / "take.csv").write_text("time,x,y\n0,1,2\n1,3,4\n2,5,6\nTotal:,9,12\n")
    (take,) = recordings.read(path, ["x"], ["y"]).takes
    assert take.targets.tolist() == [[2], [4], [6]]
