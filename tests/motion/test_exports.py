"""What other programs write, beyond the plain tables of test_formats.py."""

import gzip
import json
import pickle

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

import rtctl
from rtctl.motion import JointSpec, describe, read_recording
from rtctl_safety.errors import InputError
from tests.rigs import swing, write_experiment

BVH = """HIERARCHY
ROOT Hips
{ OFFSET 0 0 0
  CHANNELS 2 Xposition Zrotation
  JOINT Left Leg
  { OFFSET 0 1 0
    CHANNELS 1 Xrotation
    End Site { OFFSET 0 1 0 }
  }
}
MOTION
Frames: 4
Frame Time: .5
""" + "".join(f"{i} {2 * i} {30 * i}\n" for i in range(4))
VICON = """Devices
200
,,Plate - Force
Frame,Sub Frame,Fz
,,N
1,0,5
1,1,6
2,0,7

Trajectories
100
,,Rig:Tip,,,Rig:Mid,,
Frame,Sub Frame,X,Y,Z,X,Y,Z
,,mm,mm,mm,mm,mm,mm
1,0,1,2,3,4,5,6
2,0,1,2,3,,,
"""
MOTIVE = """Format Version,1.23,Rotation Type,XYZ,Length Units,Meters

,Type,Rigid Body,Rigid Body,Rigid Body Marker,Marker
,Name,Box,Box,Box:One,Box:One
,ID,1,1,2,3
,,Rotation,Position,Position,Position
Frame,Time (Seconds),X,X,X,X
0,0.0,90,1,2,3
1,0.5,90,1,2,3
"""


def titles(recording):
    return [(channel.name, channel.unit) for channel in recording.channels]


@pytest.mark.parametrize(
    "text", ["0,1.5\n1,2.5\n", "0;1,5;\n1;2,5;\n", "# log\n0 1,5\n1 2,5\n", "Swing\n0, 1.5\r\n1, 2.5"]
)
def test_columns_without_a_header_are_numbered(save, text):
    timed = read_recording(save(text), time_column="column 1")
    assert_array_equal([timed.time, timed.channel("column 2").values], [[0, 1], [1.5, 2.5]])
    assert len(read_recording(save(text), sample_rate_hz=50).channels) == 2


def test_a_vicon_export_has_sections_with_their_own_rates(save):
    markers, forces = read_recording(save(VICON)), read_recording(save(VICON), topic="Devices")
    assert_allclose(markers.marker("Rig:Mid"), [[0.004, 0.005, 0.006], [np.nan] * 3])
    assert_allclose(markers.time, [0, 0.01])
    assert_allclose([forces.time, forces.channel("Plate - Force.Fz").values], [[0, 0.005, 0.01], [5, 6, 7]])


def test_a_motive_export_keeps_rotations_and_solved_markers_apart(save):
    found = [("Box.rotation.x", "deg"), ("Box.x", "m"), ("Box:One.solved.x", "m"), ("Box:One.x", "m")]
    assert titles(read_recording(save(MOTIVE))) == found


def test_bvh_has_degrees_and_lengths_without_a_unit(save, load):
    motion = load(path := save(BVH, "a.bvh"), columns={"knee": "Left Leg.Xrotation"})
    assert_allclose([motion.time, motion.positions[:, 0]], np.outer([0.5, np.pi / 6], range(4)))
    with pytest.raises(InputError, match="has no unit"):
        load(path, JointSpec("Hips.Xposition", "m"))
    with pytest.raises(InputError, match="truncated"):
        read_recording(save(BVH.partition("2 4 60")[0], "a.bvh"))


def test_a_deepmimic_frame_lasts_until_the_next(save):
    frames = [[duration, *range(43)] for duration in (0.1, 0.3, 0)]
    clip = read_recording(save(text := json.dumps({"Loop": "wrap", "Frames": frames}), "walk.txt"))
    assert_allclose(clip.time, [0, 0.1, 0.4])
    assert [clip.channel(name).values[0] for name in ("right_knee", "right_elbow", "left_knee")] == [19, 28, 33]
    with pytest.raises(InputError, match="truncated"):
        read_recording(save(text[:-9], "walk.txt"))


