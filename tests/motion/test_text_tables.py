import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rtctl.motion import describe, read_recording, size
from rtctl.motion.formats import rows
from rtctl_safety.errors import InputError

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
finite = st.floats(-1e6, 1e6)
CLEAN = "time,knee,hip\n" + "".join(f"{i / 100:.4f},{i / 7:.4f},{-i / 10:.4f}\n" for i in range(12))


@st.composite
def saved_tables(draw):
    """A table of numbers, and its bytes as someone might have saved it."""
    values = draw(st.lists(st.tuples(finite, finite), min_size=2, max_size=15))
    table = np.column_stack([np.arange(len(values)) / 100, values])
    separator = draw(st.sampled_from([",", ", ", ";", "\t", "|", " ", "   "]))
    quote = draw(st.sampled_from(["", '"']))
    decimal = draw(st.sampled_from(".,")) if quote or "," not in separator else "."
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    cells = [[case(name) for name in ("time", "knee", "hip")]]
    cells += [[repr(value).replace(".", decimal) for value in row] for row in table.tolist()]
    if draw(st.booleans()):
        cells = [[*row, "walking" if i else "note"] for i, row in enumerate(cells)]
    if draw(st.booleans()):
        cells.insert(1, ["s", "rad", "rad"])
    order = draw(st.sampled_from([(0, 1, 2), (2, 1, 0), (1, 0, 2)]))
    cells = [[*(row[i] for i in order), *row[3:]] for row in cells]
    ending = draw(st.sampled_from(["", separator]))
    lines = [separator.join(quote + cell + quote for cell in row) + ending for row in cells]
    for _ in range(draw(st.integers(0, 2))):
        lines.insert(draw(st.integers(0, len(lines))), draw(st.sampled_from(["", "  ", separator * 2, "# lap"])))
    titles = ["Trial 3, left leg", "sep=;", "Rate,100", "Time,12:30", "2024", "time of day: 10", "a;b;c;d;e"]
    lines = draw(st.lists(st.sampled_from(titles), max_size=2)) + lines + draw(st.sampled_from([[], [""]]))
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines)
    return table, text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@seeded
@given(saved=saved_tables())
def test_a_table_reads_the_same_however_it_was_saved(save, saved):
    table, content = saved
    recording = read_recording(save(content))
    found = [recording.time, recording.channel("knee").values, recording.channel("hip").values]
    assert_array_equal(np.column_stack(found), table)
    assert len(recording.channels) == 2


def test_a_cut_anywhere_inside_a_row_is_refused(save):
    for cut in range(CLEAN.index("0.0200"), len(CLEAN)):
        if "\n" not in CLEAN[cut - 1 : cut + 1]:
            with pytest.raises(InputError, match="truncated"):
                read_recording(save(CLEAN[:cut]))


def test_a_short_last_number_is_whole_where_zeros_are_trimmed(save):
    assert describe(save("time,knee\n0,0.25\n0.1,0.75\n0.2,1.25\n0.3,1.75\n0.4,2"))["samples"] == 5


@pytest.mark.parametrize("block_cells", [4, 8, 20_000])
def test_text_and_empty_cells_survive_in_any_block(save, monkeypatch, block_cells):
    monkeypatch.setattr(rows, "_BLOCK_CELLS", block_cells)
    text = "time_s,stage,J.position,J.command\n"
    text += '0,approach,1,\n.1,motion,2,5\n.2,"a,\nb",n/a,6\n.3,,4,\n.4,return,5,7\n'
    recording = read_recording(save(text))
    assert recording.text["stage"].tolist() == ["approach", "motion", "a, b", "", "return"]
    assert_array_equal(recording.channel("J.position").values, [1, 2, np.nan, 4, 5])
    assert_array_equal(recording.channel("J.command").values, [np.nan, 5, 6, np.nan, 7])
    assert recording.place(4).endswith("line 7")


