"""Programs that only the tests need, installed once into the sandbox's cache folder."""

import os
import shutil
import subprocess

from sandbox.install import KAFKA_VERSION, QUICK_JAVA, ensure_installed, ensure_jars, install_once


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def prometheus_program(name):
    """`prometheus` or `promtool`: the machine's own, or else Debian's. conda-forge's package has no promtool."""
    return shutil.which(name) or install_once("prometheus", _unpack_prometheus) / name


def _unpack_prometheus(folder, scratch):
    assert shutil.which("apt-get"), "Install Prometheus, so that `prometheus` and `promtool` are on the PATH."
    apt, programs = _own_apt(scratch), scratch / "root" / "usr" / "bin"
    for name in ("prometheus", "promtool"):  # one package in Debian 12, two in later releases
        if not (programs / name).exists():
            run(*apt, "download", name, cwd=scratch)
            run("dpkg-deb", "--extract", *scratch.glob(f"{name}_*.deb"), scratch / "root")
    programs.rename(folder)


def chromium():
    """The browser, its driver, and what they need in their environment: the machine's own, or else Debian's."""
    if (browser := shutil.which("chromium")) and (driver := shutil.which("chromedriver")):
        return browser, driver, {}
    root = install_once("chromium", _unpack_chromium)
    libraries = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*/pulseaudio")]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)), "FONTCONFIG_FILE": str(root / "fonts.conf")}
    return str(root / "usr/lib/chromium/chromium"), str(root / "usr/bin/chromedriver"), environment


def _unpack_chromium(folder, scratch):
    assert shutil.which("apt-get"), "Install Chromium, so that `chromium` and `chromedriver` are on the PATH."
    unpack_debian(scratch, "chromium-driver", "fonts-dejavu-core")
    fonts = f"<dir>/usr/share/fonts</dir><dir>{folder}/usr/share/fonts</dir><cachedir>{folder}/fonts</cachedir>"
    (scratch / "root" / "fonts.conf").write_text(f"<fontconfig>{fonts}</fontconfig>", "utf-8")
    (scratch / "root").rename(folder)


def mariadb():
    """The folder in which Debian's MariaDB server is unpacked. conda-forge has none."""

    def install(folder, scratch):
        assert shutil.which("apt-get"), "The tests of MariaDB need Debian's or Ubuntu's `apt-get`."
        unpack_debian(scratch, "--reinstall", "mariadb-server-core")
        (scratch / "root").rename(folder)

    return install_once("mariadb", install)


def unpack_debian(scratch, *packages):
    """Unpacks Debian's packages under `root`, with whichever libraries the machine lacks."""
    (scratch / "archives" / "partial").mkdir(parents=True)
    only_download = "--download-only", "--yes", "--no-install-recommends", "-o", "Debug::NoLocking=true"
    run(*_own_apt(scratch), "install", *only_download, *packages)
    for package in scratch.glob("archives/*.deb"):
        run("dpkg-deb", "--extract", package, scratch / "root")


def _own_apt(scratch):
    """With lists of its own, apt needs no root and installs nothing on the machine."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
    run(*apt, "update")
    return apt


def kafka_consumer_groups():
    """What Kafka's `kafka-consumer-groups.sh` runs."""
    installation = ensure_installed()
    # The broker's jars have all that this one command needs; the other tools would bring in Connect and Jetty.
    jar = ("org.apache.kafka", "kafka-tools", KAFKA_VERSION)
    tools = ensure_jars(f"kafka-tools-{KAFKA_VERSION}", [jar], alone=True)
    classes = os.pathsep.join(str(folder / "*") for folder in (tools, installation.kafka_jars))
    java = [installation.java_home / "bin" / "java", *QUICK_JAVA, "-cp", classes]
    return [*java, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"]
