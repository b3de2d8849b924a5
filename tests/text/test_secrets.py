import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.masking import forms
from wellworn import Step
from wellworn.base.checks import length
from wellworn.text.secrets import MASK, mask, mask_data

RANDOM = "q7Zk2Lp9Xw4Rt8Vb3Nm6Hs1Jd5Fg0Yc2Ae7U"
HEX = "8b3172a94aa4d8a14e3f77a840f6f96b"
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"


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
        ("DB_PASS={} pytest -q", "Zq8&vK2;m,Xp9"),
        ("Server=db;Password={};Encrypt=true", "Zq8#vK2"),
        ("api_key: Optional[str] = '{}'  # ours", RANDOM),
        ("  3\t- name: DB_PASS\n  4\t  value: {}\n  5\t- name: PORT", "swordfish"),
        ("Cookie: theme=dark; sid={}; lang=en", RANDOM),
        ("\x1b[32m{}\x1b[0m", "ghp_" + RANDOM),
        ("İİ <password>{}</password>", "swordfish"),
        ('"A=1\\nDB_PASS={}\\nB=2"', RANDOM),
        ("mysql -p{}", "swordfish"),
        ("/usr/bin/mysqldump -h db -u root --quick -p{} shop > shop.sql", "s3cr&t"),
        ("mariadb shop -uroot -p{} -e 'select 1'", "'two words'"),
        ("curl -u ana:{} example.com", "swordfish"),
        ("anytool -u ana -p {} status", "Tiger2024"),
        ("Try this one, the old token expired: {}", RANDOM),
        ("{} is the password for the test account", "Tiger2024"),
        ("smtp.auth('bot', '{}')", "5GNjf~wYzbv4qn"),
        ("$ cat config/master.key\n{}\n$ ls", HEX),
        ("Sign in with this password:\n\n{}\n", HEX),
        (" id | api_token\n----+-----------\n  1 | {}\n(1 row)", HEX),
        ("curl -u {}: example.com", RANDOM),
        ("sudo password is {}, go ahead", "bluemonkey"),
        ("tracker.init('{}', options)", HEX),
        ("cannot parse 'postgres//ana:{}@db/app'", RANDOM),
        ("name,password,role\nana,{},admin", "Tiger2024"),
        ("api_keys:\n  - {}\nport: 80", RANDOM),
        ("kind: Secret\ndata:\n  smtp: {}\ntype: Opaque", "c3dvcmRmaXNo"),
        ("DB_PASSWORD_EU={}", "Tiger2024"),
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
        "def f(api_key: SecretStr):",
        "    password: SecretStr\n    secret: bytes",
        "fetch(u, {credentials: 'same-origin'})",
        "login(user=u, password=pw)",
        "    self.password = password\n    token = s3_token",
        'name = input("Password: ") + "!"',
        "FOO=1 TOKENIZERS_PARALLELISM=false pytest -k test_password",
        "--- PASS: TestLogin/case_01 (0.00s)",
        "FATAL: password authentication failed for user ana",
        "cat: /etc/passwd: Permission denied",
        '{"input_tokens":25,"output_tokens":1024}',
        "API_KEY=your-api-key-here\nDB_PASS=<password>\nTOKEN=${{ secrets.TOKEN }}",
        "PASSWORD_FILE=/run/secrets/db\nTOKEN_URL=https://example.com/oauth2",
        'HEADER = "-----BEGIN PRIVATE KEY-----"',
        "mysql -u root -p shop && mkdir -pv out; ssh -p22 db",
        "mysql -V; ssh -p22 db",
        "mysql -P3306 -p$DB_PASS",
        "docker run --name mysql -p3306:3306 mysql",
        "find /var/lib/mysql -perm 600 -name mysql -print",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "task-management-for-small-teams and sk-learn-is-a-fine-library",
        "hf_hub_download_with_progress",
        "journalctl -u web -p warning; mysql -u ana -p shop_test; psql -U ana -p 5432",
        "docker run -u 1000 -p 8080:80/tcp web",
        "ssh-keygen -t ed25519 -N '' -f deploy",
        "The password reset link holds a uidb64 and a token",
        "['ssh2_auth_password', 'ssh2_auth_pubkey_file']",
        f"login failed, request_id={RANDOM}",
        "$ git log -1 --format=%H -- auth.py\n3f786850e387550fdab836ed7e6dc881de23001b",
        "PASSWORD_HASHER=argon2\nPASSWORD_RESET_DAYS=30\nSEED=20240101\nLICENSE=Apache-2.0",
        "# SPDX-License-Identifier: GPL-2.0-or-later",
        "We met at Expo2020! She had the key to the flat.",
        "http://localhost:8080/users/@ana",
        "If the password is shorter, the default password is unchanged.",
        f"assertEqual(found, '{HEX}'); bytes.fromhex('{HEX}'); UUID('{HEX}')",
        f"API_KEY was dropped in {COMMIT}",
        f"repo.checkout('{COMMIT}')",
        f"The commit that broke the token is:\n\n{COMMIT}",
        f"The login fix that reads the token is:\n\n{COMMIT}",
        f"The checksum of the key is:\n{HEX}",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert mask(text) == text


