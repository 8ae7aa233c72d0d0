"""What every command shares: Kaldi's option spelling, the common options, and how a run ends."""

import inspect
import math
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from typing import Any, NoReturn, TypeVar

import click
from click.core import ParameterSource

from spkclust import __version__
from spkclust.errors import InputError
from spkclust.parallel import limit_native_threads
from spkclust.settings import Settings, option_name

Item = TypeVar("Item")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
POSITIVE = click.IntRange(min=1)
NATURAL = click.IntRange(min=0)
_THREADS_VARIABLE = "SPKCLUST_NUM_THREADS"
_program = "spkclust"
_last_signal: int = signal.SIGINT


def log(message: str) -> None:
    """One line on stderr, whatever the names in it hold."""
    printable = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message)
    print(f"{_program}: {printable}", file=sys.stderr, flush=True)


def warn(message: object, *_: object) -> None:
    log(f"warning: {message}")


def _bar(**settings: Any) -> Any:
    """A progress bar on the terminal, or None without one. Of a recipe's jobs, only the first shows one."""
    terminal = os.environ.get("SPKCLUST_TERMINAL")
    part = click.get_current_context().params.get("part", (1, 1))
    if not sys.stderr.isatty() and not (terminal and part[0] == 1 and os.access(terminal, os.W_OK)):
        return None
    from tqdm import tqdm

    file = sys.stderr if sys.stderr.isatty() else open(str(terminal), "w")  # noqa: SIM115
    return tqdm(file=file, leave=False, delay=0.5, desc=_program, **settings)


def progress(items: Iterable[Item], unit: str = "segments", total: int | None = None) -> Iterator[Item]:
    bar = _bar(iterable=items, unit=f" {unit}", total=total)
    return iter(items if bar is None else bar)


@contextmanager
def audio_progress() -> Iterator[Callable[[float], None]]:
    """Gives a function to tell the seconds of audio that are done."""
    bar = _bar(bar_format="{desc}: {n:.1f} minutes of audio in {elapsed}")
    with nullcontext() if bar is None else bar:
        yield lambda seconds: None if bar is None else bar.update(seconds / 60)


def print_row(*cells: object) -> None:
    """One line of tab-separated columns, whatever they hold. Empty ones at the end are left out."""
    from spkclust.formats.keys import escape_cell

    print("\t".join("" if cell is None else escape_cell(cell) for cell in cells).rstrip("\t"), flush=True)


def keep_outputs_private() -> None:
    """Voices are personal data: what this command creates is for its owner alone."""
    os.umask(0o077)


def given_options() -> dict[str, Any]:
    """The options that the user set, as against defaults."""
    context = click.get_current_context()
    source = context.get_parameter_source
    return {name: value for name, value in context.params.items() if source(name) is ParameterSource.COMMANDLINE}


class _Stopped(BaseException):
    """A signal arrived; unwinding removes partial files."""


def _raise_stopped(number: int, _: object) -> None:
    global _last_signal
    _last_signal = number
    raise _Stopped(number)


def _describe(error: Exception) -> str | None:
    """The line for a failure that is not a bug."""
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        return f"{' '.join(error.format_message().split())} See {context.command_path if context else _program} --help."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)
    if isinstance(error, MemoryError):
        return f"out of memory{': ' if str(error) else ''}{error}"
    if type(error).__name__ == "LinAlgError":
        return f"the data or the model is degenerate ({error})"
    return str(error) if isinstance(error, InputError) else None


def _leave(status: int) -> NoReturn:
    """Stop the programs that threads may be waiting for, and exit. A negative status is a signal to die of."""
    if streams := sys.modules.get("spkclust.formats.streams"):
        streams.stop_children()
    if status < 0:  # dying of the signal tells a calling shell to stop too
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(abs(status))


