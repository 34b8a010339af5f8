import dataclasses
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic import Opaque
from tests.support.seeded import seeded

TO_PYTHON = {
    "[null, undefined, , 1]": [None, None, None, 1],
    "[1, 1.5, -0, NaN, Infinity, -Infinity]": [1, 1.5, -0.0, math.nan, math.inf, -math.inf],
    "[2 ** 53 - 1, 2 ** 53, 1e20, 1e21, 5e-324]": [2**53 - 1, 2.0**53, 1e20, 1e21, 5e-324],
    "[9007199254740993n, -(2n ** 70n), 0n]": [9007199254740993, -(2**70), 0],
    "['x\\ud83d', '\\ufeff\\0\\n\\u2028', {['k\\udc00']: 1}]": [
        "x\ufffd",
        "\ufeff\0\n\u2028",
        {"k\ufffd": 1},
    ],
    "new Date(NaN)": None,
    "[new Map([[1, 'a'], ['1', 'b']]), new Set([1, 2])]": [{1: "a", "1": "b"}, [1, 2]],
    "[new Map([[1, 'a'], [true, 'b']]), new Map([[{k: 1}, 2]])]": [[[1, "a"], [True, "b"]], [[{"k": 1}, 2]]],
    "[(function* () { yield 1 })(), new URLSearchParams('a=1')]": [[1], [["a", "1"]]],
    "({z: 1, a: 2, $: 'date', v: 0, length: 1})": {"z": 1, "a": 2, "$": "date", "v": 0, "length": 1},
    "[Object.create(null), {['__proto__']: {x: 1}}]": [{}, {"__proto__": {"x": 1}}],
    "[new ArrayBuffer(1), new Blob(['hi']), new DataView(Uint8Array.of(1, 2).buffer, 1)]": [
        b"\0",
        b"hi",
        b"\2",
    ],
    "[new URL('http://a.test/b'), /a+/g, Object(1)]": ["http://a.test/b", "/a+/g", 1],
    "Object.assign(new TypeError('no'), {stack: 's'})": {"name": "TypeError", "message": "no", "stack": "s"},
    "[new (class { toJSON() { return [1] } })(), new (class { a = 1; #b })()]": [[1], {"a": 1}],
    "[new (class Secret { #b })(), Math, new WeakMap(), [Promise.resolve()]]": [
        *map(Opaque, ["Secret", "Math", "WeakMap"]),
        [Opaque("Promise")],
    ],
    "[Object.assign(document.createElement('div'), {id: 'chart'}), function f() {}, window, Symbol('s')]": [
        *map(Opaque, ["div#chart", "function f", "Window", "Symbol(s)"])
    ],
    "document.querySelectorAll('html')": [Opaque("html")],
    "({get bad() { throw new Error('no') }})": {"bad": Opaque("getter that threw Error: no")},
    "const p = Proxy.revocable({}, {}); p.revoke(); [p.proxy]": [Opaque("object that cannot be read")],
    "new Date(8.64e15)": Opaque("Date 8640000000000000 ms, outside the years 1 to 9999"),
}


@dataclasses.dataclass
class Point:
    x: int


def test_javascript_values_in_python(page):
    assert repr({code: page.eval(code) for code in TO_PYTHON}) == repr(TO_PYTHON)


def test_python_values_in_javascript(page):
    cases = [
        ([None, pd.NA, pd.NaT, np.datetime64("NaT", "s")], "v.every(x => x === null)"),
        ([np.int8(1), np.float32(0.5), Decimal("1.25"), np.True_], "v.join() === '1,0.5,1.25,true'"),
        (
            [2**53 - 1, 2**53, Decimal(2**53 + 1)],
            "v[0] === 2 ** 53 - 1 && v[1] === 2n ** 53n && v[2] === v[1] + 1n",
        ),
        (
            [PurePosixPath("/a"), UUID(int=0), date(2020, 1, 2)],
            "v[0] + v[1].length + v[2] === '/a362020-01-02'",
        ),
        (pd.Timestamp("2020-01-01T01:00+01:00"), "v.toISOString() === '2020-01-01T00:00:00.000Z'"),
        (datetime(2020, 7, 1, 12, 30), "v.getHours() === 12 && v.getMinutes() === 30"),
        (((1,), pd.Series([2]), range(3, 4), {4}), "v.slice(0, 3).every(Array.isArray) && v[3].has(4)"),
        ([Point(1), {1: "a"}], "v[0].x === 1 && v[1].get(1) === 'a'"),
        ({"__proto__": {"x": 1}}, "Object.keys(v)[0] === '__proto__' && v.x === undefined"),
        (np.arange(6, dtype=">i2").reshape(2, 3).T, "v[2] instanceof Int16Array && v[2].join() === '2,5'"),
        (np.arange(3), "v[1] + 1 === 2"),
        (np.array([2**60]), "v[0] === 2n ** 60n"),
        (np.ma.array([1, 2], mask=[0, 1]), "v[1] === null"),
        (b"ab", "v instanceof Uint8Array && v.buffer.byteLength === 2"),
        ("x\ud83d", "v === 'x\\ud83d'"),
    ]
    assert [check for value, check in cases if page.eval(check, {"v": value}) is not True] == []