PRINTED = [
    ("cat config/master.key", None, "{}", HEX),
    ("echo $API_TOKEN", None, "{}\n", COMMIT),
    ("printenv DB_PASS", None, "{}\n", "swordfish"),
    ("cat db_password.txt", None, "{}", "a(b.c)=d;e"),
    ("gh auth token", None, "\x1b[1m{}\x1b[0m\r\n", RANDOM),
    ("git pull -q && cat master.key && ls", None, "{}\nREADME.md", HEX),
    ("Bash", {"command": "jq .client_secret app.json"}, '"{}"', RANDOM),
    ("Bash", {"command": "cat /run/secrets/db"}, '{{"stdout": "{}\\n", "code": 0}}', "Tiger2024"),
    ("shell", {"command": ["bash", "-lc", "echo $DB_PASS"]}, "Exit code: 0\n{}\n", RANDOM),
    ("Read", {"file_path": "/app/config/master.key"}, "     1\t{}\n", HEX),
]
HARMLESS = [
    ("git rev-parse fix-auth-token", COMMIT),
    ("git log -1 --format=%h -- secrets.py", COMMIT[:12]),
    ("cat .git/refs/heads/fix-token", COMMIT),
    ("md5sum < master.key | cut -c-32", HEX),
    ("cat build.id", HEX),
    ("cat .current_session", "3646471d-48ad-4c0a-9c94-2159b3868a50"),
    ("ls secrets", "Staging2024"),
    ("grep -rl password .", "src/Auth2/LoginV2.tsx"),
    ("echo $PWD", "/Volumes/X9q/k2Zr7"),
    ("echo $API_TOKEN | wc -c", "4096"),
    ("printenv DB_PASS || echo missing", "missing"),
    ("cat master.key", "cat: master.key: No such file or directory"),
]


def test_an_output_is_masked_by_the_command_that_printed_it(memory):
    def stored(steps):
        return memory.get(memory.record("Look around", steps=steps).ids[0]).steps

    harmless = [Step(*case) for case in HARMLESS]
    given = [Step(action, shown.format(key), args) for action, args, shown, key in PRINTED]
    masked = [Step(action, shown.format(MASK), args) for action, args, shown, _ in PRINTED]
    steps = stored(given + harmless)
    assert list(steps) == masked + harmless
    assert stored(steps) == steps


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
SYNTAX = [
    *"';&,<>/@\\(",
    "DB_PASS",
    "--",
    "://a:",
    "\x1b[0m",
    "mysql -p",
    "Cookie: ",
    "value",
    "Tiger2024",
    "$ cat key\n",
    ":\n  ",
    MASK,
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masked_text_stays_as_it_is_when_written_again(text):
    assert mask(mask(text)) == mask(text)


@given(st.lists(st.sampled_from([*PIECES, *SYNTAX]), max_size=14).map("".join))
def test_masking_is_idempotent_and_never_takes_a_text_over_a_limit(text):
    assert mask(mask(text)) == mask(text)
    assert length(mask(text)) <= length(text)


@given(
    st.lists(st.sampled_from([*PIECES, *SYNTAX, HEX]), max_size=8).map("".join),
    st.sampled_from(["printenv DB_PASS", "gh auth token", "cat master.key", "ls"]),
)
def test_a_masked_output_stays_as_it_is_with_or_without_its_command(output, command):
    masked = mask(output, command)
    assert mask(masked, command) == mask(masked) == masked
    assert length(masked) <= length(output)


def test_the_forms_that_the_rules_were_fitted_to_stay_masked():
    tried = [forms.is_missed(mask, form, 99) for form in forms.load("tuning")]
    assert sum(tried) <= 0.02 * len(tried)


def test_every_made_up_form_is_masked_once_and_for_all():
    masked = [mask(forms.filled(form, 99)[0]) for form in forms.load("tuning")]
    assert [text for text in masked if mask(text) != text] == []


@pytest.mark.parametrize("link", ["=", "secret=", " token: ", "\n"])
def test_a_long_chain_of_keys_is_masked_once_and_for_all(link):
    masked = mask((link + RANDOM) * 20)
    assert mask(masked) == masked


def test_data_is_masked_in_pairs_and_argument_lists():
    data = {"env": {"name": "DB_PASS", "value": "swordfish"}, "argv": ["--password", "swordfish"]}
    masked = {"env": {"name": "DB_PASS", "value": MASK}, "argv": ["--password", MASK]}
    assert mask_data(data) == masked
