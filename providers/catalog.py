"""A hub's providers, by name."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from threadpost.actors.provider import Agent, Launch, Provider, blocked
from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line
from threadpost.providers.acp.provider import AcpProvider
from threadpost.providers.builtin import BUILT_IN

_SHOWN_MODELS = 20


class ProviderCatalog:
    def __init__(self, providers: Mapping[str, Provider], default: str | None) -> None:
        self._providers = providers
        self._default = default

    def problem(self, provider: str) -> str | None:
        if provider not in self._providers:
            known = ", ".join(self._providers)
            return f"There is no provider “{one_line(provider)}”. This hub has: {known}."
        return self._providers[provider].missing()

    def installed(self) -> list[str]:
        return [name for name in self._providers if not self.problem(name)]

    def is_boxed(self, provider: str) -> bool:
        found = self._providers.get(provider)
        return isinstance(found, AcpProvider) and found.is_boxed

    def check(self, provider: str, model: str | None = None, project: str | None = None) -> None:
        if problem := self.problem(provider):
            raise Refused("invalid", problem)
        found = self._providers[provider]
        if model and project and isinstance(found, AcpProvider):
            models = found.models(project)
            # opencode also takes `MODEL/VARIANT`.
            if models and not {model, model.rpartition("/")[0]} & set(models):
                raise Refused("invalid", _lacks_model(provider, model, models))

    def default(self) -> str:
        if name := self._default or next((n for n in BUILT_IN if not self.problem(n)), None):
            return name
        raise Refused(
            "invalid",
            "No agent is installed. Run `threadpost install claude` (or codex, gemini, opencode),"
            " or name a provider.",
        )

    def runs_process(self, provider: str) -> bool:
        return provider in self._providers and self._providers[provider].runs_process

    def agent(self, provider: str, launch: Launch) -> Agent:
        if problem := self.problem(provider):
            raise blocked(problem)
        return self._providers[provider].agent(launch)


def _lacks_model(provider: str, model: str, models: Sequence[str]) -> str:
    model = one_line(model)
    nearest = get_close_matches(model, models, n=_SHOWN_MODELS, cutoff=0)
    shown = ", ".join(one_line(name) for name in nearest)
    more = f", and {len(models) - len(nearest)} more" if len(models) > len(nearest) else ""
    return f"{provider} has no model “{model}”. It has: {shown}{more}."
