from dataclasses import replace

from matrices import read

from pytest_edgeperf.extend import ITERATIONS, Argument, Samples, ToolPlan, hookimpl


class Layers:
    name = "layers"
    suffixes = (".layers",)
    program = "layerbench"  # what to look for where runner= is a folder or an archive
    arguments = ("runner", Argument("batch", "count", "inputs in each inference", least=1))

    def plan(self, request):
        def one_round(run, call):
            words = [run.model, run.iterations or ITERATIONS, request.batch or 1]
            profile = read(call(list(map(str, words)), {}).log)
            total = Samples.summed([op.samples for op in profile.ops])
            return replace(profile, total=total, traced_total=total)

        return ToolPlan(one_round)


@hookimpl
def edgeperf_runtimes():
    return [Layers()]
