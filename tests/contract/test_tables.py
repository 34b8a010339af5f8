import warnings
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic.values.tables import to_frame
from tests.contract.test_values import DATES, FLOATS, INTEGERS, SCALARS, VALUES, copy_of, exactly
from tests.support.seeded import seeded

COLUMNS = st.sampled_from([st.booleans(), INTEGERS, FLOATS, st.text(max_size=3), DATES, SCALARS, VALUES])


def cells(frame):
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


@pytest.mark.parametrize("times", [1, 200])
def test_column_types(page, times):
    rows = """{id: 9007199254740993n, n: 1, gap: 1, flag: true, x: 0.5, text: '007',
          at: new Date(0), mix: 1, u: {a: {b: 1}}},
        {id: 2n, n: 2, flag: null, x: 2, text: 'x\\ud83d', at: new Date(NaN),
          mix: 'one', u: null, late: [1]}"""
    frame = page.df(f"Array.from({{length: {times}}}, () => [{rows}]).flat()")
    assert cells(frame.head(2)) == [
        ["id", "n", "gap", "flag", "x", "text", "at", "mix", "u.a.b", "late"],
        [9007199254740993, 1, 1, True, 0.5, "007", datetime.fromtimestamp(0, UTC), 1, 1, None],
        [2, 2, None, None, 2.0, "x\ufffd", None, "one", None, [1]],
    ]
    assert list(map(str, frame.dtypes.iloc[:5])) == ["int64", "int64", "Int64", "boolean", "float64"]
    assert frame["at"].dt.tz is not None
    frame.loc[0, "x"] = 1.5  # It must be writable.


def test_every_shape_of_table(page):
    shapes = {
        "[]": [[]],
        "[1, null]": [["value"], [1], [None]],
        "[[1, 'a'], [2]]": [[0, 1], [1, "a"], [2, None]],
        "({a: [1, 2], b: Int8Array.of(3, 4)})": [["a", "b"], [1, 3], [2, 4]],
        "({columns: ['a', 'a'], values: [[1, 2]]})": [["a", "a"], [1, 2]],
        "({columns: ['a'], values: []})": [["a"]],
        "[{a: {}}, null, {a: {}}]": [["a"], [{}], [None], [{}]],
    }
    assert {code: cells(page.df(code)) for code in shapes} == shapes
    long = page.df("({columns: ['n', 's'], values: Array.from({length: 300}, (_, n) => [n, `${n}`])})")
    assert cells(long.tail(1)) == [["n", "s"], [299, "299"]]
    for code, cause in {
        "5": "array of objects",
        "({total: 1, items: []})": "items",
        "({a: [1], b: []})": "length",
    }.items():
        with pytest.raises(bm.TransferError, match=cause):
            page.df(code)


def test_rows_that_lead_back_to_rows_are_not_flattened_for_ever(page):
    frame = page.df(
        "const rows = Array.from({length: 300}, (_, i) => ({i})); rows.forEach(r => { r.up = rows[0] }); rows"
    )
    assert list(frame.columns) == ["i", "up"]


def test_an_html_table_keeps_its_text_and_fills_its_spans(page):
    html = """<table><thead><tr><th rowspan=2>Id<th colspan=2>Price<tr><th>Was<th>Now</thead>
        <tr><td rowspan=2>00123<td>1,50<td> 2 <span hidden>key</span><tr><td colspan=2>n/a</table>"""
    frame = page.df("document.body.innerHTML = html; document.querySelector('table')", {"html": html})
    assert cells(frame) == [["Id", "Price.Was", "Price.Now"], ["00123", "1,50", "2"], ["00123", "n/a", "n/a"]]
    with pytest.raises(bm.TransferError, match="%bwatch"):
        page.df("const t = document.querySelector('table'); t.setAttribute('aria-rowcount', 900); t")


def test_rounded_ids_get_one_warning(page):
    with pytest.warns(UserWarning, match=r"'id'.*magic\.fetch") as caught:
        frame = page.df("[{id: 2 ** 60, n: 1}, {id: 1, n: 2}]")
    assert (len(caught), caught[0].filename, frame["id"].dtype) == (1, __file__, "float64")


@st.composite
def tables(draw):
    fields = draw(st.dictionaries(st.sampled_from("abcd"), COLUMNS, min_size=1))
    gappy = {key: st.none() | column for key, column in fields.items()}
    row = draw(st.sampled_from([st.fixed_dictionaries(fields), st.fixed_dictionaries({}, optional=gappy)]))
    pattern = draw(st.lists(row, min_size=1, max_size=4))
    rows = [copy_of(pattern[place % len(pattern)]) for place in range(draw(st.sampled_from([255, 256, 400])))]
    return rows + draw(st.lists(st.dictionaries(st.sampled_from("abe"), SCALARS), max_size=1))


@seeded(60)
@given(tables())
def test_columns_give_the_same_frame_as_rows(page, rows):
    with warnings.catch_warnings(action="ignore"):
        plain = page.eval("rows", {"rows": rows})
        assert exactly(plain) == exactly(rows)
        fast, slow = page.df("rows"), to_frame(plain)
    assert list(fast.dtypes.items()) == list(slow.dtypes.items())
    assert exactly(cells(fast)) == exactly(cells(slow))


@pytest.mark.parametrize("times", [1, 200])
def test_polars_frames(page, times, monkeypatch):
    monkeypatch.setattr(page.preferences, "dataframe", "polars")
    rows = "{n: 1, s: 'a', at: new Date(0), tags: ['x'], mix: 1}, {s: null, mix: 'b'}"
    frame = page.df(f"Array.from({{length: {times}}}, () => [{rows}]).flat()")
    assert frame.head(2).rows() == [
        (1, "a", datetime.fromtimestamp(0, UTC), ["x"], 1),
        (None, None, None, None, "b"),
    ]
    assert (frame["n"].dtype, frame["tags"].dtype) == (pl.Int64, pl.List(pl.String))


@pytest.mark.parametrize(
    "make", [lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype), pl.DataFrame, pa.table]
)
def test_tables_go_in_as_row_objects(page, make):
    at = datetime(2020, 1, 1, tzinfo=UTC)
    data = {
        "n": [1, None],
        "big": [2**60, 1],
        "s": ["a", None],
        "z": ["\0", ""],
        "b": [None, True],
        "at": [at, None],
        "l": [[1], []],
    }
    data = {"__proto__": [0.5, 1.5], "same": ["é", "é"]} | data
    rows = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    assert exactly(page.eval("table", {"table": make(data)})) == exactly(rows)


def test_pandas_particulars(page):
    frame = pd.DataFrame(
        {"k": pd.Categorical(["a", None, "a"]), "x": [1.5, np.nan, 2.5], "o": ["s", 1, np.nan]}
    )
    assert repr(page.eval("t", {"t": frame.iloc[[1, 2]]})) == repr(
        [{"k": None, "x": np.nan, "o": 1}, {"k": "a", "x": 2.5, "o": None}]
    )
    assert page.eval("t", {"t": frame.groupby("k", observed=True)[["x"]].sum()}) == [{"k": "a", "x": 4}]
    days = pd.DataFrame({"n": [1]}, index=pd.to_datetime(["2020-07-01 12:00"]))
    assert page.eval("t[0].index.getHours()", {"t": days}) == 12
    many = pd.DataFrame(
        {"s": ["a", "b"] * 5000, "u": list(map(str, range(10_000))), "n": range(40_000, 50_000)}
    )
    pd.testing.assert_frame_equal(page.df("t", {"t": many}), many)
