"""The command line of Kaldi's run.pl, queue.pl and slurm.pl: numbered jobs, a log, and a command."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from spkclust.errors import InputError


@dataclass(frozen=True)
class JobArray:
    """The same shell line for each of some numbers."""

    variable: str | None
    numbers: range
    log_pattern: str
    line: str

    @classmethod
    def parse(cls, words: tuple[str, ...]) -> "JobArray":
        match = re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", words[0])
        log_pattern, *command = words[bool(match) :] or [""]
        numbers = range(int(match[2]), int(match[3] or match[2]) + 1) if match else range(1, 2)
        if not command or not numbers or not numbers[0]:
            raise InputError("expected [JOB=1:N] <log-file> <command>, with jobs counted from 1")
        if match and len(numbers) > 1 and match[1] not in log_pattern:
            raise InputError(f"the log's name must hold {match[1]}, or the jobs would share it")
        # As in Kaldi: the words become a shell line, and only those with spaces are quoted.
        quoted = (x if re.fullmatch(r"\S+", x) else f"'{x}'" if '"' in x else f'"{x}"' for x in command)
        return cls(match[1] if match else None, numbers, log_pattern, " ".join(quoted))

    def _for_job(self, text: str, number: int) -> str:
        return text.replace(self.variable, str(number)) if self.variable else text

    def log(self, number: int) -> Path:
        return Path(self._for_job(self.log_pattern, number))

    def script(self, number: int) -> str:
        """Shell code that runs one job with its log, and ends with its status."""
        line = self._for_job(self.line, number)
        return (
            f"exec >{shlex.quote(str(self.log(number)))} 2>&1 </dev/null\n"
            f"printf '# %s\\n' {shlex.quote(line)} \"Started at $(date)\"\n"
            f"(set -o pipefail; eval {shlex.quote(line)})\n"
            'status=$?; echo "# Ended with status $status after $SECONDS s"'
        )

    def make_log_folders(self) -> None:
        for number in self.numbers:
            self.log(number).parent.mkdir(parents=True, exist_ok=True)

    def check(self, failures: dict[int, str]) -> None:
        if failures:
            first = min(failures)
            count = f"{len(failures)} of {len(self.numbers)}"
            raise InputError(f"{count} jobs failed; job {first} {failures[first]}, see {self.log(first)}")
