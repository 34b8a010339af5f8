"""Reading an HTTP body as JSON, text or a file."""

from __future__ import annotations

import codecs
import io
import json
import os
import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from ..backends.cdp.network.exchange import is_attachment
from ..collector import without_collection
from ..errors import FetchError, TransferError
from ..urls import public_url

_JSON_TYPE = re.compile(r"[/+]json$")
_TEXT_TYPE = re.compile(r"^text/|[/+](xml|javascript|yaml|x-ndjson|jsonl|csv|x-www-form-urlencoded)$")
_CHARSET = re.compile(r'charset="?([\w-]+)')
# Browsers read these labels as their Windows supersets, and servers rely on that.
_AS_BROWSERS_DO = {
    **dict.fromkeys(("ascii", "iso8859-1"), "cp1252"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("tis-620", "iso8859-11"), "cp874"),
    "iso8859-9": "cp1254",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_UNKNOWN_TO_PYTHON = {"windows-31j": "cp932", "windows-874": "cp874", "iso-8859-8-i": "iso8859-8"}


class File(io.BytesIO):
    """A file from the page, ready for `pd.read_csv` or `pd.read_excel`. `type` is its media type."""

    def __init__(self, content: bytes = b"", name: str = "", type: str = "") -> None:
        super().__init__(content)
        # The name is the server's choice, so it must not lead out of a folder.
        self.name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).strip(". ") or "download"
        self.type = type

    @property
    def size(self) -> int:
        return len(self.getvalue())

    def save(self, path: str | os.PathLike[str] = ".") -> Path:
        """Write it to `path`, and return where it is. In a folder it gets its own name, made unique."""
        target = Path(path).expanduser()
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            folder, name, copies = target, Path(self.name), 0
            target = folder / name
            while os.path.lexists(target):
                copies += 1
                target = folder / f"{name.stem} ({copies}){name.suffix}"
        return write_file(target, self.getvalue())

    def __repr__(self) -> str:
        return f"<File {self.name!r}, {self.size:,} bytes>"


def write_file(path: Path, content: bytes) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise TransferError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    return path


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def codec_of(content_type: str, default: str = "utf-8") -> str:
    """Python's name for the declared charset. Raises `LookupError` for one that it does not have."""
    declared = _CHARSET.search(content_type.lower())
    label = declared[1] if declared else default
    name = codecs.lookup(_UNKNOWN_TO_PYTHON.get(label, label)).name
    return _AS_BROWSERS_DO.get(name, name)


def as_file(body: bytes, url: str, content_type: str, disposition: str = "") -> File:
    header = Message()
    header["content-disposition"] = disposition
    names = [value for key, value in header.get_params([], "content-disposition") if key == "filename"]
    # `filename*`, which comes as a tuple, is the exact name; `filename` may be an ASCII stand-in.
    name = collapse_rfc2231_value(max(names, key=lambda each: isinstance(each, tuple), default=""))
    parts = urlsplit(url)
    from_url = unquote(parts.path) if parts.netloc else ""
    return File(body, name or from_url, media_type(content_type))


def parse(body: bytes, url: str, content_type: str, disposition: str = "", *, want_json: bool = False) -> Any:
    """JSON with exact integers, `str`, a `File`, or None for no body. `want_json` overrules the labels."""
    kind = media_type(content_type)
    is_json = want_json or _JSON_TYPE.search(kind)
    is_download = is_attachment(disposition) and not want_json
    if not body and not is_download and (is_json or not _TEXT_TYPE.search(kind)):
        return None
    if is_download or not (is_json or _TEXT_TYPE.search(kind)):
        return as_file(body, url, content_type, disposition)
    codec = "its declared charset's"
    try:
        codec = codec_of(content_type)
        if is_json and codec == "utf-8":
            return parse_json(body.removeprefix(codecs.BOM_UTF8))
        text = body.decode("utf-8-sig" if codec == "utf-8" else codec)
        return parse_json(text) if is_json else text
    except (UnicodeDecodeError, LookupError):
        problem = f"is not valid {codec} text. Use `raw` to get the bytes, and name their encoding yourself"
    except json.JSONDecodeError as error:
        advice = "`raw` gives the bytes" + (", for pd.read_csv" if "csv" in kind else "")
        problem = f"gave {kind or 'a body'} that is not valid JSON (line {error.lineno}). {advice}"
    except (RecursionError, ValueError):
        problem = "gave JSON that is too deep, or has too long a number, for Python. `raw` gives the bytes"
    file = as_file(body, url, content_type, disposition)
    raise FetchError(f"{public_url(url)} {problem}.", url=url, body=file)


def parse_leniently(body: bytes, url: str, content_type: str, disposition: str = "") -> Any:
    """`parse`, but a body that is not what its type says is kept as a `File`."""
    try:
        return parse(body, url, content_type, disposition)
    except FetchError as error:
        return error.body


def parse_json(text: bytes | str) -> Any:
    try:
        return without_collection(msgspec.json.decode, text)
    except (msgspec.DecodeError, UnicodeError):
        # The slower parser also takes lone surrogates and 1e999, as browsers do, and says where it stopped.
        return json.loads(text if isinstance(text, str) else text.decode())
