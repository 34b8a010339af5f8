import json
import re

from browser_magic.hub.tokens import sign


def test_serve_shows_a_snippet_that_connects_and_saves_no_token(kernel, tab, site):
    served = kernel.run("%browser serve app --expose appAPI --port 0")
    saved = json.loads((kernel.folder / "home/hub.json").read_text())
    assert saved["url"] in served.text
    assert "`browser-magic snippet app --expose appAPI`" in served.text
    page_token = sign((kernel.folder / "home/hub.key").read_bytes().hex(), "app")
    assert not any(token in json.dumps(served.outputs) for token in (saved["token"], page_token))

    tab.goto(site.add("/notebook", served.html))
    script, bookmarklet = tab.frame("/snippet").eval(
        "[...document.querySelectorAll('pre')].map(e => e.innerText)"
    )
    assert page_token in script
    assert bookmarklet.startswith("javascript:void")
    pasted = f"window.appAPI = {{n: 7}}; {script}.connected"
    kernel.run(f"tab.cdp.Runtime.evaluate(expression={pasted!r}, awaitPromise=True)")
    assert re.search(r"\bapp: Test page", kernel.run("%browser").text)
    assert kernel.run("%jseval -t app appAPI.n").text == "7"
    assert "safe mode" in kernel.attempt("%jseval -t app document.title").text

    kernel.run(
        "%%bridge relay --bus -t app\nfor await (const m of messages) magic.reply(m.payload * appAPI.n)"
    )
    assert kernel.run("bm.Bus('cell').ask('relay', 'times', 6)").text == "42"


def test_serve_can_be_run_again_and_stopped(kernel):
    file = kernel.folder / "home/hub.json"
    assert "not one" in kernel.attempt("%browser serve --port 0 --expose a.b").text
    assert not file.exists()
    kernel.run("%browser serve --port 0 --history bus.db")
    assert "already running" in kernel.run("%browser serve other --port 0 --history bus.db").text
    assert "%browser serve --stop" in kernel.attempt("%browser serve --history another.db").text
    kernel.run("%browser serve --stop")
    assert not file.exists()
    assert "runs no hub" in kernel.attempt("%browser serve --stop").text
    kernel.run("%browser serve --port 0\n%reload_ext browser_magic")
    assert not file.exists()
