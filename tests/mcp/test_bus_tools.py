import json
from concurrent.futures import ThreadPoolExecutor

import browser_magic as bm
from browser_magic.mcp.results import MAX_CHARACTERS
from tests.mcp.test_server import hosting


def test_an_agent_sends_asks_reads_and_answers():
    with hosting() as host:
        assert "browser-magic serve" in host.text("bus_read", fails=True)
        with bm.Hub(0), bm.Bus("ann") as ann, ThreadPoolExecutor(1) as pool:
            ann.on("double", lambda message: ann.reply(message, message.payload["n"] * 2))
            ann.send("agent", "note", "before its first use")
            assert host.json("bus_ask", to="ann", type="double", payload={"n": 4}) == 8
            assert host.text("bus_read", wait=0) == "[No new messages.]"

            asking = pool.submit(ann.ask, "agent", "q")
            question = host.json("bus_read", wait=30)
            host.json("bus_send", to=question["sender"], type="reply", payload="yes", reply_to=question["id"])
            assert asking.result() == "yes"

            host.json("bus_send", to="*", type="news", payload="7")
            assert [(message.to, message.payload) for message in ann.poll(30)] == [(None, "7")]
            replayed = host.text("bus_read", since=0, wait=30).splitlines()
            assert json.loads(replayed[0])["payload"] == "before its first use"

            for payload in ("x" * 2 * MAX_CHARACTERS, "next"):
                ann.send("big", "t", payload)
            assert host.text("bus_read", name="big", since=6, wait=30).endswith("read again.]")
            assert host.json("bus_read", name="big", wait=30)["payload"] == "next"

            cancelled = host.start("bus_read", name="big", wait=600)
            host.json("bus_ask", to="ann", type="double", payload={"n": 1})  # By now it is waiting.
            cancelled.cancel()
            host.json("bus_ask", to="ann", type="double", payload={"n": 1})  # By now the server knows.
            ann.send("big", "t", "for the next read")
            assert host.json("bus_read", name="big", wait=30)["payload"] == "for the next read"


def test_a_gap_does_not_take_the_messages_before_it():
    with hosting() as host:
        with bm.Hub(0), bm.Bus("ann") as ann:
            ann.on("ping", ann.reply)
            host.json("bus_ask", to="ann", type="ping")
            ann.send("agent", "note", "before")
            host.json("bus_ask", to="ann", type="ping")  # Its answer comes after the note.
        with bm.Hub(0), bm.Bus("ann") as ann:
            ann.on("ping", ann.reply)
            host.json("bus_ask", to="ann", type="ping")
            note, gap = host.text("bus_read", wait=0).splitlines()
    assert json.loads(note)["payload"] == "before"
    assert gap.startswith("[There is a gap")
