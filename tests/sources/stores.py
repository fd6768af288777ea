"""Builders of mail stores for the readers' tests."""

import io
import re
import tarfile
import zipfile
from pathlib import Path

SEPARATOR = b"From sender@example.org Thu Jan  2 10:00:00 2020\n"


def create_mail(subject="hello", body="Some words.\n"):
    return f"From: sender@example.org\nSubject: {subject}\n\n{body}".encode()


def to_mbox(messages, separator=SEPARATOR):
    escaped = (re.sub(rb"(?m)^(>*From )", rb">\1", message) for message in messages)
    return b"".join(separator + message + b"\n" for message in escaped)


def to_tar(files, compression=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def to_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_store(kind, files, name="c"):
    """Write the files as a folder or an archive. Returns its path."""
    if kind != "folder":
        return write(f"{name}.{kind}", to_zip(files) if kind == "zip" else to_tar(files, kind[4:]))
    for path, content in files.items():
        write(f"{name}/{path}", content)
    return name


def create_mails(*paths):
    """A different message for each path."""
    return {path: create_mail(path) for path in paths}


def get_contents(items):
    return [item.content for item in items]


def get_paths_and_labels(items):
    """Each item's path within its folder or archive, and its label."""
    return [(re.split("[/!]", item.source, maxsplit=1)[1], item.label) for item in items]
