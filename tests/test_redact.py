import pytest

from toolformer_ray.errors import quote
from toolformer_ray.redact import without_secrets
from toolformer_ray.storage import Location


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
