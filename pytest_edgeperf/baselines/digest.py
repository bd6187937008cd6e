"""Short names for values. Stored files hold them, so the way that they are made must stay."""

import hashlib


def digest_of(value: object, length: int = 16) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]
