"""Runs the simulated ERP as a process of its own, for `wdtsync sandbox up` and Compose."""

import signal
import sys

import click
from pydantic import ValidationError

from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=int, required=True)
@click.option("--switch", "switches", multiple=True, metavar="NAME=VALUE", help=", ".join(Quirks.model_fields))
def main(host: str, port: int, switches: tuple[str, ...]) -> None:
    """Serve three hours of invented orders, and keep changing them."""
    try:
        quirks = Quirks.model_validate(dict(switch.partition("=")[::2] for switch in switches))
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise click.BadParameter(problems, param_hint="--switch") from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    erp = SimulatedErp(quirks, seed=1, host=host, port=port)
    erp.business.write_history(1500, erp.books.now() - 3 * 3600, erp.books.now())
    with erp, erp.business.trading(steps_per_second=1):
        signal.pause()


main()
