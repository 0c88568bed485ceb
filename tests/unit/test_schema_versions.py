"""Which of several Avro schema files is the newest."""

import json
from types import SimpleNamespace

import pytest

from schemas import avro_files


@pytest.mark.parametrize("versions", [(1, 2, 10), (10, 2, 1)])
def test_of_schemas_with_one_fingerprint_the_newest_wins(tmp_path, monkeypatch, versions):
    paths = [tmp_path / f"things.v{version}.avsc" for version in versions]
    for version, path in zip(versions, paths, strict=True):
        fields = [{"name": "note", "type": "string", "sql": f"VARCHAR({version})"}]
        path.write_text(json.dumps({"type": "record", "name": "Thing", "fields": fields}))

    class Package:
        def __truediv__(self, _):
            return SimpleNamespace(iterdir=lambda: paths)

    monkeypatch.setattr(avro_files, "files", lambda _: Package())
    [schema] = avro_files.schemas_by_header.__wrapped__().values()
    assert (schema.version, schema.source["fields"][0]["sql"]) == (10, "VARCHAR(10)")
