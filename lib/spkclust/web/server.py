"""The web server of the review page: for this computer only, and for whoever has the secret in its address."""

import io
import logging
import os
import re
import secrets
import socket
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import flask
import numpy as np
from flask import request
from werkzeug.serving import BaseWSGIServer, make_server
from werkzeug.wsgi import wrap_file

from spkclust.audio.samples import FULL_SCALE, encode_wav
from spkclust.errors import InputError
from spkclust.export.forms import FORMS
from spkclust.export.listening import Listening
from spkclust.export.page import asset, html, script
from spkclust.export.results import write_kept
from spkclust.export.selection import Selection
from spkclust.export.writing import stale_exports
from spkclust.ingest.upkeep import bring_up_to_date, open_state
from spkclust.review.audit import Audit
from spkclust.review.queue import Queue
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import read_segment
from spkclust.state.records import Export
from spkclust.state.searching import search_of
from spkclust.state.store import Store
from spkclust.web import views
from spkclust.web.actions import act
from spkclust.web.analysis import Analyst
from spkclust.web.audio import RecordingWav

_MOST_SECONDS_PLAYED = 1800
_DOWNLOADS = {
    "speakers.csv": "csv",
    "talk-times.csv": "talk-times",
    "speakers.rttm": "rttm",
    "transcripts.zip": "transcripts",
    "report.html": "report",
}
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
    if not segments or not (audio := read_segment(store, segments[0], _MOST_SECONDS_PLAYED)):
        flask.abort(404)
    samples, rate = audio
    return encode_wav(samples * min(10, 0.8 * FULL_SCALE / np.abs(samples).max(initial=1)), rate)


def _download(selection: Selection, name: str) -> flask.Response:
    """Several files go as one zip file."""
    form = _DOWNLOADS.get(name) or flask.abort(404)
    with tempfile.TemporaryDirectory() as folder:  # an empty one, so that a report takes no audio from elsewhere
        target = Path(folder, name.removesuffix(".zip"))
        files = {x.relative_to(folder): content for x, content in FORMS[form](selection, Export(form, target))}
    if not files:
        raise InputError("The search finds nothing for that file.")
    if list(files) == [Path(name)]:
        return flask.send_file(io.BytesIO(files[Path(name)]), as_attachment=True, download_name=name)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(path.as_posix(), content)
    packed.seek(0)
    return flask.send_file(packed, as_attachment=True, download_name=f"{Path(name).stem}.zip")


def _write_files(store: Store) -> None:
    """All that must follow a correction at once. A report takes longest, and nobody should wait for it."""
    if store.note("forgetting") is not None:
        bring_up_to_date(store)
    elif quick := [x for x in stale_exports(store) if x.form != "report"]:
        write_kept(store, quick)


def _write_reports(path: Path, wait: float) -> None:
    with open_state(path, wait=wait, read_only=True):
        pass


