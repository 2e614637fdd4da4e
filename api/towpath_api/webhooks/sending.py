"""One try at one webhook, signed as Standard Webhooks."""

import asyncio
import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from towpath.settings import ApiSettings
from towpath_api.errors import Invalid
from towpath_common.url_policy import Resolver, UrlPolicy, UrlRefused, parse_url, pinned_request, system_resolver

LOOKUP_SECONDS = 5


@dataclass(frozen=True)
class WebhookResponse:
    """How a try went. `error` is None when the receiver accepted it."""

    status_code: int | None = None
    error: str | None = None
    retry_after: float = 0


class Sender:
    """Checks a target when a job is submitted, and again for each try."""

    def __init__(self, settings: ApiSettings, resolve: Resolver = system_resolver) -> None:
        self._settings = settings
        self._policy = UrlPolicy(settings.webhook_allow_hosts, resolve)
        self._tls: ssl.SSLContext | None = None

    async def check(self, target: str | None) -> None:
        """Raise `Invalid` for a webhook that could not be sent. A name that does not resolve now may do so later."""
        if target is not None:
            try:
                with suppress(OSError):
                    await asyncio.wait_for(self._policy.addresses(_parse_target(target)), LOOKUP_SECONDS)
            except UrlRefused as refusal:
                raise Invalid(f"webhook: {refusal}", "webhook") from refusal
            self._signers()

    async def send(self, target: str, message_id: str, body: bytes) -> WebhookResponse:
        limit = self._settings.webhook_timeout_seconds
        self._tls = self._tls or await asyncio.to_thread(httpx.create_ssl_context)
        try:
            async with asyncio.timeout(limit):
                url, headers = _parse_target(target), self._headers(message_id, body)
                *others, last = await self._policy.addresses(url)
                for address in others:
                    with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                        return await _post(url, address, headers, body, self._tls)
                return await _post(url, last, headers, body, self._tls)
        except UrlRefused as refusal:
            return WebhookResponse(error=str(refusal))
        except Invalid as refusal:
            return WebhookResponse(error=refusal.detail.removeprefix("webhook: "))
        except TimeoutError:
            return WebhookResponse(error=f"No answer came in {limit:g} seconds.")
        except httpx.ConnectError as error:
            return WebhookResponse(error=f"No connection could be made: {str(error)[:200]}")
        except (httpx.HTTPError, OSError) as error:
            return WebhookResponse(error=f"It could not be sent ({type(error).__name__}).")

    def _headers(self, message_id: str, body: bytes) -> dict[str, str]:
        now = datetime.now(UTC)
        return {
            "content-type": "application/json",
            "user-agent": "Towpath",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(message_id, now, body.decode()) for signer in self._signers()),
        }

    def _signers(self) -> list[Webhook]:
        if (secrets := self._settings.webhook_secret) is None:
            raise Invalid("webhook: webhooks are signed, so set TOWPATH_WEBHOOK_SECRET on the server.", "webhook")
        try:
            return [Webhook(secret.strip()) for secret in secrets.get_secret_value().split(",")]
        except (ValueError, EmptyWebhookSecretError):
            raise Invalid(
                "webhook: the server's TOWPATH_WEBHOOK_SECRET must be whsec_ and then base64.", "webhook"
            ) from None


def _parse_target(target: str) -> httpx.URL:
    if (url := parse_url(target)).userinfo:
        raise UrlRefused("the URL must not hold a user name or password. Verify the signature instead.")
    return url


async def _post(
    url: httpx.URL, address: str, headers: dict[str, str], body: bytes, tls: ssl.SSLContext
) -> WebhookResponse:
    """A bare transport follows no redirect, uses no proxy and logs no URL. The answer's body is never read."""
    request = pinned_request("POST", url, address, headers, body)
    async with httpx.AsyncHTTPTransport(verify=tls) as transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
    if response.is_success:
        return WebhookResponse(response.status_code)
    pause = response.headers.get("retry-after", "")
    note = ", and redirects are not followed" if response.is_redirect else ""
    error = f"It answered {response.status_code}{note}."
    return WebhookResponse(response.status_code, error, float(pause) if pause.isdecimal() else 0)
