import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from rtctl.motion import read_recording
from rtctl_safety.errors import InputError

STORE = get_typestore(Stores.LATEST)
NONE = np.array([])
TODAY_NS = 1_700_000_000 * 10**9


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(ns):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(ns, 10**9)), "")


def state(ns, **positions):
    values = np.array(list(positions.values()), float)
    return make("sensor_msgs/JointState", header(ns), list(positions), values, NONE, NONE)


def plan(*positions):
    stamps = [make("builtin_interfaces/Duration", i, 0) for i in range(len(positions))]
    points = [
        make("trajectory_msgs/JointTrajectoryPoint", np.array([position], float), NONE, NONE, NONE, stamp)
        for position, stamp in zip(positions, stamps, strict=True)
    ]
    return make("trajectory_msgs/JointTrajectory", header(0), ["knee"], points)


@pytest.fixture(params=[StoragePlugin.SQLITE3, StoragePlugin.MCAP])
def record(request, tmp_path):
    """Write a bag whose messages arrive half a second apart."""

    def write(**topics):
        with Writer(tmp_path / "bag", version=9, storage_plugin=request.param) as writer:
            for topic, messages in topics.items():
                kind = messages[0].__msgtype__
                connection = writer.add_connection(f"/{topic}", kind, typestore=STORE)
                for i, message in enumerate(messages):
                    writer.write(connection, TODAY_NS + i * 500_000_000, STORE.serialize_cdr(message, kind))
        return tmp_path / "bag"

    return write


def test_states_follow_their_names_and_stamps(record, load):
    bag = record(states=[state(TODAY_NS + 1, knee=1, hip=2), state(TODAY_NS + 1_000_001, hip=2.5, knee=1.5)])
    for path in (bag, next(bag.glob("bag*"))):
        motion = load(path, "hip", "knee")
        assert_array_equal(motion.time, [0, 0.001])
        assert_array_equal(motion.positions, [[2, 1], [2.5, 1.5]])


def test_unstamped_states_are_timed_by_their_receipt(record):
    assert_array_equal(read_recording(record(states=[state(0, knee=1), state(0, knee=2)])).time, [0, 0.5])


def test_the_topic_key_chooses_among_topics_publishers_and_plans(record, load):
    states = [state(1, knee=1), state(1, finger=0), state(2, knee=2)]
    bag = record(states=states, plans=[plan(0, 1), plan(0, 1), plan(1, 2, 3)])
    for topic, choice in [
        (None, "/plans, /states"),
        ("/states", r'#2" \(finger'),
        ("plans", "2 trajectories"),
    ]:
        with pytest.raises(InputError, match=choice) as refusal:
            load(bag, topic=topic)
        assert "reference.topic" in str(refusal.value)
    assert_array_equal(load(bag, topic="/states#1").positions[:, 0], [1, 2])
    motion = load(bag, topic="/plans#2")
    assert_array_equal([motion.time, motion.positions[:, 0]], [[0, 1, 2], [1, 2, 3]])


def test_a_cut_bag_is_refused(record):
    bag = record(states=[state(i + 1, knee=i) for i in range(200)])
    content = (file := next(bag.glob("bag*"))).read_bytes()
    for cut in (10, len(content) // 2, len(content) - 1):
        file.write_bytes(content[:cut])
        for path in (bag, file):
            with pytest.raises(InputError, match="truncated"):
                read_recording(path)


def test_a_database_with_messages_left_in_its_log_is_refused(save):
    save(b"pending", "open.db3-wal")
    with pytest.raises(InputError, match=r"not closed.*open\.db3-wal"):
        read_recording(save(b"SQLite format 3", "open.db3"))
