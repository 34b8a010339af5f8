import signal
import threading

import pytest

from browser_magic.interrupts import Future, Lock


def enter(lock):
    with lock:
        pass


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("make", "use"), [(Lock, enter), (Future, Future.done)])
def test_no_interrupt_leaves_it_locked_against_another_thread(make, use):
    def interrupted_use(thing):
        # Repeated, since one that lands in a finalizer is ignored.
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.0001, 0.05)
        while True:
            use(thing)

    thing, usual = make(), signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(60):
            with pytest.raises(KeyboardInterrupt):
                interrupted_use(thing)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
    other = threading.Thread(target=use, args=[thing], daemon=True)
    other.start()
    other.join(10)
    assert not other.is_alive()
