"""Every key that the release printed as JSON, or sent to a webhook, is still there with its type."""

import json
from pathlib import Path

from tests.released.json_shapes import outputs, shapes

RELEASED = json.loads(Path(__file__).with_name("json_shapes.json").read_text("utf-8"))


def test_every_released_key_keeps_its_place_and_type(bare_pipeline):
    current = shapes(outputs(bare_pipeline))
    assert {path: current.get(path) for path in RELEASED} == RELEASED
