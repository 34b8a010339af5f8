from concurrent.futures import ThreadPoolExecutor, wait

from browser_magic.bus.inbox import Inbox
from browser_magic.bus.wire import Envelope


def test_an_answer_that_comes_as_its_ask_gives_up_is_not_lost():
    inbox, answer, givings_up = Inbox(), Envelope("a", "bob", "ann", "reply", b"", reply_to="q"), []

    class Interleaved(dict):
        def get(self, *arguments):
            found = super().get(*arguments)
            givings_up.append(pool.submit(inbox.withdraw, "q"))
            wait(givings_up, 0.1)
            return found

    inbox.answers = Interleaved(q=None)
    with ThreadPoolExecutor(1) as pool:
        inbox.deliver([answer])
    assert givings_up[0].result() == answer
