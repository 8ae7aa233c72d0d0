"""How commands end when things go wrong."""

import os
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import DEMO, ENV, STARTER, keyed, refused, sh, voices, wait_until, write_table

VECTORS = keyed(voices([20] * 3)[0])


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()[:1] not in (
        b"",
        b"Z",
    )


@pytest.mark.parametrize(
    "line, words",
    [
        ("cluster-speakers ark:cut.ark out", ["cut.ark", "key u0007", "truncated"]),
        ("cluster-lctd ark:nowhere.ark out", ["nowhere.ark", "No such file"]),
        ("cluster-speakers 'ark:cat x.ark; exit 3 |' out", ["cat x.ark", "status 3"]),
        ("cluster-speakers 'ark:cat cut.ark; kill -9 $$ |' out", ["key u0007", "failed"]),
        ("copy-table ark:x.ark 'ark:| exit 4'", ["status 4"]),
        (f"cluster-speakers --backend={STARTER} ark:x.ark out", ["x.ark", "key u0000", "dimension 30"]),
        ("cluster-speakers ark:/dev/null out", ["no vectors"]),
        ("cluster-speakers x.ark out", ["not a table specifier"]),
        ("cluster-meanshift --k=0 ark:x.ark out", ["--k=0"]),
        ("cluster-meanshift --threshold=nan ark:x.ark out", ["--threshold"]),
        ("cluster-speakers --bogus=1 ark:x.ark out", ["--bogus"]),
        ("cluster-lctd --num-clusters=61 ark:x.ark out", ["61 clusters from 60"]),
        ("train-ubm ark:x.ark out", ["key u0000", "found a vector"]),
        (f"extract-ivectors {STARTER}/plda {STARTER}/final.ie ark:x.ark ark:out", ["plda", "expected <DiagGMM>"]),
        ("cluster-speakers ark:x.ark nowhere/out", ["nowhere/out", "No such file"]),
        ("cluster-speakers ark:x.ark /dev/full", ["/dev/full", "No space"]),
        ("score-purity x.txt x.txt >/dev/full", ["No space"]),
        ("cluster-incremental nowhere/state.db ark:x.ark out", ["nowhere/state.db", "No such file or directory"]),
        ("ulimit -f 2; copy-table ark:x.ark ark,scp:out,out.scp", ["out", "too large"]),
        ("cluster-speakers --allow-commands=false 'ark:touch ran |' out", ["refusing to run"]),
        ("SPKCLUST_ALLOW_COMMANDS=false compute-mfcc scp:wav.scp ark:out", ["key a", "refusing to run"]),
        ("compute-mfcc --config=x.txt scp:wav.scp ark:out", ["x.txt, line 1"]),
        ("ulimit -v 1500000 -t 20; copy-table ark:huge.ark ark:out", ["key a", "truncated"]),
        ("ulimit -v 1500000 -t 20; copy-table ark:/dev/zero ark:out", ["longer than"]),
    ],
)
def test_a_failure_is_one_line_and_leaves_everything_as_it_was(line, words):
    write_table("x.ark", VECTORS)
    Path("cut.ark").write_bytes(Path("x.ark").read_bytes()[:1000])
    Path("huge.ark").write_bytes(b"a \0BDM " + struct.pack("<bibi", 4, 30_000, 4, 30_000))
    Path("wav.scp").write_text("a touch ran |\n")
    Path("x.txt").write_text("a 1\n")
    Path("out").write_text("earlier")
    before = sorted(os.listdir())
    refused(line, *words)
    assert Path("out").read_text() == "earlier"
    assert sorted(os.listdir()) == before


def test_models_that_do_not_belong_together(small):
    refused(
        f"extract-ivectors {small}/final.dubm {STARTER}/final.ie scp:{small}/feats.scp ark:out",
        "do not belong together",
    )
    refused(
        f"extract-ivectors {STARTER}/final.dubm {STARTER}/final.ie scp:{small}/feats.scp ark:out",
        "key so0024-000",
        "dimension 20",
    )
    sh(f"mkdir b; cp {small}/plda {STARTER}/transform.mat b")
    refused(f"cluster-speakers --backend=b scp:{small}/ivector.scp out", "transform.mat", "plda takes 20")


def test_a_read_only_folder():
    write_table("x.ark", VECTORS)
    Path("locked").mkdir(0o555)
    unprivileged = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""
    refused(f"{unprivileged}cluster-speakers ark:x.ark locked/out", "locked/out", "Permission denied")
    refused(f"{unprivileged}cluster-incremental locked/state ark:x.ark -", "locked/state")
    refused(f"{unprivileged}spkclust recipe cluster {DEMO} locked/exp", "cannot write")


def test_a_closed_pipe_ends_quietly():
    write_table("x.ark", keyed(np.ones((3000, 100))))
    done = sh("copy-table ark:x.ark ark,t:- | head -n 1", check=False)
    assert (done.returncode, done.stderr) == (141, "")
    assert done.stdout.startswith("u0000")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "command",
    [
        ["copy-table", "ark:sleep 99 & echo $! >pid; wait |", "ark:out"],
        ["cluster-incremental", "state", "ark:sleep 99 & echo $! >pid; wait |", "out"],
        ["run-jobs", "JOB=1:1", "JOB.log", "sleep", "99", "&", "echo", "$!", ">pid;", "wait"],
    ],
    ids=lambda command: command[0],
)
def test_an_interrupt_leaves_no_file_and_no_child(command, number):
    process = subprocess.Popen(
        command, env=ENV, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
    process.send_signal(number)
    assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == -number
    wait_until(lambda: not is_running(int(Path("pid").read_text())))
    assert not [name for name in os.listdir() if "out" in name]


def test_the_command_line_wins_over_option_files():
    write_table("x.ark", VECTORS)
    Path("a.conf").write_text("--num_clusters=2\n--whiten\n")
    assert "in 2 clusters" in sh("cluster-lctd --config=a.conf ark:x.ark out").stderr
    assert "in 4 clusters" in sh("cluster-lctd --num-clusters 4 --config a.conf ark:x.ark out").stderr


def test_blas_starts_no_threads_beside_ours():
    write_table("x.ark", VECTORS)
    program = (
        "import atexit, threadpoolctl; from spkclust.cli.stages.cluster_lctd import main;"
        "atexit.register(lambda: print({x['num_threads'] for x in threadpoolctl.threadpool_info()})); main()"
    )
    line = f'unset OPENBLAS_NUM_THREADS SPKCLUST_NUM_THREADS; . {DEMO}/../path.sh; python3 -c "{program}"'
    for threads in (0, 1):
        assert sh(f"{line} --num-threads={threads} ark:x.ark out").stdout == "{1}\n"
