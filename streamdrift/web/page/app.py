"""The page's addresses. Every one only reads."""

import gzip
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request, url_for
from plotly.offline import get_plotlyjs
from werkzeug.exceptions import HTTPException

from streamdrift.report.history import ModelHistory
from streamdrift.report.templates import environment
from streamdrift.report.timeline import ALWAYS
from streamdrift.report.views import IncidentView, ModelView
from streamdrift.times import DAY, Span
from streamdrift.web.page.overview import overview, versions_of
from streamdrift.web.page.shown import Shown

RANGES = {"2": "2 days", "7": "week", "30": "month", "91": "quarter", "all": "all"}  # by their days
_FIRST_RANGE = "30"
_LOG_PAGE = 200  # entries
_SMALL = 2000  # bytes, below which compression gains nothing
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Vary": "Accept-Encoding",
}


def create_app(shown: Shown, hosts: Collection[str] = ()) -> Flask:
    """`hosts` are the names by which it may be asked for, beside localhost and bare addresses."""
    app, templates = Flask(__name__, static_folder=None), environment("streamdrift.web.page")
    templates.globals.update(
        shown=shown,
        url_for=url_for,
        incident_url=lambda id: url_for("incident", id=id),
        model_url=lambda name, page="model", **more: url_for(page, name=name, **more),
    )
    history, allowed = shown.history, {"localhost", *(host.lower() for host in hosts)}

    def render(template: str, **context: object) -> str:
        return templates.get_template(template).render(**context)

    def named_model() -> ModelHistory:
        """By a parameter, since a name may hold slashes and dots that no path would keep."""
        name = request.args.get("name", "")
        return history.models.get(name) or abort(404, f"No model is named {name!r}.")

    @app.before_request
    def refuse_foreign_hosts() -> Response | None:
        """Any web site can point its own name at this address, and would then be let read the page."""
        if _is_own(request.host, allowed):
            return None
        advice = "This page is not served under that name. To allow it, start `streamdrift serve` with --allow-host.\n"
        return Response(advice, 400, mimetype="text/plain")

    @app.get("/")
    def index() -> str:
        with shown.lock:
            return render("overview.html", overview=overview(history, shown.current))

    @app.get("/incidents/<id>")
    def incident(id: str) -> str:
        with shown.lock:
            if id not in history.incidents:
                abort(404, f"No incident has the id {id!r}.")
            return render("incident.html", view=IncidentView(history, history.incidents[id]))

    @app.get("/incidents")
    def log() -> str:
        with shown.lock:
            entries, skip = history.log()[::-1], max(0, request.args.get("skip", 0, int))
            older = skip + _LOG_PAGE if len(entries) > skip + _LOG_PAGE else None
            return render("log.html", entries=entries[skip : skip + _LOG_PAGE], older=older)

    @app.get("/model")
    def model() -> str:
        with shown.lock:
            own = named_model()
            if (days := request.args.get("days", _FIRST_RANGE)) not in RANGES:
                abort(400, f"`days` is one of {', '.join(RANGES)}.")
            span = own.span or ALWAYS
            if days != "all":
                span = Span(max(span.start, span.end - int(days) * DAY), span.end)
            incidents = [IncidentView(history, incident) for incident in reversed(own.incidents)]
            view = ModelView(history, own, span)
            return render(
                "model.html", model=view, versions=versions_of(own), incidents=incidents, ranges=RANGES, days=days
            )

    @app.get("/months")
    def months() -> str:
        with shown.lock:
            return render("months.html", model=ModelView(history, named_model(), ALWAYS))

    @app.get("/assets/<any('report.css', 'page.css', 'report.js', 'page.js'):name>")
    def asset(name: str) -> Response:
        return Response(render(name), mimetype="text/css" if name.endswith(".css") else "text/javascript")

    @app.get("/assets/plotly.js")
    def plotly() -> Response:
        return Response(get_plotlyjs(), mimetype="text/javascript", headers={"Cache-Control": "max-age=86400"})

    @app.get("/-/healthy")
    def healthy() -> Response:
        return Response("OK\n", mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        with shown.lock:
            return Response(render("error.html", error=error), error.code, error.get_headers())

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if request.accept_encodings["gzip"] and len(body := response.get_data()) > _SMALL:
            response.set_data(_packed_plotly() if request.endpoint == "plotly" else gzip.compress(body, 3))
            response.content_encoding = "gzip"
        return response

    return app


def _is_own(host: str, allowed: Collection[str]) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in allowed or bool(ipaddress.ip_address(name))
    return False


@cache
def _packed_plotly() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), 3)
