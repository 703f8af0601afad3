"""Masking secrets in text that is about to be stored or shown, such as an error's message.

A secret is known by its place (in a URL, a header or an option), by the name before it, by a provider's
prefix, or by being the value of an environment variable with such a name. Other text is left as it is.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from urllib.parse import quote

MASK = "***"

# A path library may have dropped one slash. A password may hold a slash or an @ that should have been quoted.
_URL_CREDENTIALS = re.compile(
    r"(?:(?<=\w://)|(?<=\w\w:/)(?=[^\s/:]+:))"
    r"""(?:[^\s/:@'"]*:(?!\d+[/?#'",])[^\s"]{0,200}|[^\s/?#'"]{1,500})(?=@[\w\[/%])"""
)
_SECRET_BY_SHAPE = re.compile(
    r"""(?<![\w-])(?:
        (?:sk-|[sr]k_(?:live|test)_|gsk_|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xai-)
            (?=[\w-]*[A-Z\d])[\w-]{16,}
        | AIza[\w-]{30,} | A[KS]IA[A-Z\d]{16}\b | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
        | (?<=[Bb]earer\ )(?![a-z]{1,14}\b(?![-=]))[\w.~+/=-]{6,}
        | (?:(?<=\s-u\ )|(?<=--user[ =])|(?<='-u',\ ')|(?<='--user',\ '))[^\s:'"]*:[^\s'"]+
        | [\w.-]{1,64}:(?!\d+@|\*)(?<!mailto:)[^\s:/@'"]{4,200}(?=@[\w.-]+(?::\d+)?/)
        | (?<=[?&]code=)[\w%=-]{20,} | (?<=hooks\.slack\.com/services/)[\w/]+ | (?<=/)bot\d+:[\w-]{30,}
        | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----[^-]*
    )""",
    re.VERBOSE,
)
_HINTS = ("key", "token", "pass", "pwd", "secret", "auth", "credential", "sig", "cookie", "appid")
# A name may follow a line break, a colour or a URL's separator that is written as an escape.
_NAME = re.compile(
    rf"""(?: (?<![\w%-])(?!(?<=\\)n|\d\d?m) | (?<=\\n) | (?<=%26|%3F) | (?<=\[\dm) | (?<=[\[;]\d\dm) )
    (?=(?:api\ )?[\w-]{{0,60}}?(?:{"|".join(_HINTS)}))
    (?:api\ )?[\w-]{{1,80}}""",
    re.VERBOSE | re.IGNORECASE,
)
_NAMED_VALUE = re.compile(
    r"""(?P<name>(?:api\ )?[\w-]++)
    (?: (?P<assigned>\\?["']?\]?[ \t]*(?:=>|==?|:(?!:)|%3D|>(?=[^<]{1,200}</))[ \t]*)
        | (?P<listed>\\?["'],\ *)
        | \ +(?:(?:is|was|provided):?\ +)? )
    (?:\[|\('[^']*',\ )? (?:b?\\?(?P<quote>["']))? (?:(?:Bearer|Basic|Token|Api-?Key)\ +)?
    (?P<value>(?(quote)(?:(?!\\?(?P=quote)).)+
        |(?:(?![,;&]\ ?[\w-]+=|\\[n"']|</)[^\s"'\x1b])*[^\s"'\x1b\\,;&.:)\]}<>]))""",
    re.VERBOSE | re.IGNORECASE,
)
# Elsewhere these letters mean a port or a plugin, so the program's name must come first on the line.
_SHORT_OPTION = re.compile(
    r"""(\b(?: (?:mysql|mariadb)[\w-]* [^\n]{0,200}? [ ']-p
            | (?:sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman)[ ',]+login)\b [^\n]{0,200}? [ ']-p [ ',]+
            | redis-cli [^\n]{0,200}? [ ']-a [ ',]+ ) ["']?) [^\s'",]+""",
    re.VERBOSE,
)
_COOKIES = re.compile(r"""(?<=\b[Cc]ookie: )[\w.-]+=[^\n"']*""")

# These match a name in snake case. The second kind also names ordinary things, as in `sort_key`.
_SURELY_SECRET = re.compile(
    r"(passwords?|passwd|passphrase|_pwd|secret|credentials?|authorization|cookie|(db|smtp|user)_pass"
    r"|(api|access|auth|private|secret|license|subscription)_?(keys?|token))(_|$)"
)
_MAYBE_SECRET = re.compile(r"((^|_)(key|auth|pass|pwd|sig|signature|appid)|token)(_|$)")
_ORDINARY = re.compile(
    r"(^|_)(sort|cache|primary|foreign|partition|group|answer|public|idempotency|item|row"
    r"|[be]os|pad|unk|sep|mask|stop|next|last|first|max|min|per)_(key|token)"
    r"|_(file|path|dir|sock|url|id|ids|name|type|mode|method|env|field|column|header|error|exception|warning"
    r"|limit|count|budget|length|len|size|rate|usage|cost|ttl|timeout)$"
)
_NO_VALUE = re.compile(r"none|null|true|false|\*+", re.IGNORECASE)
# Words that begin a sentence after a colon, as in "Missing API key: set one".
_PROSE = re.compile(r"set|too|not?|is|must|the|an?|denied|missing|invalid|required|please|expected|failed")
_ID = re.compile(r"[a-z]+(_[a-z]+)*([-_]\d+)*")
_NUMBER = re.compile(r"[-+$]?\d{1,9}([.,/]\d+)*(e[-+]?\d+)?%?")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-][\w.+/=-]{9,}")
# Shorter values occur in ordinary text by chance.
_SHORTEST = 6
_MOST_REPEATED = 20


