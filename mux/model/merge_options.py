"""What the user can choose for a merge."""

from dataclasses import dataclass, field

from mux.model.landing import Strategy


@dataclass(frozen=True)
class Options:
    """The options of a merge. With `lands` false, the work is only checked.

    `seen` lands the work as the user last read it. `unattended` means that no user asked for this
    merge, so protected paths block it. A `retry` goes on counting its rounds of feedback. `publish`
    pushes to a pull request, which `land = "pr"` implies. `override` skips the review gate, and
    `anyway` the merge blockers. `include` and `exclude` are paths to add to the work and to leave
    out of it. `shown` is the tree that the user was shown: any other is refused.
    """

    message: str | None = None
    into: str | None = None
    keep: bool = False
    check: bool = True
    strategy: Strategy = Strategy.SQUASH
    lands: bool = True
    seen: bool = False
    unattended: bool = False
    retry: bool = False
    publish: bool = False
    override: bool = False
    anyway: bool = False
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    shown: str | None = None
