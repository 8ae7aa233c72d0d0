"""The web server of the review page: for this computer only, and for whoever has the secret in its address."""

import io
import logging
import os
import re
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import flask
import numpy as np
from flask import request
from werkzeug.serving import BaseWSGIServer, make_server

from spkclust.audio.decoding import read_excerpts
from spkclust.audio.samples import FULL_SCALE, encode_wav
from spkclust.errors import InputError
from spkclust.export.clips import state_sheet, stored_clip
from spkclust.export.turns import talk_times_sheet, turns_rttm
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import playable_location
from spkclust.state.searching import search_of
from spkclust.state.store import Store
from spkclust.web.report import asset, state_report
from spkclust.web.review import views
from spkclust.web.review.actions import act
from spkclust.web.review.analysis import Analyst

_MOST_SECONDS_PLAYED = 1800
_REPORT_CLIPS = 400
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # at any port, since a tunnel may have another
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _guard(app: flask.Flask, secret: str) -> None:
    @app.before_request
    def refuse_other_sites() -> None:
        # The Host shuts out a foreign name that points here, and the Origin another site's page.
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        has_secret = secrets.compare_digest(f"{request.path}/".split("/")[1].encode(), secret.encode())
        if not _LOOPBACK.fullmatch(host or "") or origin not in (None, f"http://{host}") or not has_secret:
            flask.abort(flask.Response("Open the address that spkclust review printed.\n", 403, mimetype="text/plain"))

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400


def _number(name: str, default: int = 0) -> int:
    return max(0, min(request.args.get(name, default, type=int), 1 << 62))


def _wav_of(store: Store, segment_id: int) -> bytes:
    segments = store.segments_by_id([min(segment_id, 1 << 62)])
    if not segments or not (location := playable_location(store, segments[0])):
        flask.abort(404)
    cut = stored_clip(segments[0]).segment
    end = min(cut.end if cut.end >= 0 else np.inf, cut.start + _MOST_SECONDS_PLAYED)
    ((samples, rate),) = read_excerpts(location, [replace(cut, end=end)])
    return encode_wav(samples * min(10, 0.8 * FULL_SCALE / np.abs(samples).max(initial=1)), rate)


@dataclass(frozen=True)
class Hooks:
    """For a state that belongs to a result folder."""

    before_showing: Callable[[], object] = lambda: None
    after_change: Callable[[], object] = lambda: None


def make_app(path: Path, secret: str, hooks: Hooks, *, wait: float = 60.0) -> flask.Flask:
    """The page and what it asks for, all below /SECRET/. Each request opens the state anew."""
    app = flask.Flask(__name__, static_folder=None)
    page = flask.Blueprint("page", __name__)
    analyst = Analyst(path)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 22
    _guard(app, secret)

    @page.get("/")
    @page.get("/<any('review.js', 'review.css', 'parts.js', 'parts.css'):name>")
    def part(name: str = "review.html") -> flask.Response:
        text = asset(name)
        return flask.Response(
            text, mimetype={"js": "text/javascript", "css": "text/css", "html": "text/html"}[name.partition(".")[2]]
        )

    @page.get("/api/<any(overview, names, speakers, clips, timeline, map, queue, sides):view>")
    def show(view: str) -> dict[str, Any]:
        order = request.args.get("order")
        number = _number("page")
        if view == "overview":
            hooks.before_showing()
        with Store(path, read_only=True) as store, store.transaction(write=False):
            search = search_of(store, request.args)
            return {
                "overview": lambda: views.overview(store),
                "names": lambda: views.names(store),
                "speakers": lambda: views.speakers(store, search, order or "name", number),
                "clips": lambda: views.clips(store, search, order or "time", number),
                "timeline": lambda: views.timeline(store, number),
                "map": lambda: views.voice_map(store, analyst),
                "queue": lambda: views.queue(store, analyst),
                "sides": lambda: views.sides(store, analyst, *map(_number, ("first", "second", "clip"))),
            }[view]()

    @page.post("/api/<action>")
    def change(action: str) -> dict[str, str]:
        try:
            values = request.get_json()
        except RecursionError:
            raise InputError("the request is nested too deeply") from None
        with Store(path, wait=wait) as store:
            done = act(IncrementalClusterer(store), action, values)
        try:
            hooks.after_change()
        except (InputError, OSError) as error:
            done += f" But the result's files could not be written: {error}"
        return {"done": done}

    @page.get("/audio/<int:segment_id>")
    def audio(segment_id: int) -> flask.Response:
        with Store(path, read_only=True) as store:
            return flask.send_file(io.BytesIO(_wav_of(store, segment_id)), "audio/wav", conditional=True)

    @page.get("/export/<any('speakers.csv', 'talk-times.csv', 'speakers.rttm', 'report.html'):name>")
    def export(name: str) -> flask.Response:
        with Store(path, read_only=True) as store:
            search = search_of(store, request.args)
            content = {
                "speakers.csv": lambda: state_sheet(store.segments(search)),
                "talk-times.csv": lambda: talk_times_sheet(map(stored_clip, store.segments(search))),
                "speakers.rttm": lambda: turns_rttm(map(stored_clip, store.segments(search))),
                "report.html": lambda: state_report(store, _REPORT_CLIPS, search).encode(),
            }[name]()
        return flask.send_file(io.BytesIO(content), as_attachment=True, download_name=name)

    app.register_blueprint(page, url_prefix=f"/{secret}")
    return app


def open_server(path: Path, hooks: Hooks, *, port: int = 0, wait: float = 60.0) -> tuple[BaseWSGIServer, str]:
    """(a server on the loopback address that is ready to serve, the address to open)"""
    with Store(path, wait=wait) as store:
        if store.setup() is None:
            raise InputError(f"{path} holds nothing yet")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); give another --port, or none"
        ) from None
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log the secret with every request
    with listener:
        secret = secrets.token_urlsafe(24)
        port = listener.getsockname()[1]
        server = make_server(
            "127.0.0.1", port, make_app(path.absolute(), secret, hooks, wait=wait), threaded=True, fd=listener.fileno()
        )
    return server, f"http://127.0.0.1:{port}/{secret}/"
