"""Every failure that a user can cause or cure: a code for programs and a sentence for people."""

from enum import IntEnum


class ErrorCode(IntEnum):
    """The `error_code` of every reply. The numbers are public: add new ones, never renumber."""

    NONE = 0
    INTERNAL = 1
    INVALID_ARGUMENT = 2
    INVALID_NAME = 3
    INVALID_SETTING = 4
    INVALID_IMAGE = 5
    CANCELLED = 6
    BUSY = 7
    NOT_ACTIVE = 8
    NO_FRAME = 9
    MODEL_UNAVAILABLE = 10

    UNKNOWN_CATEGORY = 20
    CATEGORY_EXISTS = 21
    NOTHING_TO_UNDO = 22
    STORE_FAILED = 23
    INVALID_CATEGORY_FILE = 24

    TOO_FEW_IMAGES = 30
    WEB_DISABLED = 31
    NO_NETWORK = 32
    THROTTLED = 33
    SOURCE_FAILED = 34

    NOT_FOUND = 40
    NO_TRANSFORM = 41
    UNKNOWN_OBJECT = 42


class NoveltyError(Exception):
    """A failure whose message is one sentence that names the cause and, where there is one, the cure."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code
