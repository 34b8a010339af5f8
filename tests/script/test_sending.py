import pytest

from browser_magic.script import compile_script

LOOP = "for await (const m of messages)"


@pytest.mark.parametrize(
    ("code", "lingers"),
    [
        ("send(1)", False),
        ("[1].forEach(x => send(x)); [1].map(send)", False),
        ("function emit(x) { send(x) } const twice = x => { emit(x); emit(x) }; twice(1)", False),
        ("await Promise.all(ids.map(async id => send(await get(id))))", False),
        ("(async () => { send(await 1) })()", False),
        ("async function main() { send(await 1) } main()", False),
        ("function walk(n) { send(n); n.children.forEach(walk) } walk(root)", False),
        ("setInterval(() => send(1))", True),
        ("socket.onmessage = e => [e].forEach(x => send(x))", True),
        ("api.subscribe(send)", True),
        ("api.subscribe({next(x) { send(x) }})", True),
        ("window.hooks = {send}", True),
        ("const emit = x => send(x); addEventListener('a', emit)", True),
        ("function tick() { send(1); setTimeout(tick) } tick()", True),
        ("async function main() { send(await 1) } main(); console.log('started')", True),
        ("ids.forEach(async id => send(await get(id)))", True),
        (f"setInterval(() => send(1)); {LOOP};", False),
        ("setInterval(() => api.send(1)) // send", False),
    ],
)
def test_whether_a_bridge_outlives_its_script(code, lingers):
    assert compile_script(code, bridge=True).sending.lingers is lingers


@pytest.mark.parametrize(
    ("code", "answers"),
    [
        (f"{LOOP} send(await get(m))", True),
        (f"async function handle(m) {{ send(await m) }} {LOOP} await handle(m)", True),
        (f"async function handle(m) {{ send(await m) }} {LOOP} handle(m)", False),
        (f"{LOOP} {{ send(0); magic.reply(1) }}", False),
        (f"{LOOP} get(m).then(send)", False),
        (
            f"async function a() {{ send(await 0) }} async function b() {{ {LOOP}; }} await all([a(), b()])",
            False,
        ),
    ],
)
def test_whether_a_send_can_be_taken_for_the_answer(code, answers):
    assert compile_script(code, bridge=True).sending.answers_by_send is answers
