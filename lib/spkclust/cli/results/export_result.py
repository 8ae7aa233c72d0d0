from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, given_options, log


@command("export-result", "spkclust export-result --report result")
@_options.result_forms
@arguments("exp-dir")
def main(exp_dir: str, **forms: bool) -> None:
    """Write the files of a recipe's result again from its state.

    An option adds that form to those that follow every correction, or with false takes it away. The others stay.
    """
    from spkclust.export.results import write_result
    from spkclust.state.records import Search
    from spkclust.state.result import Result

    with _state.exporting(str(Result(exp_dir).state)) as store:
        write_result(store, {name: forms[name] for name in given_options().keys() & forms.keys()}, "user")
        log(f"exported {store.count_segments(Search(in_result=True))} segments")
