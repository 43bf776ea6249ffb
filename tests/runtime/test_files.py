"""What the file system does to everything that writes a file."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import fastsvm
from fastsvm._files import replacing

NOBODY = 65534
DATA = "1 1:1\n-1 1:-1\n"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(fastsvm.__file__).parents[1])}
FASTSVM = f"{sys.executable} -m fastsvm"
# Each writer's file, and a command that writes it.
WRITERS = {
    "m.fsvm": "train data m.fsvm",
    "m.model": "train data m.model",
    "linear": "train --solver linear data linear",
    "m.onnx": "export data.model m.onnx",
    "m.pdf": "plot -o m.pdf",
    "ranges": "scale -s ranges data",
    "out": "predict data data.model out",
}
# Runs commands as a user whom permissions bind, and prints their statuses. A rehearsal loads the modules first.
UNPRIVILEGED = f"""
import os, sys
from fastsvm._cli import main
os.chdir("rehearsal")
[main(command.split()) for command in sys.argv[1:]]
os.chdir("..")
if os.getuid() == 0:
    os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
print("statuses", *[main(command.split()) for command in sys.argv[1:]])
"""
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/full")


@pytest.fixture(autouse=True)
def folder(run, monkeypatch):
    """Unlike pytest's own folders, anyone can reach it."""
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.chdir(name)
        os.chmod(name, 0o777)
        Path("data").write_text(DATA)
        run("train data")
        yield Path(name)


def shell(script, *prefix):
    return subprocess.run([*prefix, "sh", "-c", script], capture_output=True, text=True, env=ENVIRONMENT)


def unprivileged(commands, file_mode, folder_mode, files, content="old"):
    Path("rehearsal").mkdir()
    for name in ("data", "data.model"):
        os.chmod(name, 0o644)
        shutil.copy(name, "rehearsal")
    for name in files:
        Path(name).write_text("" if name == "saved" else content)
        os.chmod(name, file_mode)
    os.chmod(".", folder_mode)
    done = subprocess.run(
        [sys.executable, "-c", UNPRIVILEGED, *commands], capture_output=True, text=True, env=ENVIRONMENT
    )
    os.chmod(".", 0o777)
    assert not list(Path().glob(".*"))
    return done.stdout.rpartition("statuses")[2].split(), done.stderr


def write(path, content):
    with replacing(path) as file:
        file.write(content)


def test_read_only_files_are_refused():
    commands = [*WRITERS.values(), "train --checkpoint saved data other"]
    statuses, errors = unprivileged(commands, 0o444, 0o777, [*WRITERS, "saved"])
    assert statuses == ["1"] * len(commands)
    assert errors.splitlines() == [f"fastsvm: error: {name}: Permission denied" for name in [*WRITERS, "saved"]]
    assert {Path(name).read_text() for name in WRITERS} == {"old"}


@pytest.mark.long
@pytest.mark.parametrize("folder_mode", [0o555, 0o1777])
@pytest.mark.quick_one_in(2)
def test_writable_files_in_a_read_only_or_shared_folder(folder_mode):
    commands = [*WRITERS.values(), "train --checkpoint saved data m.fsvm"]
    assert unprivileged(commands, 0o666, folder_mode, [*WRITERS, "saved"], "\n") == (["0"] * len(commands), "")
    assert {Path(name).stat().st_uid for name in WRITERS} == {os.getuid()}
    assert (Path("out").read_text(), fastsvm.load("m.fsvm").predict([[2]])) == ("1\n-1\n", 1)
    assert not Path("saved").exists() or not Path("saved").read_bytes()


@pytest.mark.quick_one_in(3)
@needs_linux
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/3", "link"])
def test_a_descriptor_keeps_its_lines_and_their_order(name):
    os.symlink("/dev/stdout", "link")
    Path("log").write_text("earlier\n")
    shell(f"{FASTSVM} predict data data.model {name} >> log 3>&1")
    assert Path("log").read_text() == "earlier\n1\n-1\nAccuracy = 100% (2/2) (classification)\n"


