"""All that can be read off a profile."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.typing import NDArray

from pytest_edgeperf.api.distribution import Distribution
from pytest_edgeperf.api.part import Part
from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, TOTAL
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Window
from pytest_edgeperf.profile.subjects import WholeModel
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.regression.same_inputs import NO_OUTPUTS, outputs_of

if TYPE_CHECKING:
    import pandas as pd


class Figures(Part):
    """The attributes of a whole profile. Measurement adds the checks."""

    # Type checkers must not see this, or they would accept any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            known = [attribute for attribute in dir(self) if not attribute.startswith("_")]
            raise AttributeError(f"a profile has no {name}. {suggest(name, known)}")

    @property
    def runtime(self) -> str:
        """The name of the runtime that ran the model."""
        return self._profile.runtime

    @property
    def unit(self) -> str:
        """The unit of its times: "us", "cycles" or "ticks"."""
        return self._profile.unit

    @property
    def phases(self) -> tuple[str, ...]:
        """The names of the phases."""
        return tuple(self._profile.phases)

    @property
    def health(self) -> tuple[Mapping[str, Any], ...]:
        """The board's governor, clock, temperature and load at the end of each round."""
        return self._profile.health

    @property
    def incidents(self) -> tuple[str, ...]:
        """Sentences on the rounds that were throttled or repeated."""
        return self._profile.incidents

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what the trace lacks."""
        return self._profile.remarks

    @property
    def load_time(self) -> Distribution:
        """The time that it took to load the model, in each round."""
        return self.metric("load_time")

    @property
    def first_inference(self) -> Distribution:
        """The time of the first inference after the load, in each round."""
        return self.metric("first_inference")

    @property
    def peak_memory(self) -> Distribution:
        """The peak resident size of each round's process, with Python and the runtime."""
        return self.metric("peak_memory")

    @property
    def model_size(self) -> Distribution:
        """The bytes of the model and of its `files`, other than libraries."""
        return self.metric("model_size")

    @property
    def time_to_first_token(self) -> Distribution:
        """The time in which a language model takes its prompt."""
        return self.metric("time_to_first_token")

    @property
    def prefill_rate(self) -> Distribution:
        """The prompt's tokens that a language model takes in a second."""
        return self.metric("prefill_rate")

    @property
    def decode_rate(self) -> Distribution:
        """The tokens that a language model generates in a second, after its first."""
        return self.metric("decode_rate")

    @property
    def sustained(self) -> Distribution:
        """The total in the last fifth of a sustained run."""
        return self.metric("sustained")

    @property
    def cpu_time(self) -> Distribution:
        """The time that all threads spent on a core for each inference, and in its pause."""
        return self.metric("cpu_time")

    @property
    def missed_deadlines(self) -> Distribution:
        """The percentage of paced inferences that ended after the next was due."""
        return self.metric("missed_deadlines")

    @property
    def achieved_rate(self) -> Distribution:
        """How many paced inferences ran in a second."""
        return self.metric("achieved_rate")

    @property
    def cold_start(self) -> Distribution:
        """The time from a new process to its first result."""
        return self.metric("cold_start")

    @property
    def memory_growth(self) -> Distribution:
        """The bytes that a sustained run gains with each inference. A plateau counts as none."""
        return self.metric("memory_growth")

    @property
    def sample_outputs(self) -> Sequence[Sequence[NDArray[Any]]]:
        """For each of the `samples`, a list of what was returned. Only those in use take memory."""
        return outputs_of(self._checks.candidate.executor).sample_outputs

    @property
    def outputs(self) -> list[NDArray[Any]]:
        """What the model returned for its first set of inputs."""
        if self._profile.outputs is None:
            raise CheckFailed(NO_OUTPUTS)
        return [array.copy() for array in self._profile.outputs]

    @property
    def timeline(self) -> list[Window]:
        """The latency, the memory, the clock and the temperature through a sustained run."""
        if not self._profile.timeline:
            raise CheckFailed('there is no timeline: pass duration="10 min" to profile()')
        return list(self._profile.timeline)

    @property
    def native(self) -> NativeProfile:
        """The native call stacks of the inference."""
        if self._profile.native is None:
            raise CheckFailed("there is no native call profile: pass native=True to profile()")
        return self._profile.native

    def metric(self, name: str) -> Distribution:
        """Return a metric of the whole model, to read it or to hold it to a budget.

        Args:
            name: That of a built-in metric, of a score, or of one that an extension adds.
        """
        known = {TOTAL.name: TOTAL, **BUILT_IN_METRICS}
        for metric in self._checks.added_metrics:
            known[metric.name] = metric
        if name not in known:
            raise CheckFailed(f"{name!r} is no metric. {suggest(str(name), known)}")
        return Distribution(WholeModel(known[name]), self._checks)

    def phase(self, name: str) -> Part:
        """Return one part of an iteration, which has its own `total`, `ops` and `select`.

        Args:
            name: Such as "decode", or one that a scenario names.
        """
        return Part(self._checks, str(name))

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a table with a row for each op, and the columns of `edgeperf show --json`."""
        import pandas as pd

        return pd.DataFrame(ProfileSummary.of(self._profile).to_json()["ops"])
