"""What older releases of the ERP leave out of a product, and the declarations that make up for it."""

from dataclasses import replace

import pytest

from core.settings.streams import section_of
from producer.cleaning.cleaner import Unusable
from sandbox.erp.contract import stamp, unstamp
from schemas.generator import CannotGenerate
from schemas.generator.checks import check
from schemas.streams.products import PRODUCTS
from schemas.streams.stock import STOCK
from tests.support.records import TEN, product


def test_an_edit_of_one_sku_makes_a_newer_version_and_invents_no_modified():
    before, after = (product(("A", TEN - 9), ("B", edited)) for edited in (TEN - 9, TEN + 5))
    assert (before.version.modified, after.version.modified) == (stamp(TEN), stamp(TEN + 5))
    assert (after.header["last_modified"], after.header["modified"]) == (stamp(TEN + 5), None)
    assert product(("A", TEN), modified=stamp(TEN + 7)).modified == stamp(TEN + 7)
    assert product(("A", TEN, {"modified": stamp(TEN + 8)})).modified == stamp(TEN + 8)


def test_a_product_with_no_time_at_all_is_unusable():
    with pytest.raises(Unusable, match="no usable modified or goods_modified or"):
        product(goods_modified="0000-00-00 00:00:00")


def test_a_sku_with_no_id_keeps_one_key_wherever_it_stands_in_the_list():
    both = {line["spec_no"]: line["spec_id"] for line in product(("A", TEN), ("B", TEN)).lines}
    assert [line["spec_id"] for line in product(("B", TEN)).lines] == [both["B"]]
    assert both["A"] != both["B"]
    assert max(both.values()) < 0


def test_a_disabled_sku_may_share_its_code_with_a_live_one():
    skus = ("A", TEN, {"spec_id": "7", "deleted": "7"}), ("A", TEN, {"spec_id": "8", "deleted": "0"})
    assert [(line["spec_id"], line["deleted"]) for line in product(*skus).lines] == [(7, 7), (8, 0)]


@pytest.mark.parametrize(
    ("mistaken", "message"),
    [
        (replace(PRODUCTS, time_from=("spec_list.nothing",)), "`time_from` names spec_list.nothing"),
        (replace(PRODUCTS, window_is_on_time=True), "`window_is_on_time` must be False"),
        (replace(STOCK, snapshot=("nothing",)), "`snapshot` names nothing"),
        (replace(STOCK, first_load=False), "`snapshot` needs `first_load`"),
    ],
)
def test_a_mistaken_declaration_is_named(mistaken, message):
    with pytest.raises(CannotGenerate, match=message):
        check([mistaken])


def test_the_start_of_the_first_load_is_a_time_as_people_type_it():
    assert section_of(STOCK)(first_load_from="2019/3/1").first_load_since() == unstamp("2019-03-01 00:00:00")
    with pytest.raises(ValueError, match="is not a time"):
        section_of(STOCK)(first_load_from="long ago")
