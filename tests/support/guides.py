"""The two guides to switching from an old job, and the SQL in them."""

import re

from tests.support.pages import page

GUIDES = [page("how-to/switch"), page("how-to/switch.zh-CN")]


def guide_sql(guide, old="bi", ours="wdtsync"):
    blocks = re.findall(r"```sql\n(.*?);\n```", guide, re.DOTALL)
    return [block.replace(" bi.", f" {old}.").replace(" wdtsync.", f" {ours}.").split(";\n") for block in blocks]
