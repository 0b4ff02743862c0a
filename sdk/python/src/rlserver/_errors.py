"""The package's errors, and which of them each failure of redis-py is."""

from redis.exceptions import AuthenticationError, RedisError, ResponseError


class LimiterError(Exception):
    """The base of the package's errors."""


class MistakeError(LimiterError):
    """The call is wrong, as with an unknown policy. Sending it again will not help."""


class SubjectTooLongError(MistakeError):
    """The subject is longer than the server accepts."""


class ExceedsLimitError(MistakeError):
    """The call costs more than a limit ever allows, so its turn would never come."""


class UnknownHoldError(MistakeError):
    """The hold was denied or cancelled, or the server has forgotten it."""


class LoginError(LimiterError):
    """The login is wrong, or its role does not permit the call."""


class OutageError(LimiterError):
    """The server did not answer in time, or cannot serve the call at the moment."""


class QueueTimeoutError(LimiterError, TimeoutError):
    """The wait in line ran out."""


_ERROR_BY_CODE: dict[str, type[LimiterError]] = {
    "NOID": UnknownHoldError,
    **dict.fromkeys(("NOAUTH", "WRONGPASS", "NOPERM", "DENIED"), LoginError),
    **dict.fromkeys(("TRYAGAIN", "CLUSTERDOWN", "IOERR", "OOM", "LOADING"), OutageError),
}


def code_of(error: RedisError) -> str:
    """Return the first word of an error reply. redis-py moves the words that it knows out of the message."""
    return error.status_code or str(error).partition(" ")[0]


def classify(error: Exception) -> LimiterError:
    """Translate a failed exchange. A reply with an unknown code is a mistake, so that it never fails open."""
    if isinstance(error, RedisError) and (code := code_of(error)) in _ERROR_BY_CODE:
        return _ERROR_BY_CODE[code](f"{code} {str(error).removeprefix(code).lstrip()}")
    if isinstance(error, AuthenticationError):
        return LoginError(str(error))
    if isinstance(error, ResponseError):
        return MistakeError(str(error))
    return OutageError(str(error) or "no answer in time")
