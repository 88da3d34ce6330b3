"""What crosses the wire between machines: names that stay, and plain data."""

import inspect
import json

import pytest

from mux import errors
from mux.cluster import rpc
from mux.commands.remote import adapter
from mux.model.machines import Failure
from mux.supervisor import remote_calls

ON_THE_WIRE = """
answer.key attach.prepare compact dev dev.stop diff.seen discard done drop.paths findings.send
hand_over hand_over.preview interrupt merge.request move pr.dry_run pr.feedback pr.status resume
review review.request rewind rewind.list screen send.prepare send.take_back send_back setup start
stop sync take_over undo.one work.push
"""


def test_the_commands_that_another_machine_may_send_keep_their_names():
    assert sorted(remote_calls.OFFERED) == ON_THE_WIRE.split()


@pytest.mark.parametrize("name", ON_THE_WIRE.split())
def test_such_a_command_names_its_task_and_takes_and_returns_plain_data(name):
    command = remote_calls.OFFERED[name]
    _, *parameters = inspect.signature(command.run).parameters
    assert parameters[0] in ("task_id", "dialog")
    assert not {"actor", "env", "config"} & {*parameters}
    for parameter in (*parameters, "return"):
        assert adapter(command, parameter).json_schema() is not None


def across(error):
    return rpc.error_of(Failure(**json.loads(json.dumps(vars(rpc.failure_of(error))))))


def test_every_error_keeps_its_exit_code_and_its_words():
    kinds = [errors.MuxError]
    for kind in kinds:
        kinds += kind.__subclasses__()
        error = kind.__new__(kind)
        errors.MuxError.__init__(error, "what", "next", output="printed")
        back = across(error)
        assert (back.exit_code, vars(back)) == (kind.exit_code, vars(error)), kind
        assert isinstance(error, type(back))


def test_an_error_is_sent_by_a_name_that_is_not_its_class():
    class Renamed(errors.Conflict):
        pass

    assert rpc.failure_of(Renamed("it clashes")).kind == "conflict"
    assert type(across(errors.DialogGone("gone"))) is errors.DialogGone
    assert type(rpc.error_of(Failure("of a later mux", "", "", ""))) is errors.MuxError
