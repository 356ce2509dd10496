"""Turn a task's accesses into inputs. The tracer and the Python-level hooks both report here."""

import ipaddress
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

from claimbook.fingerprints import environment, path_keys, programs
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner.tracing import processes
from claimbook.runner.tracing.file_log import FileLog
from claimbook.runner.tracing.path_classes import PathClass, PathClassifier

CONNECTS, READS_DEVICE = "opens a connection", "reads a pipe or a device"
MACHINE_QUERIES = ("uname", "lscpu", "ldconfig", "getconf", "fc-list")
"""These programs only describe the machine, whoever starts them."""

_MAX_SCRIPT_BYTES = 1 << 20
_SCRIPT_NAME = re.compile(r"(?i)(\.(sh|bash|zsh|r|rmd|qmd|rprofile|jl|py|pl|rb|awk|lua|js|m|do|sql|mk|smk)|makefile)$")
_VARIABLE_REFERENCE = re.compile(
    r"""\$[{(]?[#!]?([A-Za-z_]\w*)|(?i:getenv|environ(?:\.get)?|\benv(?:\.fetch)?|printenv)\s*[\[({,.]?\s*["']?([A-Za-z_]\w*)"""
)
_MTIME_REFERENCE = re.compile(r"mtime|file\.info|\s-(nt|ot|newer|mmin)\s|\b(stat|make|rsync)\s|\bls -\w*[lt]|\bdate -r")
# The C library asks these services for user names and host names.
_SYSTEM_SOCKET = re.compile(r"/nscd/|/dbus/|/systemd/|/sss/|/\.X11-unix/|^/dev/log$|^/run/user/\d+/bus$")


