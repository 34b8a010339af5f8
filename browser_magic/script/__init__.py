"""Cell source to function source, from one parse."""

from .compiler import Script, compile_script

__all__ = ["Script", "compile_script"]
