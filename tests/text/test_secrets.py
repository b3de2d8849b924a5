import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn.text.secrets import MASK, mask, mask_data

RANDOM = "q7Zk2Lp9Xw4Rt8Vb3Nm6Hs1Jd5Fg0Yc2Ae7U"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("use {} for it", "sk-proj-" + RANDOM),
        ("use {}.", "sk_live_" + RANDOM),
        ("({})", "ghp_" + RANDOM),
        ("密钥是{}。", "hf_" + RANDOM),
        ("id {}", "AKIA" + RANDOM[:16].upper()),
        ("bot {}", "xoxb-1234-" + RANDOM),
        ("jwt {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("Authorization: Bearer {}", RANDOM),
        ("Authorization: Basic {}", "YW5hOnMzY3JldA=="),
        ("postgresql://ana:{}@db/app", "p@ss:word"),
        ("export DB_PASSWORD={}", "swordfish"),
        ("db:\n  password: {}\n  port: 1", "swordfish"),
        ('{{"apiKey": "{}", "n": 1}}', "plain words"),
        ('{{\\"client_secret\\": \\"{}\\"}}', "abc123"),
        ("https://example.com/?access_token={}&page=2", RANDOM),
        ("My password is {}.", "hunter2"),
        ("My password is {}", "$ecr3t!pw"),
        ("the API key for staging is {}, thanks", RANDOM),
        ("my API token {} expired", RANDOM),
        ("login --password {} --verbose", "tr0ub4dor"),
        ("mysql -p{}", "swordfish"),
        ("/usr/bin/mysqldump -h db -u root --quick -p{} shop > shop.sql", "s3cr&t"),
        ("mariadb shop -uroot -p{} -e 'select 1'", "'two words'"),
        ("curl -u ana:{} example.com", "swordfish"),
        ("a\n{}\nb", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----"),
        ("cut off: {}", f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}"),
    ],
)
def test_a_credential_is_masked_and_its_surroundings_are_kept(template, secret):
    assert mask(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Please reset your password",
        "My password is too short, and the token is expired.",
        "The secret is patience.",
        "Here's my secret: practice",
        "the bearer of good news, a bearer instrument",
        "password = getpass()",
        "def login(password: str, api_key=None, token=token): ...",
        "api_key=os.environ['API_KEY']",
        "export API_KEY=$VAULT_KEY",
        "max_tokens=4096 and token: ETH",
        "PWD=/home/ana",
        "mysql -u root -p shop && mkdir -pv out; ssh -p22 db",
        "mysql -V; ssh -p22 db",
        "mysql -P3306 -p$DB_PASS",
        "docker run --name mysql -p3306:3306 mysql",
        "find /var/lib/mysql -perm 600 -name mysql -print",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "task-management-for-small-teams and sk-learn-is-a-fine-library",
        "hf_hub_download_with_progress",
        "http://localhost:8080/users/@ana",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert mask(text) == text


def test_data_is_masked_by_shape_and_by_name_at_any_depth():
    data = {
        "calls": [{"note": "key sk-" + RANDOM, "db": {"Password": "swordfish", "port": 5432}}],
        "headers": {"X-Api-Key": ["abc"], "Authorization": "whatever"},
        "passcode": 4711,
    }
    assert mask_data(data) == {
        "calls": [{"note": f"key {MASK}", "db": {"Password": MASK, "port": 5432}}],
        "headers": {"X-Api-Key": [MASK], "Authorization": MASK},
        "passcode": MASK,
    }


def test_data_that_only_sounds_secret_is_kept():
    data = {"max_tokens": 4096, "token": "ETH", "secret": False, "password": None, "key": "a1b2"}
    assert mask_data(data) == data


@given(st.text(string.ascii_letters + string.digits, min_size=24, max_size=80), st.text())
def test_an_issued_key_is_masked_in_any_company(body, company):
    assert "ghp_" + body not in mask(f"{company} ghp_{body} {company}")


PIECES = ["password", "token", "=", ": ", " is ", '"', " ", "\n", "sk-", RANDOM, "Bearer ", "a1"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masked_text_stays_as_it_is_when_written_again(text):
    assert mask(mask(text)) == mask(text)