class AccessLog:
    """The files, programs and connections that one task uses. Paths are absolute and normalised.

    Args:
        scratch_directory: The task's own directory, which holds no input.
    """

    def __init__(self, fingerprints: Fingerprints, classifier: PathClassifier, scratch_directory: str = "") -> None:
        self.files = FileLog(fingerprints.hasher)
        self.keys: set[InputKey] = set()
        """The inputs that are not paths."""
        self.uses_mtime = False
        self._fingerprints, self._classifier = fingerprints, classifier
        self._scratch_prefix = f"{scratch_directory or os.devnull}/"
        self._classes: dict[str, PathClass] = {}
        self._scanned_scripts: set[str] = set()
        self._peers: set[object] = set()
        self._own_addresses: set[object] = set()

    def classify_path(self, path: str) -> PathClass:
        """Return the class of `path`."""
        if (path_class := self._classes.get(path)) is None:
            is_scratch = f"{path}/".startswith(self._scratch_prefix)
            path_class = self._classes[path] = PathClass.IGNORED if is_scratch else self._classifier.classify_path(path)
        return path_class

    def record_open(self, path: str, flags: int, *, is_foreign: bool) -> None:
        """Record an open. `is_foreign` is whether the process lacks claimbook's Python instrumentation."""
        match self.classify_path(path := self._resolve_own_links(path)):
            case PathClass.SITE_PACKAGES:
                self._record_package_file(path, flags)
            case PathClass.R_PACKAGE:
                directory = self._classifier.find_r_package(path)
                if (key := InputKey(InputKind.R_PACKAGE, os.path.basename(directory))) not in self.keys:
                    programs.register_r_library(self._fingerprints.root, os.path.dirname(directory))
                    self.keys.add(key)
            case PathClass.SHARED if not is_foreign and os.path.isfile(path):
                self.files.record_open(path, flags)
            case PathClass.DATA if flags & os.O_CREAT or not self._is_incidental(path):
                self.files.record_open(path, flags, counts_size=is_foreign)
                if is_foreign:
                    self.scan_script(path)

    def record_probe(self, path: str, *, is_foreign: bool) -> None:
        """Record a query of the metadata of `path`."""
        match self.classify_path(path := self._resolve_own_links(path)):
            case PathClass.PROGRAM if not os.path.basename(path).startswith("python"):
                self._record_program(path)
            case PathClass.DATA if not self._is_incidental(path):
                self.files.record_probe(path, counts_size=is_foreign)

    def record_listing(self, directory: str) -> None:
        """Record that the names in `directory` are read."""
        directory = self._resolve_own_links(directory)
        if self.classify_path(directory) is PathClass.DATA and directory not in self._classifier.temporary_directories:
            self.files.record_listing(directory)

    def record_creation(self, path: str) -> None:
        """Record an attempt to create a directory, a link or a device node."""
        if self.classify_path(path) is PathClass.DATA and not os.path.lexists(path):
            self.files.record_creation(path)

    def record_removal(self, path: str) -> None:
        """Record an attempt to remove `path`."""
        if self.classify_path(path) is PathClass.DATA:
            self.files.record_removal(path)

    def record_link(self, source: str, target: str, *, is_move: bool) -> None:
        """Record a hard link from `source` to `target`, or with `is_move` a rename."""
        if self.classify_path(source) is not PathClass.DATA:
            if self.classify_path(target) is PathClass.DATA:
                self.files.record_creation(target)
        elif self.classify_path(target) is PathClass.DATA:
            self.files.record_link(source, target)
            if is_move:
                self.files.record_removal(source)

    def record_execution(self, path: str, arguments: Sequence[str]) -> None:
        """Record that the program `path` is run with `arguments`."""
        self.scan_command(" ".join(arguments) + " ")
        if self.classify_path(path) is PathClass.PROGRAM:
            self._record_program(path)
        else:
            self.record_open(path, os.O_RDONLY, is_foreign=True)
        # The kernel starts the interpreter of a script without another system call.
        if match := re.match(r"#![ \t]*(/\S+)", _read_script(path, 256)):
            self.record_probe(os.path.normpath(match[1]), is_foreign=False)

    def scan_script(self, path: str) -> None:
        """If `path` is a script, count the environment variables that it names."""
        if path not in self._scanned_scripts:
            self._scanned_scripts.add(path)
            if _SCRIPT_NAME.search(path) or not os.path.splitext(path)[1]:
                self.scan_command(_read_script(path, _MAX_SCRIPT_BYTES))

    def scan_command(self, text: str) -> None:
        """Count the environment variables that a command line or a script names."""
        references = _VARIABLE_REFERENCE.findall(text)
        # In R, `data$column` is no variable, so a name after `$` counts only if it is in capitals or is set.
        names = {quoted or (bare if bare.isupper() else "") for bare, quoted in references}
        names |= self._fingerprints.variables.keys() & set(re.findall(r"\w+", text))
        self.keys.update(
            InputKey(InputKind.VARIABLE, name) for name in names if name and not environment.is_session_variable(name)
        )
        self.uses_mtime |= bool(_MTIME_REFERENCE.search(text))

    def record_connection(self, address: str, port: int | None) -> None:
        """Record a connection to a host and `port`, or to the Unix socket `address` if `port` is None."""
        if port is None:
            is_own = f"{address}/".startswith(self._scratch_prefix) or _SYSTEM_SOCKET.search(address)
            self._peers.update(() if is_own else [address])
        elif not _is_loopback(address):
            self._peers.add((address, port))
        elif port not in self._own_addresses and port not in self._peers:
            (self._own_addresses if processes.is_port_owned_by_descendant(port) else self._peers).add(port)

    def record_binding(self, address: str, port: int | None) -> None:
        """Record that the task itself listens on `port`, or on the Unix socket `address` if `port` is None."""
        self._own_addresses.add(address if port is None else port)

    def get_volatility(self) -> str:
        """Return the reason why the run cannot be reused, or ""."""
        return CONNECTS if self._peers - self._own_addresses else READS_DEVICE if self.files.reads_special_file else ""

    def _record_package_file(self, path: str, flags: int) -> None:
        if re.search(r"\.(dist-info|egg-info)/|\.pth$|/__pycache__/|/__editable__", path) or not os.path.isfile(path):
            return
        if package := self._fingerprints.packages.find_owner(path):
            self.keys.add(InputKey(InputKind.PACKAGE, package.name))
        elif ".so" not in os.path.basename(path) or ".libs/" not in path:
            self.files.record_open(path, flags)

    def _record_program(self, path: str) -> None:
        if os.path.basename(path) in MACHINE_QUERIES:
            return
        # This installation's interpreter and console scripts are covered by the versions of Python and its packages.
        is_python = path.startswith(f"{sys.prefix}/bin/") and "python" in _read_script(path, 256).partition("\n")[0]
        if not (is_python or path == sys.executable or path.startswith(f"{sys.prefix}/bin/python")):
            self.keys.add(InputKey(InputKind.PROGRAM, os.path.basename(path)))

    def _resolve_own_links(self, path: str) -> str:
        """A path through a link that the task created means the link's target, which outlasts the link."""
        return os.path.realpath(path) if self.files.has_created_symlink and not path.startswith("/proc/") else path

    def _is_incidental(self, path: str) -> bool:
        """Whether `path` is only examined on the way to something else: an enclosing directory or a library search."""
        if self._classifier.is_inside_root(path):
            return path == str(self._fingerprints.root)
        if os.path.isdir(path):
            parent = os.path.dirname(path)
            is_near = parent in self._classifier.temporary_directories or path in self._classifier.temporary_directories
            anchors = (
                self._fingerprints.root,
                "/var",
                "/usr/local",
                sys.prefix,
                sys.base_prefix,
                environment.CLAIMBOOK_DIRECTORY,
            )
            is_above = any(
                f"{anchor}/".startswith(f"{path.rstrip('/')}/") for anchor in (*anchors, os.path.expanduser("~"))
            )
            is_settings = any(
                f"{path}/".startswith(directory) for _, directory in path_keys.list_settings_directories()[:-1]
            )
            return is_near or is_above or is_settings or "/." in path or path in self._fingerprints.base_path
        is_library_search = re.search(
            r"\.so(\.\d+)*$|/(tls|x86_64|aarch64|haswell|avx512_1|atomics)$|/R/[\w-]+-library", path
        )
        return bool(is_library_search) and not os.path.lexists(path)


def _read_script(path: str, max_size: int) -> str:
    """Return the start of a regular text file, or ""."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                data = stream.read(max_size)
            return "" if b"\0" in data else data.decode(errors="replace")
    return ""


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host in ("", "localhost")
    return address.is_loopback or address.is_unspecified