class Command(click.Command):
    example = ""
    rewrite: Callable[[list[str]], list[str]] | None = None
    """For a command that also takes another program's spelling."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        global _program
        _program = str(self.name)
        known = {name: param for param in self.get_params(ctx) for name in param.opts}
        from_files: list[str] = []
        direct: list[str] = []
        words = iter(self.rewrite(args) if self.rewrite else args)
        takes_truth = False
        for word in words:
            name, equals, value = word.partition("=")
            name = name.replace("_", "-")
            if takes_truth and word.lower() in ("true", "false"):
                direct[-1] = direct[-1].removesuffix("true") + word
            elif word == "--" or (not ctx.allow_interspersed_args and not word.startswith("--")):
                direct += [word, *words]
            elif name == "--config":
                from spkclust.formats.text import read_option_file

                for place, option in read_option_file(value if equals else next(words, "")):
                    from_files.append(self._checked(place, option, known, ctx))
            else:
                direct.append(self._spelled_out(name + equals + value, known) if name.startswith("--") else word)
            takes_truth = not equals and self._spelled_out(name, known) != name
        return super().parse_args(ctx, from_files + direct)

    @staticmethod
    def _spelled_out(option: str, known: dict[str, click.Parameter]) -> str:
        """As in Kaldi, a bare --flag means --flag=true."""
        param = known.get(option)
        return f"{option}=true" if param and param.type is click.BOOL and not getattr(param, "is_flag", 0) else option

    def _checked(self, place: str, option: str, known: dict[str, click.Parameter], ctx: click.Context) -> str:
        option = self._spelled_out(option, known)
        name, equals, value = option.partition("=")
        if name not in known or not equals:
            raise InputError(f"{place}: {'no value for' if name in known else 'unknown option'} {name}")
        try:
            known[name].type.convert(value, known[name], ctx)
        except click.BadParameter as error:
            raise InputError(f"{place}: {error.format_message()}") from None
        return option

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\nExample:\n" + "".join(f"  {line}\n" for line in self.example.splitlines()))

    def invoke(self, ctx: click.Context) -> Any:
        for name, value in ctx.params.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"{option_name(name)} must be a finite number")
        if threads := ctx.params.pop("num_threads", 0) or os.environ.get(_THREADS_VARIABLE):
            if not re.fullmatch("[1-9][0-9]*", str(threads)):
                raise InputError(f"{_THREADS_VARIABLE} must be a positive number, not '{threads}'")
            os.environ[_THREADS_VARIABLE] = str(threads)
            limit_native_threads(OMP_NUM_THREADS=str(threads))
        # Our own threads share out the work. Those of BLAS spin while they wait for each other, which on a busy
        # machine makes small products many times slower. Commands import numpy only after this point.
        limit_native_threads(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        if (allowed := ctx.params.pop("allow_commands", None)) is not None:
            os.environ["SPKCLUST_ALLOW_COMMANDS"] = str(allowed).lower()
        return super().invoke(ctx)

    def run(self, words: list[str]) -> int:
        """Its exit status, once any failure is reported. A negative one is a signal to die of."""
        warnings.showwarning = warn  # type: ignore[assignment]
        warnings.simplefilter("always", UserWarning)
        try:
            try:
                with self.make_context(self.name, words) as context:
                    self.invoke(context)
            except click.exceptions.NoArgsIsHelpError as bare:
                print(bare.format_message())
            except click.exceptions.Exit as leaving:
                if leaving.exit_code:
                    return leaving.exit_code
            sys.stdout.flush()
        except (_Stopped, KeyboardInterrupt):  # the folder watcher raises the second in place of the first
            return -_last_signal
        except BrokenPipeError:
            return -signal.SIGPIPE
        except Exception as error:
            if (line := _describe(error)) is None:
                raise
            log(f"error: {line}")
            return 2 if isinstance(error, click.UsageError) else 1
        return 0

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, _raise_stopped)
        if status := self.run(sys.argv[1:]):
            _leave(status)
        sys.exit(0)


def option(name: str, default: Any, help: str, kind: Any = None, **more: Any) -> Decorator:
    """An option with its default shown; the type follows from the default unless `kind` is given."""
    if isinstance(default, bool):
        more.update(type=click.BOOL, is_flag=False, metavar="BOOL")
        help += f"  [default: {str(default).lower()}]"
    else:
        kind = click.Choice(kind, case_sensitive=False) if isinstance(kind, tuple) else kind
        more.update(type=kind, show_default=default is not None)
        if isinstance(kind, click.IntRange | click.FloatRange):
            more.update(metavar="N" if isinstance(kind, click.IntRange) else "X")
    if default is not None:
        more.update(default=default)
    return click.option(name, help=help, **more)


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def arguments(*names: str) -> Decorator:
    """Positional arguments; a name ending in `...` takes one or more."""
    return stacked(
        *(
            click.argument(name.rstrip("."), nargs=-1, required=True, metavar=f"<{name.rstrip('.')}>...")
            if name.endswith("...")
            else click.argument(name, metavar=f"<{name}>")
            for name in names
        )
    )


def settings_options(settings: type[Settings], *, but: tuple[str, ...] = ()) -> Decorator:
    """One option for each field of an option object."""
    return stacked(
        *(
            option(option_name(item.name), item.default, item.metadata["help"], item.metadata["choices"] or None)
            for item in fields(settings)
            if item.name not in but
        )
    )


def command(
    name: str, example: str, *, cls: type[Command] = Command, allow_interspersed_args: bool | None = None, **more: Any
) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Command:
        common = stacked(
            option(
                "--config", None, "Read options from a file; the command line wins.", metavar="FILE", expose_value=False
            ),
            option("--num-threads", 0, "Threads, BLAS included; 0 for all cores.", NATURAL),
            option(
                "--allow-commands",
                None,
                "Run the commands in lists. By default only those in a specifier, or in a list that it names.",
                click.BOOL,
                metavar="BOOL",
            ),
            click.version_option(__version__, message="%(prog)s (spkclust) %(version)s"),
        )
        settings = {
            "help_option_names": ["-h", "--help"],
            "max_content_width": 110,
            "allow_interspersed_args": allow_interspersed_args,
        }
        made = click.command(name, cls=cls, context_settings=settings, options_metavar="[options]", **more)(function)
        made.example = inspect.cleandoc(example)
        common(made)
        made.params[-4:] = made.params[:-5:-1]
        return made

    return decorate
