"""Builds a page with its style and scripts inside it, so that it needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_PAGES = Environment(
    loader=PackageLoader("receiver.dashboard", "static"), autoescape=True, undefined=StrictUndefined
)
_PAGES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(page: str, **values: object) -> bytes:
    return _PAGES.get_template(page).render(values).encode(errors="replace")
