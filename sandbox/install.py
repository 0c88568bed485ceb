"""Installs MySQL, Java and Kafka into the user's cache folder, once, with no root."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12
from filelock import FileLock
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from rich.console import Console

from core.errors import Failure
from core.settings.loader import validate
from core.settings.sections import InstallSettings
from core.settings.sources import as_typed, read_values, variable

KAFKA_VERSION = "4.4.0"
MYSQL_VERSION = "8.4"
_JAVA = ["openjdk=21", "maven=3"]
_MYSQL_AND_JAVA = f"mysql-{MYSQL_VERSION}-java-21"
_JARS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.26.1"),
    ("org.apache.logging.log4j", "log4j-core", "2.26.1"),
]
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_NO_DEPENDENCIES = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
_COMPLETE = ".complete"
_JAVA_HOME = "lib/jvm"
# Java's slower compiler and parallel collector pay off only in long, heavy runs.
QUICK_JAVA = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

Jar = tuple[str, str, str]  # group, name and version
console = Console(stderr=True, highlight=False, markup=False)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "wdtsync"


@dataclass(frozen=True)
class Installation:
    prefix: Path
    kafka_jars: Path

    @property
    def java_home(self) -> Path:
        return self.prefix / _JAVA_HOME

    @property
    def kafka_classes(self) -> Path:
        """Returns where an archive of Kafka's parsed classes may be. Only `make install-servers` writes one."""
        return self.kafka_jars.with_name(f"{self.kafka_jars.name}-classes") / "kafka.jsa"


def ensure_installed() -> Installation:
    _ensure_mysql_and_java()
    return ensure_kafka()


def ensure_kafka() -> Installation:
    """Installs Java and Kafka, and no MySQL."""
    return Installation(_ensure_java(), ensure_jars(f"kafka-{KAFKA_VERSION}", _JARS))


def mysqld(version: str) -> Path:
    if version == MYSQL_VERSION:
        return _ensure_mysql_and_java() / "bin" / "mysqld"
    package = "mysql" if version.startswith("5") else "mysql-server"
    return ensure_packages(f"mysql-{version}", [f"{package}={version}"]) / "bin" / "mysqld"


def ensure_packages(name: str, packages: list[str]) -> Path:
    """Returns the folder that holds these packages of conda-forge."""

    def install(prefix: Path, scratch: Path) -> None:
        console.print(f"Installing {', '.join(packages)} into {cache_folder()} (once)")
        asyncio.run(_install_packages(packages, prefix, scratch))

    return install_once(name, install, in_place=True)


def ensure_jars(name: str, jars: list[Jar], *, alone: bool = False) -> Path:
    """Returns the folder that holds these jars and, unless `alone`, all that they depend on."""

    def install(folder: Path, scratch: Path) -> None:
        prefix = _ensure_java()
        console.print(f"Installing {name} from Maven (once)")
        _collect_jars(jars, prefix, scratch, alone=alone).rename(folder)

    return install_once(name, install)


def install_once(name: str, install: Callable[[Path, Path], None], *, in_place: bool = False) -> Path:
    """Returns the folder of that name in the cache. If it is missing, one process installs it while the others wait.

    `install` gets that folder and a scratch folder, and ends by renaming what it made into place. What cannot be
    moved, such as a venv, is built `in_place` instead, and counts as installed only once a marker file says so.
    """
    cache = cache_folder()
    folder = cache / name
    complete = folder / _COMPLETE if in_place else folder
    try:
        if not complete.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / f"{name}.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
                if not complete.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    install(folder, Path(scratch))
                    complete.touch()
    except OSError as error:
        raise Failure(f"Cannot install into {cache}: {error}. XDG_CACHE_HOME chooses the folder.") from None
    return folder


def _ensure_mysql_and_java() -> Path:
    return ensure_packages(_MYSQL_AND_JAVA, [f"mysql-server={MYSQL_VERSION}", *_JAVA])


def _ensure_java() -> Path:
    with_mysql = cache_folder() / _MYSQL_AND_JAVA
    return with_mysql if (with_mysql / _COMPLETE).exists() else ensure_packages("java-21", _JAVA)


def _mirror(name: str) -> str | None:
    url = getattr(validate(InstallSettings, read_values()).download, name)
    return str(url).rstrip("/") if url else None


def _download_failure(what: str, name: str, cause: object) -> Failure:
    """Names the setting for a mirror. A login in its address stays out of the message."""
    advice = "Check the mirror in {}." if _mirror(name) else "If it is slow or out of reach, name a mirror in {}."
    said = re.sub(r"//[^/\s]*@", "//", str(cause)).rstrip(". ")
    return Failure(f"{what}: {said}. {advice.format(as_typed(variable('download', name)))}")


async def _install_packages(packages: list[str], prefix: Path, scratch: Path) -> None:
    channel = _mirror("conda_url") or "conda-forge"
    try:
        import rattler  # the container image leaves it out

        gateway = rattler.Gateway(cache_dir=scratch / "index", show_progress=True)
        host = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], packages, gateway=gateway, virtual_packages=host)
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        raise _download_failure(
            f"Could not install {', '.join(packages)} from conda-forge", "conda_url", error
        ) from None


def _collect_jars(jars: list[Jar], prefix: Path, scratch: Path, *, alone: bool) -> Path:
    exclusions = _NO_DEPENDENCIES if alone else ""
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
        f"{exclusions}</dependency>"
        for group, name, version in jars
    )
    (scratch / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>wdtsync</groupId><artifactId>kafka</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )
    _write_trust_store(scratch / "trust.p12")
    trust = ["-Djavax.net.ssl.trustStore=trust.p12", "-Djavax.net.ssl.trustStorePassword=public"]
    java_options = " ".join([*QUICK_JAVA, *trust, os.getenv("MAVEN_OPTS", "")])
    options = ["-B", "-Dmaven.repo.local=maven", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    if mirror := _mirror("maven_url"):
        entry = f"<id>mirror</id><mirrorOf>*</mirrorOf><url>{escape(mirror)}</url>"
        (scratch / "settings.xml").write_text(f"<settings><mirrors><mirror>{entry}</mirror></mirrors></settings>")
        options += ["--settings", "settings.xml"]
    java = {"JAVA_HOME": str(prefix / _JAVA_HOME), "MAVEN_OPTS": java_options}
    errors = []
    with (
        subprocess.Popen(
            [prefix / "bin" / "mvn", *options, _COPY_JARS],
            cwd=scratch,
            env=os.environ | java,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as maven,
        console.status("Asking Maven") as status,
    ):
        for line in maven.stdout or ():
            if file := re.search(r"Downloading from .*/(\S+)", line):
                status.update(file[1])
            elif not line.startswith("[INFO]"):
                errors.append(line.strip())
    if maven.returncode:
        raise _download_failure(f"Maven could not collect {':'.join(jars[0])}", "maven_url", " ".join(errors[:3]))
    return scratch / "jars"


def _write_trust_store(path: Path) -> None:
    """Writes the CAs that Python trusts in Java's format. Java's own would lack a company proxy's."""
    bundle = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("SSL_CERT_FILE") or DEFAULT_CA_BUNDLE_PATH
    with warnings.catch_warnings(action="ignore"):  # about old roots' serial numbers
        roots = x509.load_pem_x509_certificates(Path(bundle).read_bytes())
    named = [pkcs12.PKCS12Certificate(root, b"root-%d" % number) for number, root in enumerate(roots)]
    path.write_bytes(pkcs12.serialize_java_truststore(named, BestAvailableEncryption(b"public")))
