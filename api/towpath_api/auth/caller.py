"""Who a request is from."""

from dataclasses import dataclass

from towpath.models.keys import Role

LOCAL_OWNER = "local"


@dataclass(frozen=True)
class Caller:
    """`name` is the name of their key. It is None on a server with no keys."""

    owner: str
    name: str | None
    role: Role

    @classmethod
    def named_after(cls, owner: str, admins: frozenset[str]) -> "Caller":
        """The holder of a key from the environment, or a user of a project's own auth."""
        return cls(owner, owner, "admin" if owner in admins else "member")


LOCAL = Caller(LOCAL_OWNER, None, "admin")
"""Everyone, on a server with no keys."""
