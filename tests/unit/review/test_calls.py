import pytest

from mux.agents import headless_output
from tests.integration.review.test_calls import Sum


@pytest.mark.parametrize(
    "text",
    [
        '{"total": 3}',
        'Here it is {as asked}:\n```json\n{\n  "total": 3\n}\n```\nAnything else?',
        '\ufeff{"total": 3}\r\n',
        'The file holds {"name": "x"}. So: {"total": 3, "why": {"total": 9}}',
        'The format is {"total": <number>}, so {"total": 3}. Again: {"total": 3}',
        '{"why": "a line\nbreak and a } brace", "total": 3}',
    ],
)
def test_the_json_is_found_among_prose(text):
    assert headless_output.parse(text, Sum).total == 3


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "no JSON object with `total`"),
        ("It is three.", "no JSON object"),
        ('{"total": 3', "JSON is broken"),
        ('The test expects {"total": 3}. I say {"total": 4,}', "JSON is broken"),
        ('The test expects {"total": 3}. I say {"total": 4}', "several JSON objects"),
        ('{"total": "many"}', "total: Input should be a valid integer"),
        pytest.param('{"total": ' + "[" * 100_000, "JSON is broken", id="deep"),
        pytest.param('{"a' * 100_000, "too long", id="many"),
    ],
)
def test_a_bad_answer_names_its_fault(text, fault):
    with pytest.raises(ValueError, match=fault):
        headless_output.parse(text, Sum)