@pytest.mark.parametrize("header", ["# time,knee", "%time,knee", "t,knee", "Time (s),Knee\uff08rad\uff09"])
def test_headers_of_common_tools(save, header):
    recording = read_recording(save(f"{header}\n0,1\n0.1,2\n"))
    assert_array_equal(recording.channel("knee").values, [1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("time,knee\n", "line 1: expected a header"),
        ("0,1\n0.1,2\n", "among column 1, column 2.*sample_rate_hz"),
        ("time,knee\n0,1\n0.1,oops\n0.2,3\n", "line 3: 'oops' in column 'knee'"),
        ("time,knee\n0,1\n0.1,(2)\n0.2,(3)\n", r"line 3: '\(2\)'"),
        ("time,knee\n0,1\n0.1,1_0\n", "line 3"),
        ("time,knee\n0,1\n#REF!,2\n0.2,3\n", "line 3: '#REF!'"),
        ("time,knee\nnan,1\n0.1,2\n", "line 2: the time is missing"),
        ("time,knee\n0,1\n0.2,2\n0.1,3\n", "line 4: time runs backward"),
        ("time,knee\n0,0,1,5\n0,1,2,5\n", "line 2: 4 cells"),
        ("time,knee,hip\n0,1,2\n0.1,2\n0.2,3,4\n", "line 3: 2 cells"),
        ("time,knee\n12:00:01,1\n12:00:02,2\n", "line 2: column 'time' holds text"),
        ("frame,knee\n0,1\n1,2\n", "reference.time_column"),
        ("time,time,knee\n0,5,1\n0.1,6,2\n", "repeated"),
        ("time,knee\n0,1\n100,2\n200,3\n", "milliseconds.*reference.time_unit"),
        ("time;knee\n0;1,250\n1;2,500\n", "reference.decimal"),
        ("time,knee\n0,1\n\0\0\0", "line 3: binary"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_cause(save, text, message):
    with pytest.raises(InputError, match=rf"motion\.csv.*{message}"):
        read_recording(save(text))


@pytest.mark.parametrize(
    ("text", "options", "time", "knee"),
    [
        ("time,knee\n0,1\n100,2\n", {"time_unit": "ms"}, [0, 0.1], [1, 2]),
        ("time [ms],knee\n0,1\n100,2\n", {}, [0, 0.1], [1, 2]),
        ("time,knee\nms,-\n0,1\n100,2\n", {}, [0, 0.1], [1, 2]),
        ("clock_us,knee\n0,1\n100,2\n", {"time_column": "clock"}, [0, 1e-4], [1, 2]),
        ("knee\n1\n2\n", {"sample_rate_hz": 50}, [0, 0.02], [1, 2]),
        ("time;knee\n0;1,250\n1;2,500\n", {"decimal": ","}, [0, 1], [1.25, 2.5]),
        ("time;knee\n0;1,250\n1;2,500\n", {"decimal": "."}, [0, 1], [1250, 2500]),
        ("time;knee\n0;1.250,5\n1;\u22122,5\n", {}, [0, 1], [1250.5, -2.5]),
    ],
)
def test_a_key_or_the_file_settles_what_is_ambiguous(save, text, options, time, knee):
    recording = read_recording(save(text), **options)
    assert_array_equal([recording.time, recording.channel("knee").values], [time, knee])


def test_describe_keeps_the_files_units_and_leaves_out_time(save):
    assert describe(save("time,knee (°),rail_mm,spare\n2,10,,\n2.5,-30,4,\n")) == {
        "samples": 2,
        "duration_s": 0.5,
        "channels": [
            {"name": "knee", "unit": "deg", "min": -30, "max": 10},
            {"name": "rail_mm", "unit": "mm", "min": 4, "max": 4},
            {"name": "spare", "unit": "unknown", "min": None, "max": None},
        ],
    }


def test_files_past_the_limits_are_refused(save):
    with (huge := save("", "huge.csv")).open("wb") as file:
        file.truncate(size.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"too large.*bytes"):
        read_recording(huge)
    huge.unlink()
    with pytest.raises(InputError, match=r"too large.*columns"):
        read_recording(save("time" + ",a" * 20_000 + "\n0" + ",1" * 20_000))


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=path.name):
            read_recording(path)
