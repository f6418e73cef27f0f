import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags import rosbag1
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
        ("/states#3", r'#2" \(finger'),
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


def test_two_arms_on_one_topic_are_merged_onto_one_clock(record, load):
    left = [state(TODAY_NS + ms * 10**6, knee=np.sin(ms / 200)) for ms in range(0, 500, 10)]
    right = [state(TODAY_NS + ms * 10**6, hip=np.cos(ms / 200)) for ms in range(3, 500, 20)]
    motion = load(record(states=sorted(left + right, key=lambda message: message.header.stamp.nanosec)), "knee", "hip")
    assert_allclose(motion.positions.T, [np.sin(5 * motion.time), np.cos(5 * motion.time)], atol=1e-5)


def test_two_publishers_of_the_same_joint_are_not_mixed(record, load):
    states = [state(TODAY_NS + i * 10**7, knee=i % 2 * i / 100) for i in range(40)]
    for driver in states[1::2]:
        driver.velocity = np.ones(1)
    with pytest.raises(InputError, match=r"reference\.topic"):
        load(bag := record(states=states))
    assert_allclose(load(bag, topic="states#2").positions[:, 0], np.arange(1, 40, 2) / 100)


@pytest.mark.parametrize(
    ("stamp", "position", "kept"),
    [([21, 20], [21, 20], 60), ([3, 21], [20, 21], 59), ([-1e9, 21], [20, 21], 59), ([900, 21], [20, 21], 59)],
    ids=["swapped", "too early", "far too early", "too late"],
)
def test_one_stamp_out_of_order_leaves_the_motion_as_it_was(record, load, stamp, position, kept):
    stamps, positions = ([*range(20), *odd, *range(22, 60)] for odd in (stamp, position))
    motion = load(
        record(states=[state(TODAY_NS + int(s) * 10**7, knee=p / 100) for s, p in zip(stamps, positions, strict=True)])
    )
    assert len(motion.time) == kept
    assert_allclose(motion.positions[:, 0], motion.time)


def test_a_clock_that_was_reset_is_refused(record):
    with pytest.raises(InputError, match="sample 31: time runs backward"):
        read_recording(record(states=[state(1 + i % 30 * 10**7, knee=i) for i in range(60)]))


def test_a_ros_1_bag_is_read_and_its_publishers_are_named(tmp_path, load):
    store, kind = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/JointState"
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        links = [writer.add_connection("/states", kind, typestore=store, callerid=node) for node in ("/gui", "/arm")]
        for i in range(20):
            top = store.types["std_msgs/msg/Header"](i, store.types["builtin_interfaces/msg/Time"](i + 1, 0), "")
            message = store.types[kind](top, ["knee"], np.array([i % 2 * i / 10]), NONE, NONE)
            writer.write(links[i % 2], TODAY_NS + i, store.serialize_ros1(message, kind))
    with pytest.raises(InputError, match=r'#2" \(knee: 10 messages from /arm'):
        load(tmp_path / "old.bag")
    assert_allclose(load(tmp_path / "old.bag", topic="states#2").positions[:, 0], np.arange(1, 20, 2) / 10)
