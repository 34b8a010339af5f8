import base64

from tests.support import Response

MARKUP = "<img src=x onerror=alert(1)>"


def test_bfetch_passes_each_option_on(kernel, site):
    site.add(
        "/rows", lambda request: {"rows": [[{"id": 2**60}], [{"id": 2}], []][request.json()["n"]], "all": 2}
    )
    cell = kernel.run(
        "secret = 's3cret'\n"
        "%bfetch /rows?a={b} -X PUT -H 'X-A: 1:2' -H 'x-a: 3' --headers {'X-B': secret} --params dict(c = 3) "
        "--json {'n': 0} --items rows --page json.n --max-pages 5 --total all --timeout 20 --df -o rows\n"
        "assert rows['id'].tolist() == [2**60, 2]"
    )
    assert cell.text.startswith("rows = ")
    request = site.seen("/rows")[0]
    assert (request.method, request.query) == ("PUT", {"a": "{b}", "c": "3"})
    assert (request.headers["X-A"], request.headers["X-B"]) == ("1:2, 3", "s3cret")


def test_errors_are_short(kernel):
    for line, error in [
        ("%bfetch /absent?key=s3cret", "FetchError"),
        ("%bfetch", "UsageError"),
        ("%bfetch / -H nonsense", "UsageError"),
        ("%browser html #absent p", "TabError"),
    ]:
        cell = kernel.attempt(line)
        assert (cell.error, len(cell.text.splitlines())) == (error, 1)
        assert "s3cret" not in cell.text


def test_a_watch_streams_shapes_into_its_cell_and_can_be_repeated(kernel, site):
    site.add("/api/me", {"t": "s3cret", MARKUP: [1, 2]})
    card = kernel.run("w = %bwatch /api/")
    kernel.run("%jseval void await magic.fetch('/api/me?k=s3cret', {headers: {'X-Key': 's3cret'}})")
    kernel.until(lambda: "[2 items]" in card.text)
    shown = kernel.run("%bfetch --like w.messages[0] -o again\n%bstop\nw.messages[0]")
    kernel.until(lambda: "stopped" in card.text)
    assert [request.headers["X-Key"] for request in site.seen("/api/me")] == ["s3cret"] * 2
    assert "s3cret" not in str(card.outputs) + shown.text.splitlines()[-1]
    assert "<img" not in card.html


def test_running_a_watch_cell_again_replaces_its_watch(kernel):
    for _ in range(2):
        kernel.run("watches = [*globals().get('watches', ()), get_ipython().run_line_magic('bwatch', '')]")
    assert kernel.run("[(w.name, w.closed) for w in watches]").text == "[('watch1', True), ('watch1', False)]"


def test_looking_at_a_page(kernel, site):
    page = f"<p style='color: red'>a</p><script>window['{MARKUP}'] = [1]</script>"
    kernel.run(f"%browser goto {site.add('/page', Response(page))}")
    report = kernel.run("%browser inspect")
    assert MARKUP in report.text
    assert "&lt;img" in report.html
    assert "<img" not in report.html
    assert kernel.run("%browser computed body p --props color").text == "{'color': 'rgb(255, 0, 0)'}"
    assert not kernel.run("%browser html p").html.count("<p ")
    (shot,) = kernel.run("%browser shot -s p --jpeg --save p.jpg").outputs
    assert base64.b64decode(shot["data"]["image/jpeg"]) == (kernel.folder / "p.jpg").read_bytes()
