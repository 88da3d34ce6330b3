import re

from pydantic import BaseModel

from mux.config import profile, schema
from tests.integration.config.test_config import MANUAL


def test_every_key_is_documented():
    spans = re.findall(r"`\[*([\w.]+)\]*`", MANUAL.read_text())
    documented = {key for span in spans for key in span.split(".")}
    names = (vars(schema) | vars(profile)).values()
    sections = [s for s in names if isinstance(s, type) and issubclass(s, BaseModel)]
    keys = {key for section in sections for key in section.model_fields}
    assert len(keys) > 30
    assert keys - documented == set(), "add their table to scripts/reference.py"
