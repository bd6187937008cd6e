from pytest_edgeperf import check_board, check_runtime


def test_the_runtimes_conform(edgeperf):
    check_runtime(edgeperf, "model.npz")
    check_runtime(edgeperf, "model.layers", runner="layerbench")


def test_the_board_conforms(edge_board):
    check_board(edge_board)
