"""The JavaScript that lives in the page, as ES modules that `bundle` joins into one script."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path

from .. import settings

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?:async )?(?:function\*?|class|const) ([\w$]+)", re.MULTILINE)
_NOT_CODE = re.compile(r"^export |^ */\*\*.*?\*/\n|^ *//[^\n]*\n", re.MULTILINE | re.DOTALL)


@functools.cache
def bundle(entry: str) -> str:
    """The statements of module `entry` and all that it imports, dependencies first.

    Exports share one scope, so their names are unique across modules and imports are never renamed.
    `LIMITS` holds the limits in `settings`.
    """
    limits = {name: value for name, value in vars(settings).items() if name.startswith("MAX_")}
    parts = [f'"use strict";\nconst LIMITS = {json.dumps(limits)};\n']
    seen: set[str] = set()

    def include(name: str) -> None:
        if name not in seen:
            seen.add(name)
            text = Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")
            for dependency in _IMPORT.findall(text):
                include(dependency)
            exported = ",".join(_EXPORT.findall(text))
            code = _NOT_CODE.sub("", _IMPORT.sub("", text))
            parts.append(f"const {{{exported}}} = (() => {{\n{code}return {{{exported}}};\n}})();\n")

    include("realm")
    include(entry)
    return "".join(parts)