@pytest.mark.parametrize("stamp", [{}, {"time_from_start": {"sec": 0, "nanosec": 0}}])
def test_waypoints_without_times_take_a_rate(save, stamp):
    plans = [
        {"joint_names": ["knee"], "points": [{"positions": [n], **stamp} for n in range(count)]} for count in (2, 3)
    ]
    path = save(yaml.dump({"trajectory": [{"joint_trajectory": plan} for plan in plans]}), "plan.yaml")
    for options, key in [({}, "topic"), ({"topic": "#2"}, "sample_rate_hz")]:
        with pytest.raises(InputError, match=f"reference.{key}"):
            read_recording(path, **options)
    assert_array_equal(read_recording(path, topic="#2", sample_rate_hz=2).time, [0, 0.5, 1])


def test_a_repeated_time_is_dropped_only_at_nearly_the_same_position(save, load):
    assert len(load(save("time,knee\n0,0\n1,0.5\n2,1\n2,1.00001\n")).time) == 3
    with pytest.raises(InputError, match="the time repeats"):
        load(save("time,knee\n" + "".join(f"{i // 2 / 1000},{i / 4000}\n" for i in range(4000))))


def test_an_hdf5_episode_without_time_is_listed_and_needs_a_rate_to_play(tmp_path, load):
    with h5py.File(path := tmp_path / "episode.hdf5", "w") as file:
        file["observations/qpos"], file["observations/images/top"] = np.eye(3, 2), np.zeros((3, 20_000), np.uint8)
    found = describe(path)
    assert (found["samples"], found["duration_s"], len(found["channels"])) == (3, None, 2)
    with pytest.raises(InputError, match="sample_rate_hz"):
        load(path, "qpos[0]")
    assert load(path, "qpos[0]", sample_rate_hz=50).time[-1] == 0.04


def test_a_matlab_file_of_version_7_3_is_stored_by_columns(tmp_path):
    with h5py.File(path := tmp_path / "new.mat", "w", userblock_size=512) as file:
        names = np.array([list(b"hip "), list(b"knee")], np.uint16)
        for key, array, kind in [
            ("q", np.eye(3, 2), b"double"),
            ("fs", [[10.0]], b"double"),
            ("names", names, b"char"),
        ]:
            file.create_dataset(key, data=np.transpose(array)).attrs["MATLAB_class"] = np.bytes_(kind)
    path.write_bytes(b"MATLAB 7.3" + path.read_bytes()[10:])
    recording = read_recording(path)
    assert_allclose([recording.time, recording.channel("knee").values], [[0, 0.1, 0.2], [0, 1, 0]])


@pytest.mark.parametrize("place", ["set", "set/data/chunk-000/file-001.parquet"])
def test_a_lerobot_episode_runs_and_its_logbook_stands_alone(tmp_path, place):
    (time, positions), root = swing(), tmp_path / "rig/set"
    for folder in ("meta", "data/chunk-000"):
        (root / folder).mkdir(parents=True)
    features = {key: {"names": ["shoulder.pos"]} for key in ("action", "observation.state")}
    (root / "meta/info.json").write_text(json.dumps({"features": features}))
    for file in range(2):
        episodes = np.repeat([2 * file, 2 * file + 1], len(time))
        state = np.tile(positions, (2, 1)) + episodes[:, None] / 10
        table = {"timestamp": np.tile(time, 2), "episode_index": episodes, "observation.state": state.tolist()}
        pq.write_table(pa.table(table | {"action": (-state).tolist()}), root / f"data/chunk-000/file-00{file}.parquet")
    with pytest.raises(InputError, match=r"reference\.episode"):
        read_recording(root.parent / place)
    keys = {"reference.file": place, "reference.episode": 3, "reference.columns": {"shoulder": "shoulder.pos"}}
    rtctl.run(write_experiment(root.parent, keys), tmp_path / "book", 1, in_process=True)
    root.rename(tmp_path / "gone")
    assert rtctl.trial_table(tmp_path / "book", 0)["shoulder.reference"].max() == pytest.approx(1.0)
    assert rtctl.replay_logbook(tmp_path / "book").decisions_compared == 1


@pytest.mark.parametrize(
    ("content", "name", "kind"),
    [
        (pickle.dumps([1.0]), "a.csv", "a Python pickle"),
        (gzip.compress(b"time,knee"), "a.csv", "gzip"),
        (b"TDSm\0\0\0", "a.tdms", "a binary .tdms file"),
    ],
)
def test_a_binary_file_that_is_not_read_is_named(save, content, name, kind):
    with pytest.raises(InputError, match=f"{kind}.*does not read"):
        read_recording(save(content, name))
