"""Installs MySQL, Java and Kafka into the user's cache folder, once, with no root."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12
from filelock import FileLock
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from rich.console import Console

from core.errors import Failure

KAFKA_VERSION = "4.4.0"
MYSQL_VERSION = "8.4"
_PACKAGES = [f"mysql-server={MYSQL_VERSION}", "openjdk=21", "maven=3"]
_JARS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.26.1"),
    ("org.apache.logging.log4j", "log4j-core", "2.26.1"),
]
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_NO_DEPENDENCIES = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"

console = Console(stderr=True, highlight=False, markup=False)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "wdtsync"


@dataclass(frozen=True)
class Installation:
    prefix: Path
    kafka_jars: Path

    @property
    def java_home(self) -> Path:
        return self.prefix / "lib" / "jvm"


def ensure_installed() -> Installation:
    cache = cache_folder()
    installation = Installation(cache / f"mysql-{MYSQL_VERSION}-java-21", cache / f"kafka-{KAFKA_VERSION}")
    complete = installation.prefix / ".complete"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "install.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
            if not complete.exists():
                console.print(f"Installing MySQL {MYSQL_VERSION} and Java into {cache} (once, about 300 MB)")
                shutil.rmtree(installation.prefix, ignore_errors=True)
                asyncio.run(_install_packages(installation.prefix, Path(scratch)))
                complete.touch()
            if not installation.kafka_jars.exists():
                console.print(f"Installing Apache Kafka {KAFKA_VERSION}")
                collect_jars(_JARS, installation, Path(scratch)).rename(installation.kafka_jars)
    except OSError as error:
        raise Failure(f"Cannot install into {cache}: {error}. XDG_CACHE_HOME chooses the folder.") from None
    return installation


async def _install_packages(prefix: Path, scratch: Path) -> None:
    try:
        import rattler  # the container image leaves it out

        gateway = rattler.Gateway(cache_dir=scratch / "index", show_progress=True)
        host = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], _PACKAGES, gateway=gateway, virtual_packages=host)
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        raise Failure(f"Could not install {', '.join(_PACKAGES)} from conda-forge: {error}") from None


def collect_jars(
    jars: list[tuple[str, str, str]], installation: Installation, scratch: Path, *, alone: bool = False
) -> Path:
    """With all that they depend on, unless `alone`."""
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
    trust = "-Djavax.net.ssl.trustStore=trust.p12 -Djavax.net.ssl.trustStorePassword=public"
    options = ["-B", "-Dmaven.repo.local=maven", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    java = {"JAVA_HOME": str(installation.java_home), "MAVEN_OPTS": f"{trust} {os.getenv('MAVEN_OPTS', '')}"}
    errors = []
    with (
        subprocess.Popen(
            [installation.prefix / "bin" / "mvn", *options, _COPY_JARS],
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
        raise Failure(f"Maven could not collect Kafka {KAFKA_VERSION}: {' '.join(errors[:3])}")
    return scratch / "jars"


def _write_trust_store(path: Path) -> None:
    """This Java has its own CAs. Give it the ones that Python uses, which include a company proxy's."""
    bundle = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("SSL_CERT_FILE") or DEFAULT_CA_BUNDLE_PATH
    with warnings.catch_warnings(action="ignore"):  # about old roots' serial numbers
        roots = x509.load_pem_x509_certificates(Path(bundle).read_bytes())
    named = [pkcs12.PKCS12Certificate(root, b"root-%d" % number) for number, root in enumerate(roots)]
    path.write_bytes(pkcs12.serialize_java_truststore(named, BestAvailableEncryption(b"public")))
