import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.common.tables import Table
from tasks.drums.transcriber.takes import read_annotation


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
    ],
)
def test_annotations_as_people_save_them(saved, text):
    times, labels = read_annotation(saved(text))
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
        ("time,label\n1,caf\xe9".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_annotation(saved(text))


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
        times, labels = read_annotation(saved(text))
    except ValueError as error:
        assert "table.csv" in str(error)
    else:
        assert len(times) == len(labels) and (times >= 0).all()