def make_app(path: Path, secret: str, *, wait: float = 60.0, is_audit: bool = False) -> flask.Flask:
    """The page and what it asks for, all below /SECRET/. Each request opens the state anew."""
    app = flask.Flask(__name__, static_folder=None)
    page = flask.Blueprint("page", __name__)
    queue_of = Audit if is_audit else Queue
    analyst = Analyst(path, queue_of)
    reports = ThreadPoolExecutor(1)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 22
    _guard(app, secret)

    @page.get("/")
    def front() -> str:
        return html('<link rel="stylesheet" href="page.css">', '<script src="page.js"></script>')

    @page.get("/page.css")
    def style() -> flask.Response:
        return flask.Response(asset("page.css"), mimetype="text/css")

    @page.get("/page.js")
    def code() -> flask.Response:
        return flask.Response(script("served"), mimetype="text/javascript")

    @page.get("/api/<view>")
    def show(view: str) -> dict[str, Any]:
        asked = request.args
        number = _number("page")
        with Store(path, read_only=True) as store, store.transaction(write=False):
            search = search_of(store, asked)
            return {
                "overview": lambda: views.overview(store),
                "names": lambda: views.names(store),
                "speakers": lambda: views.speakers(store, search, asked.get("order", "name"), number),
                "clips": lambda: views.clips(store, search, asked.get("order", "time"), number),
                "skipped": lambda: views.skipped(store, search.query, number),
                "day": lambda: views.day(store, search, asked.get("date"), number),
                "recordings": lambda: views.recordings(store, number),
                "recording": lambda: views.recording(store, asked.get("key", "")),
                "map": lambda: views.voice_map(store, analyst),
                "queue": lambda: views.queue(queue_of(store), analyst),
                "sides": lambda: views.sides(queue_of(store), analyst, *map(_number, ("first", "second", "clip"))),
            }.get(view, lambda: flask.abort(404))()

    @page.post("/api/<action>")
    def change(action: str) -> dict[str, str]:
        try:
            values = request.get_json()
        except RecursionError:
            raise InputError("the request is nested too deeply") from None
        with Store(path, wait=wait) as store:
            done = act(IncrementalClusterer(store), action, values, queue_of)
            try:
                _write_files(store)
            except (InputError, OSError) as error:
                done += f" But the result's files could not be written: {error}"
        reports.submit(_write_reports, path, wait)
        return {"done": done}

    @page.get("/audio/<int:segment_id>")
    def audio(segment_id: int) -> flask.Response:
        with Store(path, read_only=True) as store:
            return flask.send_file(io.BytesIO(_wav_of(store, segment_id)), "audio/wav", conditional=True)

    @page.get("/recording/<int:segment_id>")
    def recording(segment_id: int) -> Any:
        with Store(path, read_only=True) as store:
            own = store.segments_by_id([min(segment_id, 1 << 62)])
            turns = store.segments_of_recording(own[0].recording or "") if own else []
            wav = RecordingWav((Listening.of(store, turns) if turns else None) or flask.abort(404))
        content = wrap_file(request.environ, wav, 1 << 16)  # type: ignore[arg-type]
        response = flask.Response(content, mimetype="audio/wav", direct_passthrough=True)
        response.content_length = wav.size
        return response.make_conditional(request, accept_ranges=True, complete_length=wav.size)

    @page.get("/export/<name>")
    def export(name: str) -> flask.Response:
        with Store(path, read_only=True) as store:
            return _download(Selection(store, search_of(store, request.args)), name)

    app.register_blueprint(page, url_prefix=f"/{secret}")
    return app


def _kept_secret(state: Path, renew: bool) -> str:
    """One that others could read, or that is too short, is no secret, and is replaced."""
    path = state.with_name(f"{state.name}.secret")
    is_private = path.is_file() and path.stat().st_uid == os.geteuid() and not path.stat().st_mode & 0o077
    if is_private and not renew and re.fullmatch(rb"[\w-]{32,}", kept := path.read_bytes().strip()):
        return kept.decode()
    path.unlink(missing_ok=True)
    path.touch(0o600, exist_ok=False)
    path.write_text(secret := secrets.token_urlsafe(24))
    return secret


def open_server(
    path: Path, *, port: int = 0, renew: bool = False, wait: float = 60.0, is_audit: bool = False
) -> tuple[BaseWSGIServer, str]:
    """(a server on the loopback address that is ready to serve, the address to open)"""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); give another --port, or none"
        ) from None
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log the secret with every request
    with listener:
        secret = _kept_secret(path, renew) if port else secrets.token_urlsafe(24)
        port = listener.getsockname()[1]
        server = make_server(
            "127.0.0.1",
            port,
            make_app(path.absolute(), secret, wait=wait, is_audit=is_audit),
            threaded=True,
            fd=listener.fileno(),
        )
    return server, f"http://127.0.0.1:{port}/{secret}/"
