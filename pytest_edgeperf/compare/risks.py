"""How often a comparison may be wrong, and how that is spent over its looks and its tests."""

#: The numbers of pairs at which a comparison in whole rounds looks at its figures.
LOOKS = (3, 4, 6, 8, 10, 12, 16, 22, 30, 40, 60, 90)
#: The same where the sides take turns. One pair can rule a slowdown out, but cannot confirm one.
LOOKS_IN_TURNS: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12, 18, 26, 40, 60, 100, 200)
#: The fewest pairs that confirm a slowdown, and the fewest in turns if it has a visible cause.
PAIRS_TO_CONFIRM = 4
PAIRS_TO_CONFIRM_A_CAUSE = 2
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
#: That of each end of the interval that is shown for an op, which was picked for looking slow.
ALPHA_SHOWN_OP = 0.001

# A few pairs cannot show their own scatter, so one is assumed besides what their inferences show.
#: That of the total of a pair in turns, and of one in whole rounds.
SCATTER_IN_TURNS = 0.01
SCATTER_OF_WHOLE_ROUNDS = 0.04
#: That of an op, of a metric, and of a steady metric such as memory.
SCATTER_OF_OP = 0.04
SCATTER_OF_METRIC = 0.08
SCATTER_OF_STEADY_METRIC = 0.01
#: That of the difference in missed deadlines, in points.
SCATTER_OF_DIFFERENCE = 5.0
#: In turns the assumption counts for as many pairs as are missing to this number.
PAIRS_WITHOUT_PRIOR = 12
#: Whole rounds may meet any noise, so there it counts for little, and not for long.
WEIGHT_OF_WHOLE_PRIOR = 2
WHOLE_PAIRS_WITHOUT_PRIOR = 6

#: The standard deviation of the total between two sittings, on a shared cloud machine.
DRIFT = 0.22
#: An op's share drifts by this part of what the total does.
DRIFT_OF_SHARE = 0.41
#: The drift of peak memory, which hardly depends on the load of the board.
DRIFT_OF_MEMORY = 0.02
