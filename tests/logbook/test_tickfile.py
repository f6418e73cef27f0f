import errno
import os
import resource
import tracemalloc

import lz4.frame
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from mcap_protobuf.decoder import DecoderFactory

from rtctl.logbook.tickfile import FLUSH_TICKS, DamagedFile, TickWriter, read_ticks, salvage_ticks

START_NS = 1_700_000_000_123_456_789
SMALL = np.dtype([("time", "<f8"), ("joint", [("count", "<i8")], (1,))])


def tick_dtype(joints):
    return np.dtype(
        [
            ("sample", [("sequence", "<i8"), ("time", "<f8"), ("clock", [("offset", "<f8")])]),
            ("measured", [("value", "<f8"), ("age", "<f8")], (joints,)),
            # More than 15 fields and 127 bytes, so that tags and lengths take two bytes.
            ("commanded", [(f"part_{index}", "<f8") for index in range(17)], (joints,)),
            ("weights", "<f8", (3,)),
            ("request", "<i8"),
        ]
    )


def random_rows(dtype, count):
    """Random bits, with signalling and quiet NaNs, -0.0, infinity and zero among them."""
    rng = np.random.default_rng(count)
    words = rng.integers(0, 2**64, count * dtype.itemsize // 8, dtype=np.uint64)
    special = np.array([0x7FF0 << 48 | 1, 0xFFF8 << 48 | 0xBEEF, 1 << 63, 0x7FF0 << 48, 0], np.uint64)
    words[::3] = rng.choice(special, len(words[::3]))
    return words.view(dtype)


def write(path, rows, seconds=None):
    writer = TickWriter(path, rows.dtype, START_NS)
    writer.attach("before", b"snapshot")
    writer.append(rows, np.arange(len(rows)) / 1000 if seconds is None else seconds)
    writer.attach("after", b"")
    writer.finish()
    return path


def official_messages(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return list(reader.iter_decoded_messages(topics=["/ticks"]))


def assert_same_values(decoded, expected):
    if expected.shape:
        for item, expected_item in zip(decoded, expected, strict=True):
            assert_same_values(item, expected_item)
    elif expected.dtype.names:
        assert [field.name for field, _ in decoded.ListFields()] == list(expected.dtype.names)
        for name in expected.dtype.names:
            assert_same_values(getattr(decoded, name), expected[name])
    else:
        assert repr(decoded) == repr(expected.item())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trial.mcap"


@pytest.fixture
def staged(path):
    """A finished file's rows and bytes, and its size after each chunk of two ticks."""
    rows = random_rows(SMALL, 6)
    writer = TickWriter(path, SMALL, START_NS)
    writer.attach("before", b"snapshot")
    sizes = []
    for chunk in range(3):
        writer.append(rows[2 * chunk : 2 * chunk + 2], chunk + np.array([0.0, 1.0]))
        sizes.append(path.stat().st_size)
    writer.finish()
    return rows, path.read_bytes(), sizes


@pytest.mark.parametrize("joints", [1, 7, 40])
@pytest.mark.parametrize("count", [0, 1, FLUSH_TICKS, 777])
def test_rows_come_back_bit_for_bit(path, joints, count):
    rows = random_rows(tick_dtype(joints), count)
    ticks = read_ticks(write(path, rows))
    assert ticks.rows.dtype == rows.dtype
    assert ticks.rows.tobytes() == rows.tobytes()
    assert ticks.attachments == {"before": b"snapshot", "after": b""}
    assert ticks.start_ns == START_NS


def test_strided_rows_are_written_as_they_are_seen(path):
    rows = random_rows(tick_dtype(2), 9)[::-2]
    assert read_ticks(write(path, rows)).rows.tobytes() == rows.tobytes()


@pytest.mark.parametrize("joints", [1, 7])
def test_the_official_reader_decodes_the_same_values(path, joints):
    rows = random_rows(tick_dtype(joints), 260)
    messages = official_messages(write(path, rows))
    assert_same_values([each.decoded_message for each in messages], rows)
    assert [each.message.log_time for each in messages] == [START_NS + tick * 10**6 for tick in range(260)]


def test_an_unusable_time_repeats_the_last_one(path):
    seconds = np.array([np.nan, 1.0, np.inf, -np.inf, -1.0, 1e300, 2.0])
    messages = official_messages(write(path, random_rows(SMALL, 7), seconds))
    assert [(each.message.log_time - START_NS) / 1e9 for each in messages] == [0, 1, 1, 1, 1, 1, 2]


@pytest.mark.parametrize(("period", "most_lost"), [(1e-3, 250), (1e-2, 25), (np.nan, 250)])
def test_an_open_file_lags_by_a_quarter_second_at_most(path, period, most_lost):
    rows = random_rows(SMALL, 900)
    writer = TickWriter(path, SMALL, START_NS)
    for end in range(9, 901, 9):
        writer.append(rows[end - 9 : end], np.arange(end - 9, end) * period)
        saved = salvage_ticks(path)
        assert end - (len(saved.rows) if saved else 0) <= most_lost
    writer.abandon()


def test_a_file_cut_at_any_byte_is_refused_and_its_whole_chunks_salvaged(path, staged):
    rows, data, sizes = staged
    for length in reversed(range(len(data))):
        os.truncate(path, length)
        with pytest.raises(DamagedFile, match=r"trial\.mcap"):
            read_ticks(path)
        saved = salvage_ticks(path)
        index_bytes = 15 + 2 * 16  # each chunk is followed by its message index
        whole_chunks = sum(size - index_bytes <= length for size in sizes)
        if whole_chunks:
            assert saved.rows.tobytes() == rows[: 2 * whole_chunks].tobytes()
            assert (saved.attachments, saved.start_ns) == ({"before": b"snapshot"}, START_NS)
        else:
            assert saved is None


def test_a_flipped_bit_in_any_byte_is_refused_and_never_salvaged(path, staged):
    rows, data, _ = staged
    bits = np.random.default_rng(0).integers(0, 8, len(data)).tolist()
    with path.open("r+b", buffering=0) as file:
        for position, bit in enumerate(bits):
            os.pwrite(file.fileno(), bytes([data[position] ^ 1 << bit]), position)
            with pytest.raises(DamagedFile, match=r"trial\.mcap"):
                read_ticks(path)
            if saved := salvage_ticks(path):
                assert rows.tobytes().startswith(saved.rows.tobytes())
                assert saved.attachments == {"before": b"snapshot"}
                assert saved.start_ns == START_NS
            os.pwrite(file.fileno(), data[position : position + 1], position)


@pytest.mark.parametrize("tail", [bytes(4096), np.random.default_rng(0).bytes(4096)], ids=["zeros", "noise"])
def test_garbage_is_refused_wherever_it_starts(path, staged, tail):
    _, data, sizes = staged
    for length, ticks in [(0, 0), (8, 0), (sizes[0], 2), (len(data), 6)]:
        path.write_bytes(data[:length] + tail)
        with pytest.raises(DamagedFile):
            read_ticks(path)
        saved = salvage_ticks(path)
        assert (len(saved.rows) if saved else 0) == ticks


def test_salvage_never_joins_ticks_across_a_gap(path, staged):
    rows, data, sizes = staged
    path.write_bytes(data[: sizes[0]] + data[sizes[1] :])
    assert salvage_ticks(path).rows.tobytes() == rows[:2].tobytes()


def test_a_chunk_that_claims_a_gigabyte_does_not_get_it(path, staged):
    _, data, _ = staged
    frame = data.index(b"\x04\x22\x4d\x18")  # the magic number of an LZ4 frame
    header = lz4.frame.LZ4FrameCompressor().begin(source_size=2**30)
    path.write_bytes(data[:frame] + header + data[frame + len(header) :])
    tracemalloc.start()
    try:
        with pytest.raises(DamagedFile, match="impossible size"):
            read_ticks(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("compression", "cause"), [("LZ4", "/camera"), ("ZSTD", "zstd")])
def test_another_programs_mcap_file_is_refused(path, compression, cause):
    writer = Writer(str(path), compression=CompressionType[compression])
    writer.start()
    writer.add_message(writer.register_channel("/camera", "json", 0), 0, b"{}", 0)
    writer.finish()
    with pytest.raises(DamagedFile, match=cause):
        read_ticks(path)


def test_a_missing_file_has_no_ticks_but_an_unreadable_one_is_an_error(path):
    with pytest.raises(DamagedFile, match=r"trial\.mcap"):
        read_ticks(path)
    assert salvage_ticks(path) is None
    path.mkdir()
    with pytest.raises(DamagedFile, match=r"trial\.mcap"):
        salvage_ticks(path)


def test_an_existing_file_is_left_alone(path):
    path.write_bytes(b"earlier trial")
    with pytest.raises(FileExistsError):
        TickWriter(path, SMALL, START_NS)
    assert path.read_bytes() == b"earlier trial"


@pytest.mark.parametrize(
    "dtype",
    [
        "<f8",
        [("a", "<f4"), ("b", "<f4")],
        [("a", ">f8")],
        [("a", "<f8", (2, 2))],
        [("a", "<f8", (10**6,))],
        {"names": ["a", "b"], "formats": ["<f8", "<f8"], "offsets": [8, 0]},
    ],
)
def test_an_unsupported_dtype_creates_no_file(path, dtype):
    with pytest.raises(ValueError, match="must"):
        TickWriter(path, np.dtype(dtype), START_NS)
    assert not path.exists()


def test_a_failed_write_raises_and_the_file_can_never_be_finished(path):
    rows = random_rows(tick_dtype(1), 1000)
    writer = TickWriter(path, rows.dtype, START_NS)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            writer.append(rows, np.arange(1000) / 1000)
        writer.abandon()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(OSError, match="closed"):
        writer.finish()
    assert rows.tobytes().startswith(salvage_ticks(path).rows.tobytes())


def test_finishing_syncs_the_complete_file_and_then_its_folder(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    write(path, random_rows(SMALL, 3))
    assert [each.st_ino for each in synced] == [path.stat().st_ino, path.parent.stat().st_ino]
    assert synced[0].st_size == path.stat().st_size
