"""The page as one HTML document, with a policy that lets nothing else run or load."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from string import Template

_STATIC = Path(__file__).with_name("static")
_STYLES = ("uplot/uPlot.min.css", "page.css")
_SCRIPTS = (  # they share one scope
    "uplot/uPlot.iife.min.js",
    *("dom.js", "words.js", "series.js", "feeds.js", "alarms.js"),
    *("pen.js", "charts.js", "situation.js", "labels.js", "plan.js"),
    *("views/area.js", "views/surrogate.js", "views/overview.js", "views/history.js"),
    *("player.js", "app.js"),
)


def document(recording: bytes | None = None) -> bytes:
    """With a `recording`, in JSON, it stands alone. Without one it asks the daemon."""
    style = "\n".join(map(_read, _STYLES))
    script = "\n".join([f"/* uPlot:\n{_read('uplot/LICENSE')}*/", *map(_read, _SCRIPTS)])
    sources = "img-src data:" if recording else "img-src data: 'self'; connect-src 'self'"
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; {sources}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    data = (recording or b"null").replace(b"<", rb"\u003c").decode()  # no name can end the element
    page = Template(_read("page.html"))
    return page.substitute(policy=policy, style=style, script=script, recording=data).encode()


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