def masked(text: str) -> str:
    """Return the text with `***` in place of each secret."""
    return masker()(text)


def masker() -> Callable[[str], str]:
    """`masked` for many texts: it reads the environment only once."""
    values = [value for name in os.environ if (value := _secret_in_environment(name))]
    spellings = {*values, *(quote(value, safe="", errors="replace") for value in values)}
    return functools.partial(_masked, sorted(spellings, key=len, reverse=True))


def without_url_credentials(text: str) -> str:
    """For cutline's own messages, which quote ids that only look like secrets, as in `test[key=a1b2c3]`."""
    return re.sub(r"(?i)(?<=[?& ]password=)[^\s&'\"]+", MASK, _URL_CREDENTIALS.sub(MASK, text))


def _masked(known: list[str], text: str) -> str:
    for secret in known:
        # A short password may be a word, which is masked only where it stands alone.
        edge = r"\b" if secret.isalpha() and len(secret) < 2 * _SHORTEST else ""
        if secret in text:
            text = re.sub(edge + re.escape(secret) + edge, MASK, text)
    for pattern in (_URL_CREDENTIALS, _SECRET_BY_SHAPE, _COOKIES):
        text = pattern.sub(MASK, text)
    text = _SHORT_OPTION.sub(rf"\1{MASK}", text)
    # Most text has no such name, and this is far quicker than the pattern.
    return _without_named_values(text) if any(map(text.lower().__contains__, _HINTS)) else text


def _without_named_values(text: str) -> str:
    parts, copied, seen = [], 0, set()
    for name in _NAME.finditer(text):
        if name.start() < copied or not _is_secret_name(name[0]):
            continue
        if (found := _NAMED_VALUE.match(text, name.start())) and _names_a_secret(found):
            parts += [text[copied : found.start("value")], MASK]
            copied = found.end()
            seen.add(found["value"])
    text = "".join(parts) + text[copied:]
    # An assertion's message may quote the same key again, without its name.
    for secret in filter(_RANDOM.fullmatch, sorted(seen, key=len, reverse=True)[:_MOST_REPEATED]):
        text = text.replace(secret, MASK)
    return text


def _secret_in_environment(name: str) -> str | None:
    if not _is_secret_name(name) or name == "PWD":
        return None
    value = os.environ.get(name, "").strip()
    is_path = value.startswith(("/", "~")) and os.access(value, os.F_OK)
    return value if len(value) >= _SHORTEST and not is_path and _is_secret(name, value) else None


def _names_a_secret(found: re.Match[str]) -> bool:
    name, value = found["name"], found["value"]
    if name.startswith("test_") and "=" not in (found["assigned"] or ""):
        return False
    if found.string.endswith(("?", "&"), 0, found.start()):
        return True
    if (found["assigned"] or "").endswith(": ") and (
        _PROSE.fullmatch(value.lower()) or (name.lower() == "key" and _ID.fullmatch(value))
    ):
        return False
    if found["assigned"] or (found["listed"] and "-" in name) or name.startswith("-"):
        return not (value.startswith("--") and not found["assigned"]) and _is_secret(name, value)
    # In a sentence, such as "invalid token 3f9a…", only the value can tell.
    if found["quote"] and not found["listed"] and name == "password":
        return True
    return bool(_RANDOM.fullmatch(value)) and not _ID.fullmatch(value)


def _is_secret(name: str, value: str) -> bool:
    """For the value of a name that `_is_secret_name`."""
    if _NO_VALUE.fullmatch(value):
        return False
    if _SURELY_SECRET.search(_snake_case(name)):
        return True
    is_dictionary_key = name.lower() == "key" and re.fullmatch(r"[a-z_]{1,10}|[a-z]+[-_]?\d{1,2}", value)
    return len(value) >= _SHORTEST and not (_NUMBER.fullmatch(value) or is_dictionary_key)


@functools.lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = _snake_case(name)
    return bool(_SURELY_SECRET.search(words) or _MAYBE_SECRET.search(words)) and not _ORDINARY.search(words)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|[- ]+", "_", name).lower().strip("_")
