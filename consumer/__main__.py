"""Starts the `consumer` command."""

from core.runtime.start import start


def main() -> None:
    start("consumer.cli")


if __name__ == "__main__":
    main()
