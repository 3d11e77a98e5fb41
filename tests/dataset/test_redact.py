import pytest

from toolformer_ray.dataset.redact import without_secrets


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
        {"input": ["s3://me:sesame@bucket/a?signature=sesame"]},
    ],
)
def test_a_secret_is_hidden_however_it_is_spelled_and_hiding_twice_changes_nothing(settings):
    hidden = without_secrets(settings)
    assert "sesame" not in str(hidden)
    assert without_secrets(hidden) == hidden


def test_ordinary_settings_stay():
    settings = {"weights": "tokens", "window_tokens": 128, "token_env": "RATES_TOKEN", "input": ["s3://b/key=3/a.csv"]}
    assert without_secrets(settings) == settings
