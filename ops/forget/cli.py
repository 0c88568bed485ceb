"""Defines the `wdtsync forget` command."""

import click

from core.runtime.command import program
from core.settings.sections import ConsumerSettings
from ops.forget.run import forget_buyers


@click.command()
@click.argument("numbers", nargs=-1, required=True, metavar="NUMBER...")
@click.option("--yes", is_flag=True, help="Do not ask before erasing.")
def forget(numbers: tuple[str, ...], yes: bool) -> None:
    """Erase the buyer's details of these orders for good, and keep them out from now on. Amounts stay.

    NUMBER is the ERP's or the platform's number of an order or refund, or a tracking number. The order's stock-outs,
    refunds and returns, and the orders that were split from it or merged with it, are erased too. The programs can
    keep running.

    \b
    Example:
      wdtsync forget JY202611110001
    """
    with program(ConsumerSettings, one_shot=True) as (settings, lifecycle):
        forget_buyers(settings, lifecycle, "\n".join(numbers), confirmed=yes)
