from pytest_edgeperf.boards.posix.command import fits_in_command
from pytest_edgeperf.boards.posix.lock_script import lock_script
from pytest_edgeperf.boards.posix.script import compact
from pytest_edgeperf.boards.settings import BoardSettings


def test_a_script_is_sent_without_comments_but_with_every_other_hash_sign():
    source = """
    # A comment.
    if [ $# = 0 ]; then

      echo "${name#*/}"
    fi
    """
    assert compact(source) == 'if [ $# = 0 ]; then\necho "${name#*/}"\nfi\n'


def test_the_lock_shows_its_token_in_its_command_line_even_with_a_long_folder():
    # Without flock, a lock whose token is not found there is taken to be stale.
    assert fits_in_command(lock_script(BoardSettings("unit", lock="/folder" * 400)))
