import os
import threading

import numpy as np
import pytest

from pytest_edgeperf import BoardError, RunnerError, check_runtime
from tests.support.stand_ins.modelrunner import ModelRunner
from tests.support.tools import DATA

PLAIN, SLOW = (DATA / "litert" / f"tinynet_{name}.tflite" for name in ("plain", "slow"))


@pytest.fixture
def server():
    with ModelRunner() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def profile(profiler, server):
    return lambda model, **more: profiler.profile(
        model, runtime="modelrunner", runner=server.url, **more
    )


def test_the_model_and_its_inputs_arrive_whole(profile, server, profiler):
    image = np.full(
        profiler.profile(PLAIN, delegate=None, rounds=1).ops[0].shapes[0], 0.5, np.float32
    )
    result = profile(PLAIN, inputs=image, rounds=1, warmup=2, iterations=9)
    assert server.model == PLAIN.read_bytes()
    assert [(n, *parts.values()) for n, parts in server.runs] == [
        (n, image.tobytes()) for n in (3, 9)
    ]
    assert result.select("DELEGATE_CALL").mean.us == len(server.model) / 100
    assert result.select(layer="out").mean.us == 40


def test_each_side_of_a_comparison_brings_its_own_model(profile):
    comparison = profile(SLOW).compare(profile(PLAIN))
    assert (comparison.verdict, comparison.paired) == ("regressed", True)


def test_what_goes_wrong_is_named(profile, server):
    server.complaint = "Invoke failed"
    with pytest.raises(RunnerError, match="with 200: Invoke failed"):
        profile(PLAIN)
    server.block_size = 1000
    with pytest.raises(RunnerError, match="over modelrunner's limit of 1000 bytes"):
        profile(PLAIN)
    server.shutdown()
    server.server_close()
    with pytest.raises(BoardError, match="cannot reach modelrunner"):
        profile(PLAIN)


@pytest.mark.skipif("EDGEPERF_MODELRUNNER" not in os.environ, reason="needs the real server")
def test_the_real_server(profiler):
    result = profiler.profile(
        PLAIN, runtime="modelrunner", runner=os.environ["EDGEPERF_MODELRUNNER"]
    )
    assert result.select().share > "50%"


def test_it_conforms(profiler, server):
    assert check_runtime(profiler, PLAIN, runtime="modelrunner", runner=server.url, rounds=1).ops
