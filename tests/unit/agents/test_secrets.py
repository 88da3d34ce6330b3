from mux.agents import secrets


def test_what_looks_secret_is_hidden_and_common_words_are_not():
    given = {"API_KEY": "abc.123", "URL": "db://me:abc.123@host", "MODE": "production", "KEY": "1"}
    text = "abc.123 at db://me:abc.123@host in production, 1 of abcX123"
    assert secrets.hide(text, given) == "${API_KEY} at ${URL} in production, 1 of abcX123"
