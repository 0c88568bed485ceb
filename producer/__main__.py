"""Starts the `poller` command."""

from core.runtime.start import start


def main() -> None:
    start("producer.cli")


if __name__ == "__main__":
    main()
