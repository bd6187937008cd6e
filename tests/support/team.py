"""A team at work on a real repository, store and board, and a separate model of what is right.

A model file states its own time, which a tool on the board reads out. Times differ by powers of
two. Two rules hold whatever fails: a model that is twice as slow as its rightful reference is never
green unless its branch accepts that much, and nothing is lost that a tag, a branch or a baseline
needs. A run that failed is nobody's rightful reference.
"""

import contextlib
import hashlib
import io
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from unittest import mock

from pytest_edgeperf import CheckFailed, EdgeperfError, hookimpl
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.cli import main
from pytest_edgeperf.extend import ToolPlan
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.recording import Recorder
from pytest_edgeperf.reports.result import Result
from pytest_edgeperf.settings import Settings
from tests.support.declared import profile_of
from tests.support.faults import FailingGit, FailingStore, damage
from tests.support.records import commit, git

BASELINE = "edgeperf-baselines/local/t/t.json"
WAIVER = "edgeperf-accepted/local/t/t.json"
TIMES = (100, 200, 400, 800)
#: Where the models are: in git, in git LFS, or exported by each job.
KINDS = ("git", "lfs", "exported")


class Stated:
    name, suffixes, arguments, program = "stated", (".stated",), ("runner",), "cat"

    def plan(self, request):
        def one_round(run, call):
            digits = re.match(r"\d*", call([run.model], {}).log)[0]
            return profile_of({"a": int(digits or 1)})

        return ToolPlan(one_round)


@hookimpl
def edgeperf_runtimes():
    return [Stated()]


@dataclass(frozen=True)
class Job:
    commit: str
    branch: str
    #: Options of git clone, or None to work in the repository itself.
    clone: tuple | None
    update: bool = False
    against: str | None = None
    accept: bool = False


