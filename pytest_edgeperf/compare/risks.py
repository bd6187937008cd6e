"""How often a comparison may be wrong, and how that is spent over its looks and its tests."""

#: The numbers of pairs at which a paired comparison looks at its figures.
LOOKS = (6, 8, 10, 12, 16, 22, 30, 40, 60, 90)
#: The same where the sides take turns, which makes each pair more precise and far cheaper.
LOOKS_IN_TURNS: tuple[int, ...] = (4, 8, 12, 18, 26, 36, 50, 75, 120, 200)
#: Of all comparisons of equal models, at most this share is called sure of a slowdown.
FALSE_ALARMS = 0.01

#: The chance at one look of a false alarm from the total.
ALPHA_TOTAL = 0.4 * FALSE_ALARMS / len(LOOKS)
#: The same from all of the ops together.
ALPHA_OPS = 0.3 * FALSE_ALARMS / len(LOOKS)
#: The same from each of the p95, the mean and the p99.
ALPHA_TAIL = 0.1 * FALSE_ALARMS / len(LOOKS)
#: The same from each metric that has a tolerance. These come on top of `FALSE_ALARMS`.
ALPHA_METRIC = 0.5 * FALSE_ALARMS / len(LOOKS)
#: The chance at one look of wrongly ruling out twice the tolerance. A wrong `unchanged` needs the
#: estimate to be off by the whole tolerance as well.
ALPHA_CLEARING = 0.005

#: The standard deviation of the total between two sittings, on a shared cloud machine.
DRIFT = 0.22
#: An op's share drifts by this part of what the total does.
DRIFT_OF_SHARE = 0.41
#: The drift of peak memory, which hardly depends on the load of the board.
DRIFT_OF_MEMORY = 0.02
