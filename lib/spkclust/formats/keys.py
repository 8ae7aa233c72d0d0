"""What is made from keys: seeds, and the keys of files and of augmented copies."""

import hashlib
import re
from urllib.parse import quote, unquote

import numpy as np


def generator_for(key: str, seed: int = 0) -> np.random.Generator:
    """Random numbers that depend on the key and the seed, not on order or on the split into jobs."""
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], "little")])


def escape_key(text: str) -> str:
    """Any text as one word, and different texts as different words: white space becomes %20 and so on."""
    return "".join(x if x.isprintable() and x not in " %" else quote(x, errors="surrogateescape") for x in text)


def unescape_key(key: str) -> str:
    """The text that `escape_key` was given, for people to read. Any other key stays as it is."""
    text = unquote(key)
    return text if text.isprintable() and escape_key(text) == key else key


def copy_key(key: str, number: int, speed: float) -> str:
    return f"{key}@{number}@{speed:g}"


def split_copy_key(key: str) -> tuple[str, str]:
    """(original key, speed) of a copy; any other key is its own original, at speed 1."""
    match = re.fullmatch(r"(.+)@\d+@([\d.]+)", key)
    return (match[1], match[2]) if match else (key, "1")


def escape_cell(text: object) -> str:
    """Text for one column of one line: tabs, line breaks and other control characters become \\t, \\n and so on."""
    return "".join(x if x.isprintable() else x.encode("unicode_escape").decode() for x in str(text))


def unescape_cell(text: str) -> str:
    """The text that `escape_cell` was given, unless that held such a backslash itself."""
    return re.sub(
        r"\\([tnr]|x[0-9a-f]{2}|u[0-9a-f]{4})", lambda match: match[0].encode().decode("unicode_escape"), text
    )


def short_file_name(text: str) -> str:
    """Any text as the name of one file, and different texts as different names."""
    name = re.sub("%(?=25|2F)", "%25", text).replace("/", "%2F")
    too_long = len(name.encode()) > 200
    return hashlib.sha256(name.encode()).hexdigest()[:12] + "-" + name[-45:] if too_long else name


def path_for_key(key: str) -> str:
    """A relative path that stays inside its folder. For the key of a file, it is that file's own path."""
    parts = unescape_key(key).split("/")
    is_plain = not {"", ".", ".."} & set(parts)
    return "/".join(map(short_file_name, parts if is_plain else ["/".join(parts)]))
