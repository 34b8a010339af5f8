"""Large typed arrays and text."""

import base64
from functools import partial

from ..harness import Race, Trial
from ..peers import BareSocket, Pychrome

LENGTH = 4 << 20
MAKE_ARRAY = f"void (window.numbers = Float64Array.from({{length: {LENGTH}}}, (_, i) => i / 7))"
LINES = {
    "ASCII": 'Order "A-17" was shipped on time.\n',
    "non-ASCII": "Müller: 東京へ発送済み, заказ №17 🙂\n",
}


def numbers():
    import numpy as np

    return np.arange(LENGTH) / 7


def is_numbers(array):
    return (array == numbers()).all()


def ours_array_out(stage):
    stage.tab.eval(MAKE_ARRAY)
    yield Trial(lambda: stage.tab.eval("window.numbers"), is_numbers)


def pychrome_array_out(stage):
    import numpy as np

    peer = Pychrome(stage)
    peer.eval(MAKE_ARRAY)
    code = "new Uint8Array(numbers.buffer).toBase64()"
    yield Trial(lambda: np.frombuffer(base64.b64decode(peer.eval(code))), is_numbers)


def floor_out(setup, name, size, stage):
    socket = BareSocket(stage)
    socket.eval(setup)
    yield Trial(lambda: socket.read_blob(f"new Blob([{name}])", size), lambda received: received > size)


def is_summary(summary):
    return summary == [LENGTH, (LENGTH - 1) / 7]


def ours_array_in(stage):
    array = numbers()
    yield Trial(lambda: stage.tab.eval("[a.length, a.at(-1)]", {"a": array}), is_summary)


def pychrome_array_in(stage):
    peer, array = Pychrome(stage), numbers()
    function = """text => {
        const a = new Float64Array(Uint8Array.fromBase64(text).buffer); return [a.length, a.at(-1)] }"""
    yield Trial(lambda: peer.call(function, base64.b64encode(array).decode()), is_summary)


def text_of(kind):
    """The text, and JavaScript that makes the same in the page."""
    times = (20 << 20) // len(LINES[kind].encode())
    return LINES[kind] * times, f"void (window.text = {LINES[kind]!r}.repeat({times}))"


def ours_text(kind, stage):
    text, setup = text_of(kind)
    stage.tab.eval(setup)
    yield Trial(lambda: stage.tab.eval("window.text"), text.__eq__)


def pychrome_text(kind, stage):
    peer, (text, setup) = Pychrome(stage), text_of(kind)
    peer.eval(setup)
    yield Trial(lambda: peer.eval("text"), text.__eq__)


def floor_text(kind, stage):
    text, setup = text_of(kind)
    yield from floor_out(setup, "text", len(text.encode()), stage)


CASES = [
    Race(
        "A 32 MB typed array out",
        *(ours_array_out, pychrome_array_out, "pychrome", 5),
        partial(floor_out, MAKE_ARRAY, "numbers", 8 * LENGTH),
    ),
    Race("A 32 MB typed array in", ours_array_in, pychrome_array_in, "pychrome", 3),
    *(
        Race(
            f"20 MB of {kind} text out",
            *(partial(ours_text, kind), partial(pychrome_text, kind), "pychrome", 2),
            partial(floor_text, kind),
        )
        for kind in LINES
    ),
]
