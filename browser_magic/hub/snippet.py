"""The scripts with which a page dials in."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Sequence

from ..backends.hub_client import HubAddress, checked_name
from ..errors import BrowserMagicError
from ..page import bundle
from .tokens import page_key, sign


def page_token(name: str) -> str:
    """The token that lets a page register as `name`, and do nothing else."""
    return sign(page_key(), checked_name(name, "A tab's name"))


def snippet(name: str, expose: str | Sequence[str] = (), full: bool = False, port: int | None = None) -> str:
    """A self-contained script that connects its page as `name`, to the running hub unless `port` is given.

    Scripts then see the standard built-ins and the page's globals in `expose`, or with `full` everything.
    """
    names = expose.replace(",", " ").split() if isinstance(expose, str) else list(expose)
    if full and names:
        raise BrowserMagicError("--full exposes everything, so give either it or --expose.")
    for each in names:
        if not each.replace("$", "_").isidentifier():
            raise BrowserMagicError(f"--expose takes names of the page's globals, and {each!r} is not one.")
    scope = {"full": True} if full else {"expose": names}
    options = {"port": port or HubAddress.read().port, "token": page_token(name), **scope}
    # Escaping `<` keeps the script whole inside a <script> element too.
    arguments = json.dumps([name, options])[1:-1].replace("<", "\\u003c")
    return _script(f"return connectAs({arguments});")


def bookmarklet(script: str) -> str:
    """`script` as a javascript: URL, compressed because Firefox keeps no bookmark over 65,536 characters."""
    data = base64.b64encode(gzip.compress(script.encode(), mtime=0)).decode()
    stream = f"new(Blob)([Uint8Array.from(atob('{data}'),c=>c.charCodeAt())]).stream()"
    text = f"new(Response)({stream}.pipeThrough(new(DecompressionStream)('gzip'))).text()"
    # Without `void`, the browser would show the script's value in place of the page.
    return f"javascript:void({text}.then(eval).then(d=>d.connected).catch(e=>alert(e.message)))"


def connect_script(port: int) -> str:
    """/connect.js, which holds no token: anyone may load it."""
    entry = f"(name, options) => connectAs(name, {{ port: {port}, ...options }})"
    return _script(f"globalThis.browserMagic = {{ connectAs: {entry} }};") + ";\n"


def _script(last: str) -> str:
    """An expression. Its name is how the runtime's own frames are kept out of a script's stack."""
    body = f"{bundle('dialin')}{last}\n//# sourceURL=browser-magic-runtime"
    return f"(() => {{ // browser_magic: connects this page to the hub on your machine.\n{body}\n}})()"
