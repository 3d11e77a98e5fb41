import pytest

from toolformer_ray.errors import UserError, quote
from toolformer_ray.util.redact import hide, without_secrets
from toolformer_ray.util.storage import Location


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["proxy", "--header", "Authorization: Bearer sesame"]},
        {"command": ["proxy", "--header=X-Api-Key:sesame"]},
        {"command": ["docker", "run", "-e", "API_TOKEN=sesame"]},
        {"command": ["server", "--api-key", "sesame", "--token=sesame"]},
        {"options": {"dsn": "host=db password='open sesame' port=1"}},
        {"options": {"dsn": "Server=db;Pwd=sesame;"}},
        {"options": {"api_keys": ["sesame"]}},
        {"options": {"auth": {"user": "me", "pass": "sesame"}, "api_keys": {"prod": "sesame"}}},
        {"options": {"passphrase": "sesame", "cookie": "sesame", "dsn": "postgres://me:open/sesame@db/x"}},
        {"command": ["server", "--config", '{"apiKey":"sesame"}']},
        {"command": ["proxy", '{"Authorization": "Bearer sesame"}', "postgres://me:open@ses:ame/sesame@db/x"]},
        {"mcp": {"url": "https://rates.example/s/sesame0123456789abcdefgh/mcp"}},
        {"input": ["s3://me:sesame@bucket/a?signature=sesame"]},
    ],
)
def test_a_secret_is_hidden_however_it_is_spelled_and_hiding_twice_changes_nothing(settings):
    hidden = without_secrets(settings)
    assert "sesame" not in str(hidden)
    assert without_secrets(hidden) == hidden


def test_ordinary_settings_stay():
    settings = {"weights": "tokens", "window_tokens": 128, "token_env": "RATES_TOKEN", "input": ["s3://b/key=3/a.csv"]}
    settings |= {"max_tokens": 5, "tools": {"monkey": {"cap": 3}}, "url": "http://host:8080/people/@me"}
    settings |= {"resources": {"has_secret": 1}}
    assert without_secrets(settings) == settings


def test_a_password_of_digits_is_hidden():
    assert without_secrets({"password": 123456}) == {"password": "<hidden>"}


@pytest.mark.parametrize(
    "uri", ["https://sesame@host/a", "https://host/a?X-Amz-Signature=sesame", "s3://me:open/sesame@host/a"]
)
def test_neither_a_location_nor_a_quoted_error_shows_credentials(uri):
    assert str(Location.of(uri)).endswith("://host/a")
    assert quote(OSError(f"403 for {uri}")).endswith("://host/a")


@pytest.mark.parametrize(
    "message",
    [
        "Max retries exceeded with url: /v1/codes?api_key=sesame&q=a",
        "GET codes.example/v1?q=a&sig=sesame failed",
        "GET https://codes.example/v1?sesame0123456789 failed",
        "cannot reach reader:sesame@tcp(db:3306)/shop",
        "cannot reach 'reader/sesame@db'",
        "cannot reach //reader:sesame@db",
        "bad line: password = sesame",
    ],
)
def test_a_quoted_error_loses_logins_and_queries_with_no_scheme(message):
    shown = quote(OSError(message))
    assert "sesame" not in shown and shown.startswith(message[:3])


def test_an_ordinary_message_stays():
    message = "Why? No file matches data/part-?.jsonl or /home/me@corp/a at head:6379; write to me@example.org"
    assert quote(OSError(message)) == str(UserError(message)) == message


@pytest.mark.parametrize(
    ("value", "quoted"),
    [
        ("open sesame", "open+sesame"),
        ("open/sesame", "open%2Fsesame"),
        ("open\nsesame", "open\\nsesame"),
        ("open  sesame", "open  sesame"),
        ("reader:sesame@tcp(db)/shop", "sesame"),
        ("Token 0123sesame", "0123sesame"),
        ("sesame" * 1000, "sesame" * 1000),
    ],
    ids=range(7),
)
def test_a_private_value_is_blanked_in_whatever_form_it_is_quoted(value, quoted):
    hide([value, "1"])
    assert quote(OSError(f"1 refused: {quoted}")) == str(UserError(f"1 refused: {quoted}")) == "1 refused: <hidden>"
