import contextlib
import io
import json

import ezc3d
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from rtctl.motion import JointSpec, describe, read_recording
from rtctl_safety.errors import InputError

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
tables = st.lists(st.tuples(*[st.floats(0.5, 1e3) | st.floats(-1e-5, -1e-9)] * 3), min_size=2, max_size=8)
NAMES = ["a.x", "a.y", "a.z"]
ROWS = [(i + 1.5, 2.0 * i, -3.0) for i in range(8)]


def tabbed(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def mot(rows, header="inDegrees=yes", names=NAMES):
    body = tabbed([["time", *names], *([i / 4, *row] for i, row in enumerate(rows))])
    return f"walk\nnRows={len(rows)}\n{header}\nendheader\n{body}".encode()


def trc(rows):
    header = [["PathFileType", 4], ["DataRate", "NumFrames", "Units"], [4, len(rows), "mm"]]
    header += [["Frame#", "Time", "a", "", ""], ["", "", "X1", "Y1", "Z1"], []]
    return tabbed([*header, *([i + 1, i / 4, *row] for i, row in enumerate(rows))]).encode()


def trajectory(rows, sec="sec", nanosec="nanosec"):
    stamps = [{sec: i // 4, nanosec: i % 4 * 250_000_000} for i in range(len(rows))]
    points = [{"positions": list(row), "time_from_start": stamp} for row, stamp in zip(rows, stamps, strict=True)]
    return {"joint_names": NAMES, "points": points}


def archive(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def times(rows):
    return np.arange(len(rows)) / 4


def columns(rows):
    return {"time": times(rows), **dict(zip(NAMES, np.array(rows, float).T, strict=True))}


def hdf5(buffer, rows):
    with h5py.File(buffer, "w") as file:
        file["log/qpos"], file["log/t"], file["images"] = (
            np.array(rows, float),
            times(rows),
            np.zeros((len(rows), 2, 2)),
        )
        file.attrs["joint_names"] = NAMES


def vicon(rows):
    header = [["Trajectories"], [4], ["", "", "a"], ["Frame", "Sub Frame", *"XYZ"], ["", "", *["mm"] * 3]]
    return tabbed([*header, *([i + 7, 0, *row] for i, row in enumerate(rows))]).replace("\t", ",").encode()


def motive(rows):
    header = [["Format Version", 1.23, "Total Exported Frames", len(rows), "Length Units", "Millimeters"], []]
    header += [
        ["", key, *[value] * 3] for key, value in [("Type", "Marker"), ("Name", "a"), ("ID", 1), ("", "Position")]
    ]
    header += [["Frame", "Time (Seconds)", *"XYZ"]]
    return tabbed([*header, *([i, i / 4, *row] for i, row in enumerate(rows))]).replace("\t", ",").encode()


WRITERS = {
    "vicon.csv": vicon,
    "motive.csv": motive,
    "a.parquet": lambda rows: saved(lambda file: pq.write_table(pa.table(columns(rows)), file)),
    "a.h5": lambda rows: saved(lambda file: hdf5(file, rows)),
    "a.npy": lambda rows: saved(
        lambda file: np.save(file, np.rec.fromarrays(columns(rows).values(), names=["t", *NAMES]))
    ),
    "a.mat": lambda rows: saved(
        lambda file: savemat(
            file, {"log": {"t": times(rows), "q": np.array(rows, float), "names": np.array(NAMES, object)}}
        )
    ),
    "display.yaml": lambda rows: yaml.dump({"trajectory": [{"joint_trajectory": trajectory(rows)}]}).encode(),
    "a.csv": lambda rows: mot(rows).split(b"endheader\n")[1],
    "a.mot": mot,
    "a.trc": trc,
    "ros2.yaml": lambda rows: yaml.dump(trajectory(rows)).encode() + b"---\n",
    "ros1.yml": lambda rows: json.dumps({"goal": {"trajectory": trajectory(rows, "secs", "nsecs")}}).encode(),
    "matrix.npz": lambda rows: archive(t=np.arange(len(rows)) / 4, q=rows, joint_names=NAMES),
    "columns.npz": lambda rows: archive(
        time=np.arange(len(rows)) / 4, **dict(zip(NAMES, np.transpose(rows), strict=True))
    ),
}
QUICK = [name for name in WRITERS if name != "a.mat"]  # which takes a process for each file


def test_a_matlab_file_is_read_back_exactly(save):
    recording = read_recording(save(WRITERS["a.mat"](ROWS), "a.mat"))
    assert [channel.name for channel in recording.channels] == NAMES
    assert_array_equal(np.transpose([channel.values for channel in recording.channels]), ROWS)


@pytest.mark.parametrize(("at", "byte"), [(128, 99), (145, 14), (176, 0), (177, 14)])
def test_a_damaged_matlab_file_is_refused_even_if_it_crashes_the_reader(save, at, byte):
    content = bytearray(saved(lambda file: savemat(file, {"t": np.arange(4.0), "q": np.ones(4)})))
    content[at] = byte
    with pytest.raises(InputError, match="damaged"):
        read_recording(save(bytes(content), "a.mat"))


@pytest.mark.parametrize("name", QUICK)
@seeded
@given(rows=tables)
def test_what_was_written_is_read_back_exactly(save, name, rows):
    recording = read_recording(save(WRITERS[name](rows), name))
    assert [channel.name for channel in recording.channels] == NAMES
    assert_array_equal(recording.time, np.arange(len(rows)) / 4)
    assert_array_equal(np.transpose([channel.values for channel in recording.channels]), rows)


@pytest.mark.parametrize("name", QUICK)
@seeded
@given(at=st.integers(0, 10**4), length=st.integers(0, 30), junk=st.text('\n\t,;"#-.:[{ e09x\xff', max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(save, name, at, length, junk):
    content = WRITERS[name](ROWS)
    at %= len(content)
    with contextlib.suppress(InputError):
        found = describe(save(content[:at] + junk.encode() + content[at + length :], name))
        assert json.loads(json.dumps(found, allow_nan=False))["samples"] > 0


@pytest.mark.parametrize("name", ["a.mot", "a.trc", "ros1.yml", "matrix.npz", "a.parquet", "a.npy"])
def test_a_file_that_knows_its_length_is_refused_when_cut(save, name):
    content = WRITERS[name](ROWS)
    for cut in range(1, len(content) - 40, 3):
        with pytest.raises(InputError, match="truncated"):
            read_recording(save(content[:cut], name))


def test_a_trc_cut_within_its_last_row_is_refused(save):
    with pytest.raises(InputError, match="truncated"):
        read_recording(save(trc(ROWS)[:-6], "a.trc"))


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        ("inDegrees=yes", np.pi / 180),
        ("inDegrees = No", 1),
        ("Angles are in degrees.", np.pi / 180),
        ("Angles are in radians.", 1),
        ("datarows 2", np.pi / 180),
    ],
)
def test_an_opensim_header_gives_the_unit_of_angles_but_not_of_lengths(save, load, header, factor):
    path = save(mot([(0, 0), (40, 0.9)], header, ["knee", "pelvis_ty"]), "a.mot")
    assert_allclose(load(path, "knee", JointSpec("pelvis_ty", "m")).positions[1], [40 * factor, 0.9])


@pytest.mark.parametrize("header", ["version=1", "datarows 2"])
def test_small_opensim_angles_without_a_flag_are_ambiguous(save, load, header):
    with pytest.raises(InputError, match=r"degrees or radians.*reference\.unit"):
        load(save(mot([(0,), (1,)], header, ["knee"]), "a.mot"))


@pytest.mark.parametrize("count", [b"nRows=3", b"nRows=9", b"nRows=50\nrange 0 1.75"])
def test_a_wrong_row_count_is_noted(save, count):
    recording = read_recording(save(mot(ROWS).replace(b"nRows=8", count), "a.mot"))
    assert len(recording.time) == 8
    assert "the header counts" in recording.notes[-1]


def test_a_marker_comes_in_metres_and_is_nan_where_hidden(save):
    recording = read_recording(save(trc([(1000, 20, 0), (0, 0, 0), ("", "", ""), ()]), "a.trc"))
    assert_allclose(recording.marker("a"), [[1, 0.02, 0], *[[np.nan] * 3] * 3])


def test_a_marker_without_a_unit_needs_one(save):
    recording = read_recording(save("time,tool_x,tool_y,tool_z\n0,1,2,3\n"))
    with pytest.raises(InputError, match=r"reference\.unit"):
        recording.marker("tool")
    assert_allclose(recording.marker("tool", "cm"), [[0.01, 0.02, 0.03]])


def test_an_archive_may_be_transposed_and_state_its_unit(save):
    q = np.transpose(ROWS)
    recording = read_recording(save(archive(t=np.arange(8), q=q, qd=2 * q, names=NAMES, unit="deg"), "a.npz"))
    assert (recording.channel("a.y").unit, recording.channel("a.y.qd").unit) == ("deg", "unknown")
    assert_array_equal(recording.channel("a.y").values, q[1])


def test_an_archive_is_never_unpickled(save):
    with pytest.raises(InputError, match="array 'q': is not a plain array"):
        read_recording(save(archive(t=[0, 1], q=np.array([{}, {}])), "a.npz"))


def test_a_trajectory_point_with_too_few_positions_is_refused(save):
    with pytest.raises(InputError, match="sample 2: 2 positions for 3 joint names"):
        read_recording(save(yaml.dump(trajectory([(1, 2, 3), (1, 2)])), "a.yaml"))


@pytest.mark.parametrize(("old", "new"), [(b"Time\ta", b"a\tTime"), (b"\t\tX1\tY1\tZ1\n", b"")])
def test_a_trc_header_of_another_shape_is_refused(save, old, new):
    with pytest.raises(InputError, match="line 4: expected Frame#, Time"):
        read_recording(save(trc(ROWS).replace(old, new), "a.trc"))


def write_c3d(path, points):
    file = ezc3d.c3d()
    for key, value in {"RATE": [50], "LABELS": ["hand", "foot"], "UNITS": ["mm"]}.items():
        file["parameters"]["POINT"][key]["value"] = value
    file["data"]["points"] = points
    file.write(str(path))
    return path


def test_a_c3d_too_long_for_its_header_is_not_cut_short_in_silence(tmp_path):
    with pytest.raises(InputError, match="only 65535 of about"):
        read_recording(write_c3d(tmp_path / "long.c3d", np.ones((4, 2, 66_000))))


def test_c3d_markers_are_read_and_a_cut_file_is_refused(save):
    points = np.random.default_rng(0).uniform(-900, 900, (4, 2, 100))
    points[:3, 1, 5] = np.nan
    path = write_c3d(save("", "a.c3d"), points)
    recording = read_recording(path)
    assert_allclose(recording.time, np.arange(100) / 50)
    assert_allclose(recording.marker("foot"), points[:3, 1].T / 1000, rtol=1e-6)
    content = path.read_bytes()
    for cut in range(1, len(content) - 512, 97):
        with pytest.raises(InputError, match="truncated"):
            read_recording(save(content[:cut], "cut.c3d"))
