import contextlib
import shutil
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import browser_magic as bm
from browser_magic import settings
from browser_magic.hub.log import FORMAT_VERSION, BusLog
from tests.support import UNIT

# Written by the first release. It is never made again: a new format gets a file of its own.
VERSION_1 = Path(__file__).with_name("history-v1.db")


def test_a_stored_history_of_version_1_is_read_and_continued(tmp_path):
    history = shutil.copy(VERSION_1, tmp_path)
    with bm.Hub(0, history), bm.Bus("bob", since=0) as bob:
        report, news, answer = bob.poll(20 * UNIT)
        assert bob.send("ann", "t") == 5
    assert (report.seq, report.sender, report.to, report.type) == (1, "ann", "bob", "report")
    assert report.time == datetime(2024, 5, 1, 12, tzinfo=UTC)
    assert report.payload == {
        "id": 2**63 + 1,
        "at": datetime(2024, 5, 1, tzinfo=UTC),
        "raw": b"\0\xff",
        "rows": [{"name": "Müller", "score": 1.5}, None],
        "by": {1: {"a"}},
    }
    assert (news.to, news.payload) == (None, "for everyone")
    assert (answer.seq, answer.reply_to, answer.payload) == (4, "m3", 42)


def _sql(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(statement)


def _newer(path):
    shutil.copy(VERSION_1, path)
    _sql(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (_newer, f"its format is version {FORMAT_VERSION + 1}"),
        (lambda path: _sql(path, "CREATE TABLE orders (id)"), "another program's database"),
        (lambda path: path.write_text("id,amount\n" * 100), "not a database"),
        (lambda path: path.write_text("x"), "not a database"),
        (lambda path: path.write_bytes(VERSION_1.read_bytes()[:5000]), "malformed"),
    ],
)
def test_a_file_that_is_not_a_history_is_refused_untouched(tmp_path, make, cause):
    path = tmp_path / "file"
    make(path)
    before = path.read_bytes()
    with pytest.raises(bm.BrowserMagicError, match=f"{cause}.*Give --history another path"):
        bm.Hub(0, path)
    assert path.read_bytes() == before


def test_a_path_that_cannot_be_opened_is_refused(tmp_path):
    for path, cause in [(tmp_path, "Is a directory"), (tmp_path / "no" / "bus.db", "No such file")]:
        with pytest.raises(bm.BrowserMagicError, match=cause):
            bm.Hub(0, path)


def test_two_hubs_cannot_share_a_file(tmp_path):
    path = shutil.copy(VERSION_1, tmp_path)
    with contextlib.closing(BusLog(path)), pytest.raises(bm.BrowserMagicError, match="has it open"):
        BusLog(path)


def test_a_full_log_refuses_the_message_and_keeps_the_rest(monkeypatch):
    monkeypatch.setattr(settings, "MAX_HISTORY_BYTES", settings.MB)
    with bm.Hub(0), bm.Bus("ann") as ann:
        ann.send("ann", "t", "kept")
        with pytest.raises(bm.TransferError, match=r"could not log.*--history"):
            ann.send("ann", "t", bytes(2 * settings.MB))
        assert ann.send("bob", "t") == 2
        assert [message.payload for message in ann.poll(20 * UNIT)] == ["kept"]


FILL_THE_DISK = """
import contextlib, resource
from browser_magic import TransferError
from browser_magic.bus.wire import Envelope
from browser_magic.hub.log import BusLog

resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))
for size in (2000, 5000, 700_000):
    log, sent, kept, since = BusLog(), [], [], 0
    with contextlib.suppress(TransferError):
        while True:
            log.append(Envelope("", "ann", "bob", "t", payload := bytes([log.last % 256]) * size))
            sent.append(payload)
    while since < log.last:
        batch, since = log.read("bob", since)
        kept += [envelope.payload for envelope in batch]
    print(len(sent) > 3 and kept == sent)
"""


def test_a_full_disk_leaves_the_earlier_messages_readable():
    assert subprocess.check_output([sys.executable, "-B", "-c", FILL_THE_DISK], text=True) == "True\n" * 3
