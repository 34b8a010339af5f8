import numpy as np
import pandas as pd
import pytest

import browser_magic as bm
from browser_magic.data.request import Request

MOMENT = np.datetime64("2024-01-02T03:04:05", "ns")


@pytest.mark.parametrize(
    ("value", "query"),
    [
        (MOMENT, "a=2024-01-02T03%3A04%3A05"),
        (pd.Series([MOMENT, pd.NaT]), "a=2024-01-02T03%3A04%3A05"),
        (np.datetime64("2024-01-02"), "a=2024-01-02"),
        (np.array([1, 2]), "a=1&a=2"),
        ({"x": 0, "y": 0}.keys(), "a=x&a=y"),
        (frozenset([True]), "a=true"),
        ({"x": 1}, "a=%7B%22x%22%3A1%7D"),
        (b"x\xff", "a=x%FF"),
        ("M\udcfcller", "a=M%FCller"),
        (pd.NA, ""),
    ],
)
def test_a_field_is_sent_as_its_value_and_not_its_repr(value, query):
    assert Request.build("/", {"params": {"a": value}}).url == f"/?{query}"
    assert Request.build("/", {"data": {"a": value}}).body == query.encode()


def test_a_field_that_can_be_read_only_once_is_refused():
    with pytest.raises(bm.FetchError, match=r"list\(\.\.\.\)"):
        Request.build("/", {"params": {"a": iter([1])}})


def test_a_header_may_be_bytes():
    assert Request.build("/", {"headers": {"X-Key": b"abc"}}).headers == {"x-key": "abc"}


def test_a_json_body_takes_the_dates_and_gaps_of_a_dataframe():
    values = [MOMENT, pd.Timestamp(MOMENT), np.array([MOMENT]), pd.Series([MOMENT, pd.NaT]), pd.NA]
    text = b'"2024-01-02T03:04:05"'
    assert Request.build("/", {"json": values}).body == b"[%b,%b,[%b],[%b,null],null]" % ((text,) * 4)
