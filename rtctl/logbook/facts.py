"""What a logbook knows besides its trials, commands and decisions. Each is a row of the table `facts`.

Records that need Numba are imported when they are read, so that `rtctl status` starts without it.
"""

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypedDict, TypeVar

if TYPE_CHECKING:
    from rtctl.planning.plan.cycle import Cycle
    from rtctl_safety.compiled import Matrix
    from rtctl_safety.gate import TrustRegion
    from rtctl_safety.limits import Limits

T = TypeVar("T")
Message = dict[str, Any]


class Bounds(NamedTuple):
    """What the gate judges a command by. Logbooks store the trust region as `policy`."""

    limits: "Limits"
    trust_region: "TrustRegion"

    @staticmethod
    def from_message(message: Message) -> "Bounds":
        from rtctl_safety.gate import TrustRegion
        from rtctl_safety.limits import Limits

        return Bounds(Limits(**message["limits"]), TrustRegion(**message["policy"]))

    def to_message(self) -> Message:
        return {"limits": self.limits._asdict(), "policy": self.trust_region._asdict()}


class Slot(TypedDict, total=False):
    """A trial's place in a protocol. It is noted before the trial runs, so that a recovery finds it too."""

    block: str
    kind: str
    learns: bool
    excited: bool


class FirstFacts(TypedDict, total=False):
    """What a task and its study put into a new logbook. `Facts` says what each is."""

    names: list[str]
    units: list[str]
    command_units: list[str]
    driven: list[int]
    cycle: Message
    motion_steps: list[Any]
    reading_rules: int
    warm_start: bool
    learner: Any


class Store(Protocol):
    def fact(self, name: str) -> Any: ...

    def set_facts(self, **facts: Any) -> None: ...


class _Row(Generic[T]):
    """The fact that has the attribute's name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, facts: "Facts", owner: type) -> T:
        return facts.store.fact(self._name)

    def __set__(self, facts: "Facts", value: T) -> None:
        facts.store.set_facts(**{self._name: value})


class Facts:
    """Each read asks the database. An assignment belongs inside a transaction."""

    __slots__ = ("store",)

    # Fixed when the logbook is begun.
    names = _Row[list[str]]()  # of the measured channels
    units = _Row[list[str]]()  # of the tracked ones
    driven = _Row[list[int]]()  # the channel that each command acts on
    inputs = _Row[list[str]]()  # the copies' places in the logbook, with the experiment first
    input_sha256 = _Row[dict[str, str]]()
    identity = _Row[Message]()  # the experiment's keys and its files' hashes, which a resumed run must match
    motion_steps = _Row[list[Message] | None]()  # how the reference was made from its file
    reading_rules = _Row[int | None]()
    warm_start = _Row[bool | None]()
    origin = _Row[Message]()  # the code and the computer that began it

    limits = _Row[Message]()  # `bounds` has them as a record
    earlier_bounds = _Row[list[Message] | None]()  # likewise `bounds_in_turn`
    inquiry = _Row[Any]()  # the candidates and the stopping rule that `identify` began with
    learner = _Row[Any]()  # its own state, which only it reads
    identification = _Row[Message | None]()  # what `identify --json` prints
    trial_to_approve = _Row[int | None]()  # its update is not applied without a yes

    # Of real hardware. The device's own record has the latch and the heat too.
    device = _Row[str | None]()  # the name of that record
    latched_fault = _Row[str | None]()
    device_may_reset = _Row[bool | None]()
    cooling = _Row[Message | None]()
    commissioning = _Row[Message | None]()
    has_run_slowed = _Row[bool | None]()

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def error_unit(self) -> str:
        return ", ".join(sorted(set(self.units or ())))

    @property
    def command_units(self) -> list[str]:
        """A wearable's are not stored: its commands are motor speeds."""
        return self.store.fact("command_units") or ["rad/s"] * len(self.driven)

    @property
    def cycle(self) -> "Cycle":
        """Of separate trials."""
        from rtctl.planning.plan.cycle import Cycle

        return Cycle.from_message(self.store.fact("cycle"))

    @property
    def reference(self) -> "Matrix":
        """What is tracked at each row of a command."""
        return self.store.fact("cycle")["motion"][0]

    @property
    def motion_start_s(self) -> float:
        """From a command's first row."""
        return self.store.fact("cycle")["motion_start"]

    @property
    def bounds(self) -> Bounds:
        return Bounds.from_message({name: self.store.fact(name) for name in ("limits", "policy")})

    @bounds.setter
    def bounds(self, bounds: Bounds) -> None:
        self.store.set_facts(**bounds.to_message())

    @property
    def bounds_in_turn(self) -> list[Bounds]:
        """At the start, and after each amendment."""
        return [*map(Bounds.from_message, self.earlier_bounds or []), self.bounds]

    def receipt(self, run: int) -> Message:
        """What was known before the run moved. It is empty if that was not recorded."""
        return self.store.fact(f"receipt-{run}") or {}

    def set_receipt(self, run: int, receipt: Message) -> None:
        self.store.set_facts(**{f"receipt-{run}": receipt})

    def slot(self, trial: int) -> Slot:
        return self.store.fact(f"slot {trial}") or Slot()

    def set_slot(self, trial: int, slot: Slot | None) -> None:
        self.store.set_facts(**{f"slot {trial}": slot})
