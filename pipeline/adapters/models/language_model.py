"""One structured answer from an OpenAI-compatible or Anthropic endpoint."""

import re
from typing import Any, NamedTuple

import httpx

from memstream.schemas.errors import Unavailable
from memstream.schemas.settings import Settings

_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com/v1"}
_MAX_TOKENS = 4096
# OpenAI says this with the status of a rate limit, and Anthropic with that of a bad request.
_OUT_OF_CREDIT = re.compile("insufficient_quota|credit balance is too low")


class Completion(NamedTuple):
    text: str
    tokens_in: int
    tokens_out: int
    fault: str | None = None  # "refusal" or "cut off"


class CallFailed(Exception):
    """This call failed, and the next may work. `cause` is one of a few fixed labels."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.retry_after = retry_after


class LanguageModel:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.refiner_model
        self._anthropic = settings.refiner_api == "anthropic"
        headers = {"anthropic-version": "2023-06-01"} if self._anthropic else {}
        if settings.refiner_key:
            key = settings.refiner_key.get_secret_value()
            headers |= {"x-api-key": key} if self._anthropic else {"authorization": f"Bearer {key}"}
        url = (settings.refiner_url or _URLS[settings.refiner_api]).rstrip("/")
        self._url = url if httpx.URL(url).path != "/" else f"{url}/v1"
        self._http = httpx.Client(headers=headers, timeout=settings.refiner_timeout)

    def ask(self, system: str, user: str, schema: dict[str, Any]) -> Completion:
        """Raises `Unavailable` when no call can work: no server, no valid key or no credit."""
        asking = self._ask_anthropic if self._anthropic else self._ask_openai
        try:
            return asking(system, user, schema)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CallFailed("malformed") from None

    def _ask_openai(self, system: str, user: str, schema: dict[str, Any]) -> Completion:
        # No temperature or token limit: servers and models disagree on which they accept.
        form = {"name": "memory", "strict": True, "schema": schema}
        body = self._post(
            "chat/completions",
            messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
            response_format={"type": "json_schema", "json_schema": form},
        )
        choice, usage = body["choices"][0], body.get("usage") or {}
        faults = {"length": "cut off", "content_filter": "refusal"}
        message, fault = choice["message"], faults.get(choice.get("finish_reason"))
        read, wrote = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
        fault = "refusal" if message.get("refusal") else fault
        return Completion(str(message.get("content") or ""), read, wrote, fault)

    def _ask_anthropic(self, system: str, user: str, schema: dict[str, Any]) -> Completion:
        body = self._post(
            "messages",
            max_tokens=_MAX_TOKENS,
            system=system,
            messages=[{"role": "user", "content": user}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
        )
        text = "".join(part["text"] for part in body["content"] if part["type"] == "text")
        stop = body.get("stop_reason", "end_turn")
        fault = {"end_turn": None, "refusal": "refusal"}.get(stop, "cut off")
        usage = body.get("usage") or {}
        return Completion(
            text, int(usage.get("input_tokens") or 0), int(usage.get("output_tokens") or 0), fault
        )

    def _post(self, path: str, **body: object) -> Any:
        try:
            response = self._http.post(f"{self._url}/{path}", json={"model": self._model, **body})
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(
                f"cannot reach the refiner's model at {self._url}: {error}"
            ) from error
        except httpx.HTTPError as error:
            timed_out = isinstance(error, httpx.TimeoutException)
            raise CallFailed("timeout" if timed_out else "connection") from error
        status = response.status_code
        if status in (401, 403, 404):
            raise Unavailable(
                f"{self._url} answered {status}; check refiner_key, refiner_model and refiner_url"
            )
        if status == 402 or (status in (400, 429) and _OUT_OF_CREDIT.search(response.text)):
            raise Unavailable(f"the account at {self._url} is out of credit")
        if status != 200:
            wait = response.headers.get("retry-after", "")
            cause = "http 429" if status == 429 else f"http {status // 100}xx"
            raise CallFailed(cause, int(wait) if wait.isdecimal() else 0)
        return response.json()

    def close(self) -> None:
        self._http.close()
