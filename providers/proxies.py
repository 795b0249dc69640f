"""Keeps an agent's calls to the hub, and so its token, away from the user's proxy."""

from collections.abc import Mapping

HUB_HOST = "127.0.0.1"


def bypassing_proxies(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment`, with the hub's address among the hosts that are reached directly.

    This is done even where no proxy is in sight, since an agent's own settings may name one.
    """
    upper, lower = environment.get("NO_PROXY"), environment.get("no_proxy")
    # Programs differ in which spelling they prefer, and fall back on the other.
    return {
        **environment,
        "NO_PROXY": _with_hub(upper or lower),
        "no_proxy": _with_hub(lower or upper),
    }


def _with_hub(hosts: str | None) -> str:
    if not hosts:
        return HUB_HOST
    if HUB_HOST in (host.strip() for host in hosts.split(",")):
        return hosts
    # Most programs take `*` for every host only while it stands alone.
    return hosts if hosts.strip() == "*" else f"{hosts},{HUB_HOST}"