class Team:
    def __init__(self, folder, seed):
        self.counts = Counter()
        self._random, self._folder = random.Random(seed), folder
        self._kind = KINDS[seed % len(KINDS)]
        self._repo, self._store = folder / "repo", folder / "store"
        self._failing_git = FailingGit(folder / "bin")
        self._names, self._last = itertools.count(), None
        (self._repo / "edgeperf-baselines").mkdir(parents=True)
        (self._store / "references").mkdir(parents=True)
        (self._store / "references/paper.pdf").write_text("not ours")
        files = {
            "pyproject.toml": "",
            "edgeperf-baselines/.keep": "",
            ".gitattributes": "*.stated filter=lfs" * (self._kind == "lfs"),
            ".gitignore": "*.stated" * (self._kind == "exported"),
        }
        for name, text in files.items():
            (self._repo / name).write_text(text)
        self._git("init", "-q")
        self.change_model()

    def work(self, steps):
        weights = {
            self.change_model: 6,
            self.switch_branch: 3,
            self.merge_or_rebase: 2,
            self.tag_or_delete: 1,
            self.update: 4,
            self.compare: 10,
            self.accept: 2,
            self.compare_with_an_unset_variable: 1,
            self.retry: 3,
            self.prune: 2,
        }
        for action in self._random.choices(list(weights), list(weights.values()), k=steps):
            needed = self._needed() if action == self.prune else []
            action()
            for alternatives in needed:
                kept = any(all(map(os.path.exists, files)) for files in alternatives)
                assert kept, f"{alternatives} was lost"
        return self.counts

    # What people do

    def change_model(self):
        text = f"{self._random.choice(TIMES)} {next(self._names):05}"
        for name in "recipe", "net.stated":
            (self._repo / name).write_text(text)
        commit(self._repo)

    def switch_branch(self):
        if self._random.random() < 0.4:
            self._git("checkout", "-q", "-b", f"branch{next(self._names)}")
        else:
            self._git("checkout", "-q", self._random.choice(["main", *self._refs("heads")]))

    def merge_or_rebase(self):
        if (branch := self._git("branch", "--show-current")) == "main":
            return
        if self._random.random() < 0.5:
            words = ["rebase", "-q", "-Xtheirs", "main"]
        else:
            self._git("checkout", "-q", "main")
            words = ["merge", "-q", "-Xtheirs", self._random.choice(["--ff", "--no-ff"]), branch]
        try:
            self._git(*words)
            self.counts[words[0]] += 1
        except subprocess.CalledProcessError:
            self._git(words[0], "--abort")
        # A merge may have mixed two baselines, and a team would record it again.
        with contextlib.suppress(FileNotFoundError):
            (self._repo / BASELINE).unlink()
            commit(self._repo)

    def tag_or_delete(self):
        others = set(self._refs("heads")) - {"main", self._git("branch", "--show-current")}
        if others and self._random.random() < 0.5:
            self._git("branch", "-qD", self._random.choice(sorted(others)))
        else:
            self._git("tag", f"v{next(self._names)}")

    def update(self):
        self._run(self._job(clone=None, update=True))
        commit(self._repo)

    def compare(self):
        refs = [None, None, "main", "main", "main...", "HEAD^", *self._refs("tags")[-1:]]
        self._run(self._job(self._some_clone(), against=self._random.choice(refs)))

    def accept(self):
        self._run(self._job(clone=None, against="main...", accept=True))
        commit(self._repo)

    def compare_with_an_unset_variable(self):
        verdict, green = self._pytest(self._job(clone=None, against=""), self._repo)
        assert (verdict, green) == ("refused", False)
        self.counts["empty settings"] += 1

    def retry(self):
        """Also of a job from long ago."""
        if self._last and self._git("for-each-ref", "--contains", self._last.commit, "refs/heads"):
            self.counts["retries"] += 1
            self._run(Job(self._last.commit, "", (), against=self._last.against))

    def prune(self):
        folder = self._checkout(self._job(self._some_clone()))
        quiet = contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO())
        with self._fault(damaging=False), contextlib.chdir(folder), quiet[0], quiet[1]:
            status = main(["prune", "--older-than=0", f"--store=failing://{self._store}"])
        self.counts["prunes" if status == 0 else "prunes refused"] += 1

    # Running a job

    def _some_clone(self):
        shallow = ("--depth=2", "--no-single-branch")
        return self._random.choice([None, None, None, (), (), ("--depth=1",), shallow])

    def _job(self, clone, **options):
        return Job(
            *self._git("rev-parse", "HEAD", "--abbrev-ref", "HEAD").split(), clone, **options
        )

    def _checkout(self, job):
        folder = self._repo
        if job.clone is not None:
            shutil.rmtree(folder := self._folder / "clone", ignore_errors=True)
            self._git("clone", "-q", *job.clone, self._repo.as_uri(), folder)
            self.counts["shallow clones" if job.clone else "clones"] += 1
            if not job.branch:
                git(folder, "checkout", "-q", job.commit)
        if self._kind == "exported":
            shutil.copy(folder / "recipe", folder / "net.stated")
        return folder

    def _run(self, job):
        folder = self._checkout(job)
        rightful, before = self._rightful(job, folder), self._records()
        with self._fault(), warnings.catch_warnings(action="ignore"):
            verdict, green = self._pytest(job, folder)
        self.counts[verdict] += 1
        time = int((folder / "net.stated").read_text().split()[0])
        if job.update:
            # An update that failed has its record too, but may have left no baseline.
            if green:
                assert self._records() != before, f"{job} kept no record"
                kept = self._blobs(folder / BASELINE)
                assert kept, f"{job} kept no model"
                assert all(map(_whole, kept)), f"{job} kept a damaged file"
        elif verdict == "accepted":
            most = json.loads((folder / WAIVER).read_text())["up_to"]
            is_unbounded = "no comparison" in most or not rightful
            assert is_unbounded or time <= 1.1 * (1 + most["total"]) * max(rightful), f"{job}"
        elif rightful:
            assert not (green and time >= 2 * max(rightful)), f"{job} is green: {time}, {rightful}"
            assert verdict != "regressed" or time > min(rightful), f"{job} is red for nothing"
            self.counts["twice as slow"] += time >= 2 * max(rightful)
        if not job.update and (verdict == "regressed" or self._random.random() < 0.2):
            self._last = job

    def _pytest(self, job, folder):
        """What the plugin does for one test. Returns the verdict, and whether the run is green."""
        places = {"workdir": str(self._folder / "board"), "lock": str(self._folder / "lock")}
        options = {"update": job.update, "against": job.against, "allow": ["new"]}
        options["accept"] = job.accept
        options |= {"store": f"failing://{self._store}", "plugins": [sys.modules[__name__]]}
        try:
            settings = Settings(folder, {}, **options)
        except EdgeperfError:
            return "refused", False
        with contextlib.closing(Project(settings, Progress())) as project:
            profiler = Profiler(
                project, project.board(BoardSettings("local", **places)), "t.py::t", folder
            )
            try:
                verdict = profiler.profile("net.stated", runner="cat", rounds=1).compare().verdict
            except (CheckFailed, EdgeperfError):
                verdict = "errors"
            recorder = Recorder(project, with_trends=False)
            for checks in profiler.checks:
                result = Result(test="t", case="t").with_checks(checks)
                has_failed = verdict in ("errors", "regressed")
                recorder.record(checks.baseline, result.comparison, has_failed)
        for path, staged in profiler.baselines.staged.items() if verdict != "errors" else ():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(staged.text)
        return verdict, verdict not in ("errors", "regressed") and not recorder.problems

    @contextlib.contextmanager
    def _fault(self, damaging=True):
        """Only a fault that strikes is counted."""
        kinds = [
            None,
            None,
            "git",
            "git",
            "store",
            "store",
            *["files", "cache", "cache"] * damaging,
        ]
        kind, env, struck = self._random.choice(kinds), {}, False
        if kind == "git":
            env = self._failing_git.arm(self._random)
        elif kind == "store":
            FailingStore.arm(self._random)
        elif kind:
            pattern = "store/**/*" if kind == "files" else "board/blobs/*"
            paths = [p for p in self._folder.glob(pattern) if p.is_file() and p.suffix != ".pdf"]
            newest = sorted(paths, key=lambda path: path.stat().st_mtime_ns)[-3:]
            struck = damage(newest, self._random, self._another_time)
        with mock.patch.dict(os.environ, env):
            yield
        struck |= FailingStore.disarm() and kind == "store"
        struck |= kind == "git" and self._failing_git.struck
        self.counts.update([f"faults: {kind}"] * struck)

    def _another_time(self, content):
        return re.sub(rb"\b[1248]00\b", b"%d" % self._random.choice(TIMES), content)

    # What is right, by git's own commands and the files on the disk

    def _rightful(self, job, folder):
        """The times of the models that a comparison may take as its reference."""
        if not job.against:
            path = folder / BASELINE
            return (
                [json.loads(path.read_text())["total"]["low"][0] // 100 * 100]
                if path.exists()
                else []
            )
        with contextlib.suppress(subprocess.CalledProcessError):
            ref = job.against.replace("HEAD", job.commit)
            words = (
                ["merge-base", "main", job.commit]
                if "..." in ref
                else ["rev-parse", "-q", "--verify", ref]
            )
            tip = self._git(*words)
            # Against another branch, what the job's own branch recorded does not count.
            is_against_main = ref.startswith("main") and job.branch != "main"
            runs = self._passed_records(but_of_branch=job.branch if is_against_main else "")
            # A run of the job's own commit counts only if it passed, and was not this same job.
            own = [_head(path) for path in runs.pop(job.commit[:12], [])]
            fair = (run.get("against") != job.against for run in own)
            commits = self._nearest(tip, {*runs, *[job.commit[:12]] * any(fair)})
            return [self._time_at(commit) for commit in commits]
        return []

    def _time_at(self, commit):
        name = "recipe" if self._kind == "exported" else "net.stated"
        return int(self._git("cat-file", "--filters", f"{commit}:{name}").split()[0])

    def _nearest(self, tip, recorded):
        """The latest among first parents, or else any that was merged and has no later one."""
        line, every = (
            [own for own in self._git("rev-list", *option, tip).split() if own[:12] in recorded]
            for option in (["--first-parent"], [])
        )
        latest = self._git("merge-base", "--independent", *every).split() if every else []
        return {*line[:1], *latest}

    def _needed(self):
        """Lists of alternatives, each of which is files."""
        refs = self._git("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/tags")
        tips, runs = set(refs.split()), self._passed_records()
        needed = [[[self._store / "references/paper.pdf"]]]
        for tip in tips:
            if self._git("ls-tree", tip, BASELINE):
                needed.append([self._named(self._git("show", f"{tip}:{BASELINE}"))])
        for point in tips | {self._git("merge-base", "main", tip) for tip in tips}:
            chosen = (_chosen(runs[own[:12]]) for own in self._nearest(point, runs))
            if alternatives := [[record, *self._blobs(record)] for record in chosen]:
                needed.append(alternatives)
        return needed

    def _records(self):
        runs = {}
        for path in sorted(self._store.glob("history/*/*.json")):
            runs.setdefault(path.name.split("-")[1], []).append(path)
        return runs

    def _passed_records(self, but_of_branch=""):
        runs = {}
        for own, paths in self._records().items():
            for path in paths:
                head = _head(path)
                if not head.get("failed") and head.get("branch") != but_of_branch:
                    runs.setdefault(own, []).append(path)
        return runs

    def _blobs(self, path):
        return self._named(path.read_text("latin-1"))

    def _named(self, text):
        paths = (self._store / "references" / own for own in re.findall("[0-9a-f]{64}", text))
        return [path for path in paths if path.exists()]

    def _refs(self, kind):
        return self._git("for-each-ref", "--format=%(refname:short)", f"refs/{kind}").split()

    def _git(self, *words):
        return git(self._repo, *words)


def _head(record):
    with contextlib.suppress(ValueError):
        return json.loads(record.read_bytes())
    return {}


def _chosen(records):
    updates = [record for record in records if _head(record).get("is_update")]
    return updates[-1] if updates else records[0]


def _whole(blob):
    return hashlib.sha256(blob.read_bytes()).hexdigest() == blob.name
