import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support import eventually


def test_a_second_cancel_does_not_call_off_the_stop(tab):
    """anyio, and so an MCP server, cancels a task again at each of its awaits."""
    code = "try { console.log('started'); await magic.sleep(1e6) } finally { window.stopped = true }"

    async def cancel_twice():
        loop, started, free = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        task = asyncio.create_task(tab.aeval(code, console=lambda *_: started.set()))
        await started.wait()
        loop.run_in_executor(None, free.wait)
        while task.cancel():
            await asyncio.sleep(0)
        free.set()

    asyncio.run(cancel_twice())
    eventually(lambda: tab.eval("window.stopped"))
