from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log


@command("enrol-folder", "spkclust enrol-folder folder.db voices")
@_state.model
@_options.insist
@_state.wait
@arguments("state", "voices-dir")
def main(model: str | None, insist: bool, wait: float, state: str, voices_dir: str) -> None:
    """Store known voices from a folder that has a sub-folder of audio for each name.

    The state is created if there is none. One undo takes them all back.
    """
    from spkclust.audio.folders import files_by_name
    from spkclust.review.enrolment import enrol_files
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.settings import model_for
    from spkclust.wording import counted

    files = files_by_name(voices_dir)
    with _state.filling(state, wait) as store:
        loaded = model_for(store, model)
        for name, (number, count) in enrol_files(
            IncrementalClusterer(store, model=loaded), loaded, files, are_names=True, insist=insist
        ).items():
            log(f"enrolled {counted(count, 'file')} of {name} as speaker {number}")
