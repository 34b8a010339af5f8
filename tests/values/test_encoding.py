import gc
import json
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic import settings
from browser_magic.values import Opaque, Payload, decode, encode, to_json
from browser_magic.values.tables import to_frame
from tests.support.seeded import seeded


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ([0, 1, 2, {"owner": object()}], "rows[3].owner"),
        ({"a b": [print]}, "rows['a b'][0]"),
        (pd.DataFrame({"owner": [1, 2, 3, object()]}), "rows[3].owner"),
        (pd.DataFrame({"took": [timedelta(1)]}), "rows[0].took"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "rows"),
        ([Opaque("div")], "rows[0]"),
        ([np.array([1j])], "rows[0]"),
        ([{"owner": object() if n == 3 else n} for n in range(300)], "rows[3].owner"),
        (iter([]), "rows"),
    ],
)
def test_what_cannot_be_sent_names_its_path(value, path):
    with pytest.raises(bm.TransferError) as caught:
        encode(value, "rows")
    assert caught.value.path == path


def test_limits_are_refused_before_the_work_is_done():
    deep = []
    for _ in range(1500):
        deep = [deep]
    huge = np.broadcast_to(np.float64(0), (10**9,))
    for value, limit in [
        (deep, "500"),
        (range(10**30), "50,000,000"),
        (huge, "512 MB"),
        (["x" * 60_000] * 9000, "512 MB"),
    ]:
        with pytest.raises(bm.TransferError, match=limit):
            encode(value)


def test_python_reads_its_own_payloads():
    value = {
        "naive": datetime(2020, 1, 1),
        "set": {1},
        (1, 2): b"x",
        "aware": datetime(2020, 1, 1, tzinfo=UTC),
    }
    assert decode(Payload.unpack(encode(value).pack())) == value


def test_long_lists_keep_what_a_short_one_would():
    rows = [{"n": n, "x": 0.5, "s": None} for n in range(300)]
    for odd in ({"n": 2**53, "x": float("nan"), "s": "x" * 70_000}, {"x": 1, "n": 1, "s": 1}, {"n": 1}):
        assert repr(decode(encode([*rows, odd]))) == repr([*rows, odd])
    back, first = decode(encode([rows, rows[0]]))
    assert back[0] is first


LEAVES = st.sampled_from(
    [None, True, 1, 2**53, 0.5, float("nan"), float("inf"), "", "x" * 70_000, (1,), b"x"]
)
KEYS = st.sampled_from(["a", "b", "$", "1", 1, np.str_("a")])


@seeded(200)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5))
def test_a_value_is_the_same_alone_and_at_the_end_of_irregular_records(value):
    records = [{"n": n, "tags": [n]} if n % 2 else {"n": n} for n in range(300)]
    assert repr(decode(encode([*records, value]))) == repr([*records, decode(encode(value))])


def test_irregular_records_keep_their_sharing_and_the_depth_limit():
    records = [{"n": [n]} if n % 2 else [n] for n in range(300)]
    inside = decode(encode([*records, records[1]["n"]]))
    before, back, after = decode(encode([records[0], records, records[1]["n"]]))
    assert (inside[-1] is inside[1]["n"], before is back[0], after is back[1]["n"]) == (True, True, True)
    deep = []
    for _ in range(settings.MAX_DEPTH - 2):
        deep = [deep]
    assert len(decode(encode([*records, deep]))) == 301
    with pytest.raises(bm.TransferError, match="nested deeper"):
        encode([*records, [deep]])


def test_the_collector_is_left_as_it_was():
    with pytest.raises(bm.TransferError):
        encode([object()])
    assert gc.isenabled()
    gc.disable()
    try:
        encode([1])
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_a_lone_surrogate_in_fetched_records_does_not_break_a_frame():
    assert to_frame([{"s": "x\ud83d"}, {"s": "a\0b"}])["s"].tolist() == ["x\ufffd", "a\0b"]


def test_json_is_always_valid():
    value = [
        float("nan"),
        2**70,
        datetime(2020, 1, 1, tzinfo=UTC),
        np.array([1.0, np.inf]),
        b"hi",
        Opaque("div"),
    ]
    value += [{1: "a", None: "b"}, {1: "a", "1": "b"}]
    expected = [None, 2**70, "2020-01-01T00:00:00Z", [1, None], "aGk=", "<div>"]
    expected += [{"1": "a", "null": "b"}, [[1, "a"], ["1", "b"]]]
    assert json.loads(to_json(value)) == json.loads(to_json(value, indent=2)) == expected
    assert json.loads(to_json(["x\ud83d", float("nan")], indent=2)) == ["x\ufffd", None]


def test_json_refuses_a_cycle_and_an_explosion():
    cycle, doubled = [], [0]
    cycle.append(cycle)
    for _ in range(60):
        doubled = [doubled, doubled]
    long_cycle = [{"n": n} for n in range(20)]
    long_cycle[-1]["all"] = long_cycle
    assert json.loads(to_json([{"n": {1: n, "1": 0}} for n in range(20)]))[-1] == {"n": [[1, 19], ["1", 0]]}
    for value, cause in [
        (cycle, "contains itself"),
        (long_cycle, "contains itself"),
        (doubled, f"{settings.MAX_ITEMS:,}"),
    ]:
        with pytest.raises(bm.TransferError, match=cause):
            to_json(value)


def test_errors_keep_their_facts_through_pickling():
    for error in (bm.ScriptError("TypeError", "no", line=2), bm.Timeout("it", 1), bm.Closed("navigated")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
