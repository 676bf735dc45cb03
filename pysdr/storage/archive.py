"""One versioned zip file of JSON and numeric arrays, which can hold no code."""

import hashlib
import io
import json
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..errors import SDRError
from ..numerics.arrays import Array

FORMAT = "pysdr fit"
VERSION = 2
_MANIFEST = "manifest.json"
_CONTENT = "fit.json"
# We do not compress. A file that was packed again may unpack to this much, and no further.
_MOST_GROWTH = 20
_SPARE_BYTES = 2**24


class Contents(NamedTuple):
    data: Any
    arrays: Mapping[str, Array]
    version: int = VERSION


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SDRError(f"path must be the name of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _json(data: Any) -> bytes:
    return json.dumps(data, allow_nan=False).encode("ascii")


def write(path: Any, contents: Contents) -> None:
    """Any file at `path` stays whole until the new one is on the disk."""
    data, arrays, version = contents
    members = {_CONTENT: _json(data)} | {f"{name}.npy": _npy(one) for name, one in arrays.items()}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = _json({"format": FORMAT, "version": version, "sha256": digests})
    target = _path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise SDRError(f"{path} is a folder, or lies in none. Name a file in a folder that exists.")
    temporary = target.with_name(f".pysdr-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in ({_MANIFEST: manifest} | members).items():
                    archive.writestr(zipfile.ZipInfo(name), content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def reading(path: Any) -> Iterator[None]:
    """A file's contents can be wrong in any way, and each is the same fault to its user."""
    try:
        yield
    except SDRError:
        raise
    except Exception as error:
        raise SDRError(
            f"{path} is damaged, cut short or altered ({type(error).__name__}: "
            f"{str(error)[:200]}). Copy it again, or save the fit again."
        ) from error


def read(path: Any) -> Contents:
    with _path(path).open("rb") as file, reading(path):
        if file.read(2) != b"PK":
            raise _foreign(path)
        version, members = _members(file, path)
        data = json.loads(members.pop(_CONTENT))
        arrays = {name.removesuffix(".npy"): _array(one) for name, one in members.items()}
        return Contents(data, arrays, version)


def _foreign(path: Any) -> SDRError:
    return SDRError(f"{path} is not a saved fit. load() opens only what a fit's save() wrote.")


def _members(file: IO[bytes], path: Any) -> tuple[int, dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        if _MANIFEST not in archive.namelist():
            raise _foreign(path)
        room = _MOST_GROWTH * os.fstat(file.fileno()).st_size + _SPARE_BYTES
        if sum(one.file_size for one in archive.infolist()) > room:
            raise ValueError("it would unpack to far more than its own size")
        manifest = json.loads(_member(archive, _MANIFEST))
        _check_version(manifest, path)
        members = {name: _member(archive, name) for name in manifest["sha256"]}
    for name, content in members.items():
        if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"{name} does not match its checksum")
    return manifest["version"], members


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than its declared size is unpacked, which only these two methods allow."""
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by an unknown method")
    with archive.open(info) as member:
        return member.read(info.file_size)


def _check_version(manifest: Any, path: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    version = manifest["version"]
    if type(version) is not int or version < 1:
        raise ValueError(f"there is no version {version!r}")
    if version > VERSION:
        raise SDRError(
            f"{path} has version {version} of the format, from a newer pysdr; this one reads up to "
            f"version {VERSION}. Upgrade with: pip install -U pysdr-stats"
        )


def _array(content: bytes) -> Array:
    """Unlike `np.load`, this allocates nothing on the word of the header."""
    buffer = io.BytesIO(content)
    if np.lib.format.read_magic(buffer) != (1, 0):
        raise ValueError("an array has an unknown layout")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "fiub" or max(shape, default=0) > len(content) + _SPARE_BYTES:
        raise ValueError("an array does not hold plain numbers")
    values = np.frombuffer(content, dtype, offset=buffer.tell())
    return values.reshape(shape, order="F" if by_column else "C")
