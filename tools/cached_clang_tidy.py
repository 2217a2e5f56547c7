#!/usr/bin/python3
"""Runs clang-tidy on the files of a build, except those that have passed with the same inputs.

A pass is recorded in ~/.cache/darpc/clang-tidy as an empty file. Its name is a hash of clang-tidy,
the configuration, the compile commands and the text of every file that the compiler reads. The
checkout's path is left out, so all checkouts share the records. A finding is never recorded.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "darpc/clang-tidy"
CACHE_LIFETIME_SECONDS = 30 * 24 * 3600
CLANG_TIDY = "clang-tidy-22"


@dataclass
class Source:
    path: Path
    commands: list[str] = field(default_factory=list)
    inputs: set[str] = field(default_factory=set)


def find_sources(build: Path, pattern: str) -> list[Source]:
    """Asks Clang's preprocessor afresh what each file includes, so that a new header is noticed."""
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [e for e in entries if re.search(pattern, e["file"]) and e["file"][-6:] != ".pb.cc"]
    sources = {entry["file"]: Source(Path(entry["file"])) for entry in entries}
    for entry in entries:
        sources[entry["file"]].commands.append(entry["command"])
        # This is how clang-tidy reads the command, whichever compiler it names.
        entry["command"] = "clang++-22 -D__clang_analyzer__ " + entry["command"].split(" ", 1)[1]
    with tempfile.NamedTemporaryFile("w") as database:
        json.dump(entries, database)
        database.flush()
        scan = subprocess.check_output(
            ["clang-scan-deps-22", "-format=experimental-full", "-compilation-database"]
            + [database.name]
        )
    for unit in json.loads(scan)["translation-units"]:
        for command in unit["commands"]:
            sources[command["input-file"]].inputs.update(command["file-deps"])
    return list(sources.values())


def digest(text: bytes) -> bytes:
    return hashlib.sha256(text.replace(bytes(ROOT), b"<checkout>")).digest()


@functools.cache
def digest_file(path: str, _modified: int) -> bytes:
    return digest(os.fsencode(path) + b"\0" + Path(path).read_bytes())


def record_of(source: Source) -> Path:
    assert str(source.path) in source.inputs, f"clang-scan-deps did not read {source.path}"
    configurations = (directory / ".clang-tidy" for directory in source.path.parents)
    files = {*source.inputs, *map(str, filter(Path.exists, configurations))}
    files |= {str(Path(__file__).resolve()), shutil.which(CLANG_TIDY) or CLANG_TIDY}
    digests = [digest_file(path, os.stat(path).st_mtime_ns) for path in files]
    digests += [digest(command.encode()) for command in source.commands]
    return CACHE / hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def check(build: Path, source: Source) -> str:
    record = record_of(source)
    if record.exists():
        record.touch()
        return "cached"
    result = subprocess.run(
        [CLANG_TIDY, "-p", build, "--quiet", "--extra-arg=-fno-caret-diagnostics", source.path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    print(result.stdout, end="", flush=True)
    if result.returncode != 0:
        return "failed"
    if record == record_of(source):  # Nobody edited a file while clang-tidy was reading it.
        record.touch()
    return "checked"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a directory with compile_commands.json")
    parser.add_argument("pattern", nargs="?", default="", help="which paths to check")
    arguments = parser.parse_args()

    sources = find_sources(arguments.build, arguments.pattern)
    if not sources:
        parser.error(f"no compiled file matches {arguments.pattern}")
    sources.sort(key=lambda source: -len(source.inputs))  # The slowest files start first.
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(functools.partial(check, arguments.build), sources))
    for record in CACHE.iterdir():
        if record.stat().st_mtime < time.time() - CACHE_LIFETIME_SECONDS:
            record.unlink(missing_ok=True)

    cached, failed = outcomes.count("cached"), outcomes.count("failed")
    print(f"clang-tidy: {len(sources)} files, {cached} from the cache, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
