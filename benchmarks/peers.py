"""pychrome as an expert would use it, and a bare socket as the floor."""

import itertools
import json
import logging
import sys
import time
import urllib.request


class Pychrome:
    """With wsaccel, without which its reader checks UTF-8 in pure Python."""

    def __init__(self, stage):
        del sys.modules["wsaccel"]
        import pychrome
        import wsaccel  # noqa: F401

        self.tab = pychrome.Tab(**_first_tab(stage))
        logging.getLogger("pychrome").setLevel(logging.CRITICAL)  # Its reader ends in a traceback.
        self.tab.start()
        _load(self, stage, lambda: self.tab.Page.navigate(url=stage.site.url))
        self.window = self.tab.Runtime.evaluate(expression="window")["result"]["objectId"]

    def eval(self, expression):
        return _value(self.tab.Runtime.evaluate(expression=expression, returnByValue=True, awaitPromise=True))

    def call(self, function, value):
        arguments = [{"value": value}]
        return _value(
            self.tab.Runtime.callFunctionOn(
                functionDeclaration=function, objectId=self.window, arguments=arguments, returnByValue=True
            )
        )


class BareSocket:
    """One thread, one socket, one command at a time: the least that a call into the page can cost."""

    def __init__(self, stage):
        from browser_magic.backends.transport import WebSocketTransport

        self._socket = WebSocketTransport(_first_tab(stage)["webSocketDebuggerUrl"], 10)
        self._replies = self._socket.messages()
        self._numbers = itertools.count(1)
        _load(self, stage, lambda: self.send("Page.navigate", url=stage.site.url))

    def send(self, method, **params):
        self.post(method, **params)
        return self.reply()

    def post(self, method, **params):
        self._socket.send(
            json.dumps({"id": next(self._numbers), "method": method, "params": params}).encode()
        )

    def reply(self):
        return json.loads(next(self._replies))["result"]

    def eval(self, expression):
        return _value(
            self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        )

    def read_blob(self, expression, size, piece=96 << 10):
        """The number of base64 characters in which the browser hands over a Blob of `size` bytes."""
        blob = self.send("Runtime.evaluate", expression=expression)["result"]["objectId"]
        handle = "blob:" + self.send("IO.resolveBlob", objectId=blob)["uuid"]
        offsets, received = range(0, size, piece), 0
        for turn in range(len(offsets) + 8):
            if turn < len(offsets):
                self.post("IO.read", handle=handle, offset=offsets[turn], size=piece)
            if turn >= 8:
                received += len(next(self._replies))
        self.send("IO.close", handle=handle)
        self.send("Runtime.releaseObject", objectId=blob)
        return received


def _first_tab(stage):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{stage.chrome.endpoint}/json/list") as listing:
        return next(target for target in json.load(listing) if target["type"] == "page")


def _load(peer, stage, navigate):
    navigate()
    while not peer.eval("location.protocol === 'http:' && document.readyState === 'complete'"):
        time.sleep(0.02)


def _value(reply):
    if "exceptionDetails" in reply:
        raise RuntimeError(reply["exceptionDetails"])
    return reply["result"].get("value")
