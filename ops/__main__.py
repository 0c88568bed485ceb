"""Starts the `wdtsync` command."""

from core.runtime.start import start


def main() -> None:
    start("ops.cli")


if __name__ == "__main__":
    main()
