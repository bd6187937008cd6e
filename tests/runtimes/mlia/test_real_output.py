"""Real output of MLIA, against the answers in its manifests."""

import pytest

from tests.support.traces import load_shared, mean

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


def test_mlia():
    kws = load_shared("arm/made/mlia/ethosu55_kws_performance.json")
    assert (kws.total.values[0], mean(kws.ops[1])) == (89900, 26185)
    assert sum(map(mean, kws.ops[1:])) == 89590
    assert load_shared("arm/constructed/nx/mlia_output_g1_dispatch1.json").total.values[0] == 4300
