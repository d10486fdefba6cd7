"""Builds a page with its style and scripts inside it, so that it needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from receiver.advice import MEANINGS
from receiver.settings.band import names_a_survey

_PAGES = Environment(
    loader=PackageLoader("receiver.dashboard", "static"), autoescape=True, undefined=StrictUndefined
)
_PAGES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(page: str, **values: object) -> bytes:
    return _PAGES.get_template(page).render(values, statuses=MEANINGS).encode(errors="replace")


def source_kind(source: str, format: object = None) -> str:
    """Which time axis a run gets: that of a "survey", a "recording" or a "stream"."""
    if names_a_survey(source, str(format or "")):
        return "survey"
    streams = source in ("emulator", "-") or source.startswith(("soapy:", "zmq:", "fusion of "))
    return "stream" if streams else "recording"
