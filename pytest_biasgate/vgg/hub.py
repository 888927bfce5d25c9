"""Part of a file on the Hugging Face Hub, fetched under the variables that the Hub's own client reads.

That client brings two pytest plugins, which would slow every pytest start in the project.
"""

import os
import re
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

_LONGEST_WAIT = 60  # seconds; five of them outlast the Hub's window for rate limits


class _Retry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        """The Hub gives the end of a rate limit in a header of its own."""
        if spent := re.search(r"\br=0;\s*t=(\d+)", response.headers.get("RateLimit", "")):
            return min(int(spent[1]), _LONGEST_WAIT)
        return super().get_retry_after(response)


_RETRIES = _Retry(
    total=5,
    connect=2,
    other=0,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1,
    backoff_max=8,
    retry_after_max=_LONGEST_WAIT,
    raise_on_status=False,
)


def fetch(path: str, offset: int, size: int) -> bytes:
    """Raises ConnectionError, whose text never has a token or a URL, since a URL can hold a password."""
    if _is_on("HF_HUB_OFFLINE"):
        raise ConnectionError("HF_HUB_OFFLINE is set")
    endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=_RETRIES))
            session.headers.update({"Range": f"bytes={offset}-{offset + size - 1}", "Accept-Encoding": "identity"})
            with _get(session, f"{endpoint.rstrip('/')}/{path}") as response:
                response.raise_for_status()
                is_whole_file = response.status_code != HTTPStatus.PARTIAL_CONTENT
                return _read(response, offset if is_whole_file else 0, size)
    except (OSError, ValueError) as error:
        raise ConnectionError(_cause(error)) from None


def _get(session: requests.Session, url: str) -> requests.Response:
    timeout = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or 30)
    if token := _token():
        # requests drops this header when it is redirected to another host.
        response = session.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=timeout, stream=True)
        if response.status_code != HTTPStatus.UNAUTHORIZED:
            return response
        response.close()  # the token has expired, and a public file needs none
    return session.get(url, timeout=timeout, stream=True)


def _read(response: requests.Response, skip: int, size: int) -> bytes:
    """Reads no further than it must, since a mirror that ignores Range sends the whole file."""
    content = bytearray()
    for chunk in response.iter_content(2**16):
        content += chunk[skip:]
        skip = max(0, skip - len(chunk))
        if len(content) >= size:
            break
    return bytes(content[:size])


def _token() -> str:
    if _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return ""
    if token := os.environ.get("HF_TOKEN", "").strip():
        return token
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    home = os.environ.get("HF_HOME", f"{caches}/huggingface")
    file = os.environ.get("HF_TOKEN_PATH", f"{home}/token")
    try:
        return Path(os.path.expandvars(file)).expanduser().read_text(encoding="utf-8").strip()
    except (OSError, RuntimeError):  # no such file, or no home folder
        return ""


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on")


def _cause(error: Exception) -> str:
    """Names the host, which may be the one that a firewall blocks."""
    if not isinstance(error, requests.RequestException) or error.request is None:
        return type(error).__name__
    host = urlsplit(str(error.request.url)).hostname
    if error.response is None:
        return f"{type(error).__name__} from {host}"
    return f"{host} answered {error.response.status_code}"
