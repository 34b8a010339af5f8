import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic import settings
from browser_magic.stream import History, Stream
from tests.support.seeded import seeded


def filled(batches, keep=None, stream=None):
    stream = stream or Stream(json.loads, keep)
    for batch in batches:
        stream.append(len(batch), json.dumps(batch).encode())
    return stream


def test_history_reads_like_a_list_across_batches():
    history = History(filled([[0, 1], [2], [3, 4, 5]]))
    assert (history, history[-1], history[1:5:2], history[::-1][0], 4 in history) == (
        list(range(6)),
        5,
        [1, 3],
        5,
        True,
    )
    with pytest.raises(IndexError):
        history[6]


@seeded(60)
@given(
    st.lists(st.tuples(st.integers(1, 3), st.sampled_from([0, 9_000, 70_000])), max_size=30),
    st.none() | st.integers(0, 12),
)
def test_memory_and_the_file_make_one_history(shapes, keep):
    stream, whole, read = Stream(json.loads, keep), [], []
    holder = stream.cursor()
    for size, padding in shapes:
        batch = list(range(len(whole), len(whole) + size))
        stream.append(size, json.dumps(batch).encode() + b" " * padding)
        whole += batch
        read += holder.take(1)
        assert History(stream) == whole[0 if keep is None else max(0, len(whole) - keep) :]
    stream.end()
    assert read + [item for batch in holder.batches() for item in batch] == whole
    stream.append(1, b"[0]")
    if keep == 0:
        assert stream._bytes == len(b"[0]")


def test_indexing_gives_copies_and_decodes_a_batch_once():
    decoded = []
    stream = Stream(lambda data: decoded.append(data) or json.loads(data))
    history = History(filled([[{"n": n} for n in range(50)]], stream=stream))
    history[0]["n"] = "changed"
    assert ([history[i]["n"] - history[i - 1]["n"] for i in range(1, 50)], len(decoded)) == ([1] * 49, 1)


def test_indexing_gives_an_item_that_is_too_deep_to_copy():
    deep = []
    for _ in range(499):
        deep = [deep]
    assert History(filled([[0, deep]]))[1] == deep


def test_keep_spares_what_a_holding_reader_has_not_read():
    stream = Stream(json.loads, keep=1)
    holder = stream.cursor()
    filled([[0], [1], [2]], stream=stream)
    assert (History(stream), [holder.take() for _ in range(4)]) == ([2], [[0], [1], [2], []])
    assert [item for _, _, item in stream.tail(5)] == [2]


def test_a_reader_that_falls_behind_keep_is_told_and_goes_on():
    stream = Stream(json.loads, keep=1)
    reader = stream.cursor(hold=False)
    filled([[0], [1], [2]], stream=stream)
    with pytest.raises(bm.TransferError, match="2 messages were dropped"):
        reader.take()
    assert reader.take() == [2]


def test_the_history_limit_counts_only_what_is_kept(monkeypatch):
    monkeypatch.setattr(settings, "MAX_HISTORY_BYTES", 100)
    assert filled([[1]] * 100, keep=2).count == 100
    with pytest.raises(bm.TransferError, match="limit"):
        filled([[1]] * 100)