def test_shared_objects_and_cycles_stay_shared(page):
    value = page.eval(
        "const s = {}, o = {s, m: new Map([[1, s]]), t: new Int8Array(1)}; o.o = o; o.u = o.t; o"
    )
    assert value["o"] is value
    assert value["m"][1] is value["s"]
    assert value["u"] is value["t"]
    shared = []
    sent = {"b": shared, "10": [[]], "2": shared, "table": pd.DataFrame({"a": [[1]]}), "last": [1]}
    sent["me"], sent["again"] = sent, sent["last"]
    assert page.eval("v.b === v[2] && v.b !== v[10][0] && v.me === v && v.again === v.last", {"v": sent})


def test_references_into_and_out_of_a_long_array(page):
    code = """const owner = {}, rows = Array.from({length: 300}, (_, i) => ({i, owner, tags: [i]}))
        rows.forEach((row, i) => { row.next = rows[i + 1] ?? rows })
        ;[rows, rows[7], rows[8].tags]"""
    rows, seventh, tags = page.eval(code)
    assert seventh is rows[7] is rows[6]["next"]
    assert (rows[-1]["next"] is rows, tags is rows[8]["tags"], rows[0]["owner"] is rows[1]["owner"]) == (
        True,
    ) * 3
    assert [row["i"] for row in rows] == list(range(300))


def test_patched_built_ins_change_nothing(page):
    page.eval("""Array.prototype.toJSON = Object.prototype.toJSON = Date.prototype.toJSON = () => 'x'
        JSON.stringify = JSON.parse = () => 'x'; Date.prototype.getTime = () => 0
        window.Promise = class {}""")
    expected = [[1, 2], {"a": datetime.fromtimestamp(5, UTC)}]
    assert page.eval("await magic.sleep(1); [v, {a: new Date(5000)}]", {"v": [1, 2]}) == expected
    assert list(page.bridge("send([1, 2])")) == [[1, 2]]


INTEGERS = st.integers(-(2**70), 2**70) | st.integers(-40_000, 40_000)
FLOATS = st.floats().filter(lambda x: not x.is_integer() or abs(x) >= 2**53) | st.just(-0.0)
DATES = st.integers(-62 * 10**12, 253 * 10**12).map(
    lambda ms: datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms)
)
SCALARS = st.none() | st.booleans() | INTEGERS | FLOATS | st.text(max_size=5) | DATES
KEYS = st.sampled_from(["a", "b", "c", "$", "v", "__proto__", "é", ""])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)


def exactly(value):
    """Tells 1 from 1.0 and True, and compares NaN, key order and instants."""
    if isinstance(value, dict):
        return "dict", [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list):
        return list(map(exactly, value))
    return repr(value.astimezone(UTC) if isinstance(value, datetime) else value)


def copy_of(value):
    if isinstance(value, dict):
        return {key: copy_of(item) for key, item in value.items()}
    return list(map(copy_of, value)) if isinstance(value, list) else value


@seeded(60)
@given(
    st.lists(VALUES, min_size=1, max_size=3),
    st.sampled_from([1, 15, 16, 255, 256, 700]),
    st.lists(VALUES, max_size=1),
)
def test_any_value_comes_back_exactly_at_any_length(page, pattern, length, odd_last):
    value = [copy_of(pattern[place % len(pattern)]) for place in range(length)] + odd_last
    assert exactly(page.eval("v", {"v": value})) == exactly(value)


@pytest.mark.parametrize("letter", ["x", "é🙂\n"])
def test_text_on_both_sides_of_every_threshold(page, letter):
    sizes = [
        0,
        255,
        257,
        *(
            size + step
            for size in (49_152, 65_536, 98_304, 131_072, 150_000, 200_000)
            for step in (-70, 0, 1)
        ),
    ]
    with page.bridge("for await (const m of messages) send(m)") as echo:
        for size in [*sizes, 3_000_000]:
            text = "\ufeff" + (letter * size)[:size]
            assert page.eval("v", {"v": text}) == text
            assert echo.ask([text], 30) == [text]


def test_typed_arrays_keep_their_type_and_are_writable(page):
    for dtype in ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"):
        for size in (0, 3, 100_000):
            sent = np.arange(size).astype(dtype)
            back = page.eval("v", {"v": sent})
            np.testing.assert_array_equal(back, sent, strict=True)
            assert back.flags.writeable
    assert page.eval("BigUint64Array.of(1n, 2n ** 63n).subarray(1)").tolist() == [2**63]


def test_the_deepest_value_allowed_goes_both_ways(page):
    value = {1: None}
    for _ in range(498):
        value = {1: value}
    back, depth = page.eval("v", {"v": value}), 0
    while back:
        back, depth = back[1], depth + 1
    assert depth == 499


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        (
            "let o = {}; for (let i = 0; i < 1500; i++) o = {o}; o",
            r"value\.o\.o.*nested deeper than the limit of 500",
        ),
        ("({ids: (function* () { for (;;) yield 1 })()})", r"value\.ids: .*5,000,000 items"),
        (
            "Array.from({length: 300}, (_, i) => ({a: i == 7 ? new Array(6e7) : null}))",
            r"value\[7\]\.a: .*50,000,000 items",
        ),
        ("new Uint8Array(513 * 2 ** 20)", "512 MB"),
        ("['x'.repeat(2 ** 28 + 1), 'x'.repeat(2 ** 28)]", "512 MB"),
    ],
)
def test_limits_are_named_and_leave_the_page_usable(page, code, limit):
    with pytest.raises(bm.TransferError, match=limit):
        page.eval(code)
    assert page.eval("1") == 1
