"""Which of the environment's proxies leads to the service.

httpx reads these settings too, but one entry that it cannot parse, such as a range of IPv6 addresses in `NO_PROXY`,
fails every client, whichever host it is for. Nor does it match an address against a range such as `10.0.0.0/8`.
"""

import ipaddress
from contextlib import suppress
from urllib.request import getproxies

import httpx


def proxy_for(url: httpx.URL) -> str | None:
    settings = getproxies()
    proxy = settings.get(url.scheme) or settings.get("all")
    if not proxy or any(_covers(entry, url) for entry in settings.get("no", "").lower().replace(",", " ").split()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """An entry is `*`, an address, a range of them, or a domain with its subdomains. A name may have a port."""
    entry = entry.rpartition("://")[2]
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removesuffix("/").lstrip("*.")
    return entry == "*" or any(f".{host}".endswith(f".{name}") for host in (url.host, url.netloc.decode()))
