"""llama.cpp: .gguf models, timed by its llama-bench. It gives rates, and no ops."""

from dataclasses import replace

from pytest_edgeperf.extend import (
    DEFAULT,
    Call,
    Profile,
    Request,
    Runtime,
    ToolPlan,
    ToolRound,
    TraceError,
    TraceFile,
    UsageError,
    hookimpl,
)
from pytest_edgeperf.runtimes.llamacpp.gguf import language_model
from pytest_edgeperf.runtimes.llamacpp.reader import is_output, read_tests, to_profile

_REPETITIONS = 5
_NAME = "llama-bench's output"
_NO_DEPTH = "This llama-bench has no --n-depth, so it decodes from an empty cache."


class LlamaCpp:
    name = "llamacpp"
    program = "llama-bench"
    suffixes = (".gguf",)
    arguments = frozenset({"runner", "runner_args", "delegate"})

    def plan(self, request: Request) -> ToolPlan:
        if not (asked := request.generation):
            raise UsageError(f"{request.model.name} is a language model: run it with generate()")
        if not request.runner:
            raise UsageError(
                'a .gguf needs runner=: llama-bench, its folder or its archive, or "llama-bench" '
                "for the one on the board"
            )
        if asked.prompt or request.warmup is not None:
            raise UsageError("llama-bench makes its own prompt and warm-up: pass prompt_tokens=")
        if request.delegate not in (None, DEFAULT):
            raise UsageError(
                "llama.cpp uses the GPU that it was built for, or with delegate=None none"
            )

        def one_round(run: ToolRound, call: Call) -> Profile:
            flags = ["-m", run.model, "-t", str(request.threads), "-o", "json"]
            flags += [
                "-r",
                str(run.iterations or _REPETITIONS),
                *["-ngl", "0"] * (not request.delegate),
            ]
            depth = ["-d", str(asked.prompt_tokens)] if "--n-depth" in run.help else []
            tests = [["-p", str(asked.prompt_tokens), "-n", "0"]]
            tests += [["-p", "0", "-n", str(asked.new_tokens - 1), *depth]] * (asked.new_tokens > 1)
            found = [t for own in tests for t in read_tests(call([*flags, *own], {}).log, _NAME)]
            if len(found) != len(tests):
                raise TraceError("runner_args made llama-bench run other tests than were asked for")
            profile = to_profile(found, _NAME)
            return replace(profile, notes=(*profile.notes, *[_NO_DEPTH] * (not depth)))

        libraries = "*llama*", "*ggml*"
        model = language_model(request.model)
        return ToolPlan(one_round, wants_help=True, libraries=libraries, language_model=model)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [LlamaCpp()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    if not is_output(trace.text):
        return None
    trace.takes(_NAME, "model")
    return to_profile(read_tests(trace.text, trace.path.name), trace.path.name)
