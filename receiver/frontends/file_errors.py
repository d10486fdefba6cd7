"""Words the failures that any source file can have."""

from receiver.errors import InputError


def unreadable(error: OSError) -> InputError:
    return InputError(f"cannot read {error.filename}: {error.strerror}; check --source")
