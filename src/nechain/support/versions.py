"""The one check of a stored file's format version."""

from nechain.support.errors import InputError, NewerVersionError


def check_version(
    version: int, latest: int, subject: str, error: type[Exception] = InputError
) -> None:
    """Accept every version from 1 to `latest`: what a release stored opens in all later ones.

    `subject` names the file in a message. A version that never existed raises `error`.
    """
    if version > latest:
        raise NewerVersionError(
            f"{subject} has format version {version}, newer than this nechain reads ({latest}); "
            "upgrade nechain"
        )
    if version < 1:
        raise error(f"{subject} is damaged: there is no format version {version}")
