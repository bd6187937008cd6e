"""How often intervals hold the true change, on simulated boards: python -m benchmarks.coverage

`live` does the same on real models against a long run, but cannot make the clock drift.
"""

from benchmarks.rules import print_row, rate
from tests.support.simulated import Model, Noise, SimulatedBoard, network, scaled

TRIALS = 300
LAYERS = network()
BY_TIME = sorted(LAYERS, key=LAYERS.get, reverse=True)
NOISES = {
    "Steady": Noise(),
    "Neighbours": Noise(busy=0.5),
    "The clock swings by 20%": Noise(drift=0.2),
    "Both": Noise(busy=0.5, drift=0.2),
}
# The factor on some layers.
CHANGES = {"None": (1, []), "One layer +50%": (1.5, BY_TIME[:1]), "Half doubled": (2, BY_TIME[::2])}


def holds(finding, change):
    low, high = finding.interval
    return low <= change <= high


def main():
    print_row("Board", "Change", "The total's interval", "The first layer's interval")
    for noise_name, noise in NOISES.items():
        for change_name, (factor, names) in CHANGES.items():
            before = Model(LAYERS)
            after = Model(scaled(LAYERS, factor, names))
            totals = []
            layers = []
            for seed in range(TRIALS):
                with SimulatedBoard(noise, seed).conducting() as board:
                    old = board.profile(before)
                    comparison = board.profile(after).compare(old)
                totals.append(holds(comparison.total, after.microseconds / before.microseconds - 1))
                if comparison.findings and comparison.findings[0].layer in names:
                    layers.append(holds(comparison.findings[0], factor - 1))
            print_row(noise_name, change_name, rate(totals), rate(layers) if layers else "-")


if __name__ == "__main__":
    main()
