"""Runs the simulated ERP as a process of its own, for `wdtsync sandbox up` and Compose."""

import signal
import sys

import click
from pydantic import ValidationError

from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp

_ORDERS_A_DAY = 50


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=int, required=True)
@click.option("--switch", "switches", multiple=True, metavar="NAME=VALUE", help=", ".join(Quirks.model_fields))
@click.option(
    "--company",
    "days",
    type=click.IntRange(1),
    metavar="DAYS",
    help="Instead, run a whole company with every kind of document, starting with so many past days.",
)
def main(host: str, port: int, switches: tuple[str, ...], days: int | None) -> None:
    """Serve three hours of invented orders, and keep changing them."""
    try:
        quirks = Quirks.model_validate(dict(switch.partition("=")[::2] for switch in switches))
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise click.BadParameter(problems, param_hint="--switch") from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    erp = SimulatedErp(quirks, seed=1, host=host, port=port)
    now = erp.books.now()
    if days:
        company = erp.open_company(now - days * 86400)
        company.write_history(days * _ORDERS_A_DAY, now - days * 86400, now)
        trading = company.trading(steps_per_second=1)
    else:
        erp.business.write_history(1500, now - 3 * 3600, now)
        trading = erp.business.trading(steps_per_second=1)
    with erp, trading:
        signal.pause()


main()