@pytest.mark.quick_one_in(3)
@pytest.mark.parametrize("name", WRITERS)
def test_each_writer_appends_to_a_descriptor(run, name):
    run(WRITERS[name])
    expected = Path(name).read_bytes()
    os.remove(name)
    with open("log", "ab", buffering=0) as log:
        log.write(b"earlier\n")
        os.symlink(f"/dev/fd/{log.fileno()}", name)
        run(WRITERS[name])
    earlier, _, written = Path("log").read_bytes().partition(b"\n")
    assert (earlier, written[:4]) == (b"earlier", expected[:4])
    if name == "m.fsvm":
        Path("copy").write_bytes(written)
        assert fastsvm.load("copy").predict([[2]]) == 1
    elif name != "m.pdf":  # which holds the time
        assert written == expected


def test_what_was_printed_comes_first():
    program = "import fastsvm; print('first'); fastsvm.io.dump_svmlight_file([[2]], [1], '/dev/stdout'); print('last')"
    shell(f'{sys.executable} -c "{program}" > log')
    assert Path("log").read_text() == "first\n1 0:2\nlast\n"


def test_descriptors_that_cannot_serve(run):
    with open("data.model") as reading, open("log", "w") as writing:
        assert "Bad file descriptor" in run(f"train data /dev/fd/{reading.fileno()}", fails=True).err
        assert "not a regular file" in run(f"train --checkpoint /dev/fd/{writing.fileno()} data", fails=True).err


@needs_linux
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_device_is_named(run, name):
    os.symlink("/dev/full", name)
    assert run(WRITERS[name], fails=True).err == f"fastsvm: error: {name}: No space left on device\n"


@needs_linux
def test_full_standard_output_is_named():
    done = shell(f"{FASTSVM} predict data data.model - > /dev/full")
    assert (done.returncode, done.stderr) == (1, "fastsvm: error: standard output: No space left on device\n")


def test_a_mounted_file_and_a_full_disk():
    """`mounted` lives on a disk of one page, which has room for a LIBSVM model but not for ours."""
    Path("small").mkdir()
    Path("mounted.fsvm").touch()
    mount = "mount -t tmpfs -o size=4k none small && echo > small/m.fsvm && mount --bind small/m.fsvm mounted.fsvm"
    if not shutil.which("unshare") or shell(mount, "unshare", "-rm").returncode:
        pytest.skip("this user cannot have private mounts")
    steps = [f"{FASTSVM} train -q data {name}; cat {name}" for name in ("small/m.fsvm", "mounted.fsvm")]
    steps += [f"{FASTSVM} predict -q data data.model mounted.fsvm; cat small/m.fsvm; ls -A small"]
    done = shell("; ".join([mount, *steps]), "unshare", "-rm")
    assert done.stdout == "\n\n1\n-1\nm.fsvm\n"
    assert done.stderr.splitlines() == [
        f"fastsvm: error: {name}: No space left on device" for name in ("small/m.fsvm", "mounted.fsvm")
    ]


@pytest.mark.parametrize("content", [b"", b"new", b"much longer" * 200_000], ids=len)
def test_links_stay_links(content):
    Path("file").write_text("older")
    os.link("file", "hard")
    os.symlink("file", "soft")
    os.symlink("absent", "dangling")
    write("soft", content)
    write("dangling", content)
    assert {Path(name).read_bytes() for name in ("file", "hard", "absent")} == {content}
    assert all(map(os.path.islink, ["soft", "dangling"]))


def test_a_failure_leaves_a_linked_file_and_a_loop_is_refused():
    os.link("data", "hard")
    with pytest.raises(TypeError):
        write("hard", "not bytes")
    os.symlink("loop", "loop")
    with pytest.raises(OSError, match="loop"):
        write("loop", b"new")
    assert (Path("data").read_text(), os.path.islink("loop"), list(Path().glob(".*"))) == (DATA, True, [])


@needs_root
def test_the_owner_and_the_mode_stay_but_not_the_time():
    os.chown("data", NOBODY, NOBODY)
    os.chmod("data", 0o640)
    os.utime("data", (0, 0))
    write("data", b"")
    status = os.stat("data")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777, status.st_mtime > 0) == (NOBODY, NOBODY, 0o640, True)
