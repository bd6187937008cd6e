"""The numbers of the fields that are read, by table of ExecuTorch's etdump_schema_flatcc.fbs."""


class EtdumpField:
    BLOCKS = 1


class BlockField:
    """The fields of the table RunData."""

    NAME = 0
    EVENTS = 3


class EventField:
    """The fields of the table that wraps an event of any kind. Only profile events have times."""

    PROFILE_EVENT = 0


class ProfileEventField:
    NAME = 0
    CHAIN = 1
    INSTRUCTION = 2
    #: A delegate gives each of its events a number or a label.
    DELEGATE_NUMBER = 3
    DELEGATE_LABEL = 4
    START = 6
    END = 7
