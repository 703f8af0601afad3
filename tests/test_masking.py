import pytest

from cutline.masking import masked, without_url_credentials

SECRET = "Zq7xW2pL9v"


@pytest.mark.parametrize(
    "text", ["mysql -u me -p evals", "pytest -p no:randomly", "docker run -p 80:80 web", "ls -a mysql"]
)
def test_a_short_option_that_is_no_password_stays(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "template",
    [
        "Client error '400' for url 'https://host/v1/models:generate?key={}'",
        "GET https://host/x?alt=sse&access_token={}&page=2",
        "https://bucket/x?X-Amz-Signature={}&part=1",
        "could not connect to postgresql://me:{}@db:5432/evals",
        "No such file: postgresql:/me:{}@db/evals",
        "redis://:{}@cache:6379",
        "cloning https://{}@example.org/repo.git",
        "Command '['judge', '--api-key', '{}', '--model', 'small']' returned non-zero exit status 1.",
        "Command 'judge --token {} --model small' failed",
        "judge --password={} q1",
        "curl -u me:{} https://host",
        "mysql -u me -P 3306 -p{} evals",
        "mysqldump -p'{}' evals",
        "Command '['mariadb', '-p{}', 'evals']' returned non-zero exit status 1.",
        "Command '['docker', 'login', '-u', 'me', '-p', '{}']' timed out",
        "sshpass -p {} ssh -p 22 host",
        "redis-cli -p 6379 -a {} ping",
        "headers={{'Authorization': 'Bearer {}', 'Accept': '*/*'}}",
        "Authorization: Basic {}",
        "Illegal header value b'Bearer {}'",
        "[(b'x-api-key', b'{}'), (b'host', b'h')]",
        "x-goog-api-key: {}",
        '{{"apiKey": "{}", "max_tokens": 100}}',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "host=db password={} user=me",
        "Server=db;Pwd={};Database=x",
        "OPENAI_API_KEY={} MAX_TOKENS=100",
        "Client(token={},timeout=3)",
        "Incorrect API key: {}.",
        "<password>{}</password>",
        "\x1b[31mkey={}\x1b[0m",
        "next=https%3A%2F%2Fhost%3Fkey%3D{}",
        "auth=('me', '{}')",
        "assert '' == '{0}' where token='{0}'",
        "The key {} has expired",
        "dial me:{}@db.example.org:5432/evals",
        "first line\\nkey={}\\nthird",
    ],
)
def test_a_secret_is_masked_and_the_rest_stays(template):
    expected = template.format("***").replace("me:***", "***").replace("//:***", "//***")
    assert masked(template.format(SECRET)) == expected
    assert masked(expected) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Incorrect API key provided: 3f9a77c2e1b04d58.", "Incorrect API key provided: ***."),
        ("assert 'sk-proj-" + "Ab3" * 8 + "' == ''", "assert '***' == ''"),
        ("postgresql://me:p@ss/w0rd@db/x", "postgresql://***@db/x"),
        ("password='two words' next", "password='***' next"),
        ("password=1234", "password=***"),
        ("Cookie: a=1; session=abc\nHost: h", "Cookie: ***\nHost: h"),
    ],
)
def test_other_shapes(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "MAX_TOKENS=100 max_tokens: 4096 token_limit=128000 prompt_tokens=1234567",
        "KeyError: 'expected_answer'",
        "missing key: 'answer', sort_key=created_at, eos_token='<|endoftext|>', key=prompt-17",
        "Unexpected token < in JSON at position 0",
        "tests/test_auth.py::test_password::test_reset[admin] - assert 0.8312 > 0.9",
        "test_api_key: failed",
        "Missing API key: set one. Duplicate key: order_2024_001, and no key user_id_123",
        "pass=0.8125 pass_rate: 0.91 passed=True api_key=None",
        "https://host:8000/v1/users?email=me@example.org&model=gpt-4o-2024-08-06",
        "The API key is missing. Bearer authentication failed, and the password was wrong.",
        "request 550e8400-e29b-41d4-a716-446655440000 for monkey=capuchin by author=somebody",
        "columns ['key', 'password', 'username'] --key-file /etc/ssl/a1.pem",
    ],
)
def test_ids_values_and_settings_stay(text):
    assert masked(text) == text


def test_values_of_the_environment_are_masked_wherever_they_stand(monkeypatch):
    settings = {"MAX_TOKENS": "1000000", "TOKENIZERS_PARALLELISM": "false", "SORT_KEY": "accuracy"}
    for name, value in {"JUDGE_KEY": SECRET, "PGPASSWORD": "postgres", **settings}.items():
        monkeypatch.setenv(name, value)
    text = "refused /v1/{}/x as {} on postgresql: accuracy false 1000000"
    assert masked(text.format(SECRET, "postgres")) == text.format("***", "***")


def test_our_own_messages_keep_ids_that_look_like_secrets():
    text = "Item 'test[token=a1b2c3d4]' in postgresql://{}@db/x?password={}"
    assert without_url_credentials(text.format("me:pw", "pw")) == text.format("***", "***")
