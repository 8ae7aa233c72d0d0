from spkclust.cli._command import arguments, command, log, option, stacked

_FORMS = {
    "report": "report.html",
    "audacity": "Audacity's labels",
    "webvtt": "captions",
    "textgrid": "Praat TextGrids",
    "elan": "ELAN files",
}


@command("export-result", "spkclust export-result --report result")
@stacked(*(option(f"--{name}", False, f"Write {what}.") for name, what in _FORMS.items()))
@arguments("exp-dir")
def main(exp_dir: str, **forms: bool) -> None:
    """Write the sheets, RTTM, transcripts and manifest of a recipe's result, with any corrections in its state.

    With no option, it writes again the forms that the folder has.
    """
    from spkclust.cli._command import given_options
    from spkclust.results.folder import Result
    from spkclust.results.writing import write_result

    wanted = [name for name in forms if forms[name]] if given_options().keys() & forms.keys() else None
    log(f"exported {len(write_result(Result(exp_dir), wanted))} segments")
