"""Joins a session to its rig, and lets other processes stop it."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rtctl.logbook.book import Logbook
from rtctl.planning.plan.setup import Runnable
from rtctl.realtime.gateway.address import rig_address
from rtctl.service.recording.events import Listener
from rtctl.service.recording.recorder import compile_recorder
from rtctl.service.rig.child import Child
from rtctl.service.rig.device_record import DeviceRecord, device_name, open_record
from rtctl.service.rig.live import Live, Stopped
from rtctl.service.rig.rig import Rig
from rtctl.service.session.companions import OnStop, gateway
from rtctl_drivers.driver import Description
from rtctl_safety.compiled import Records
from rtctl_safety.modes import Event, Mode

Admit = Callable[[Description], None]
ARMED = (Mode.HOLDING, Mode.HOMING, Mode.RUNNING)


class Connection:
    """`stack` closes the rig until `go_live` hands that on."""

    def __init__(self, stack: ExitStack, rig: Rig, folder: Path, lockstep: bool, seed: int) -> None:
        self.rig, self._stack, self._lockstep, self._seed = rig, stack, lockstep, seed
        self._closing_rig = stack.enter_context(ExitStack())
        self._closing_rig.callback(rig.close)
        self._address = rig_address(folder) if rig.stop_counter else None
        self._gateway: Child | None = None
        self._folder = folder
        self._record: DeviceRecord | None = None

    def start(
        self,
        planned: Runnable,
        book: Logbook | None,
        require_fit: Callable[[Description, bool], None],
        admit: Admit | None,
    ) -> Description:
        """Shake hands, refuse what must not run, and let ticks flow. Nothing is powered or written."""
        compile_recorder()
        self._setup, self._device = planned.setup, self.rig.connect(planned, self._seed)
        require_fit(self._device, self._lockstep)
        if not self._device.simulated:
            self._record = self._stack.enter_context(open_record(device_name(self._setup), book))
            self._record.require_unlatched(self._folder)
        if admit:
            admit(self._device)
        self._refused, self.first_ticks = self.rig.start(planned), self.rig.collect()
        return self._device

    def go_live(self, book: Logbook, listener: Listener | None, on_stop: OnStop) -> Live:
        """The address is taken only now: until the logbook is locked, it may be another run's."""
        if self._address:
            self._gateway = self._stack.enter_context(
                gateway(self._address, book.folder, self.rig.stop_counter, on_stop)
            )
        conditions = {"seed": self._seed, "lockstep": self._lockstep, "refused": self._refused}
        if self._record:
            self._record.book = book
        live = Live(self.rig, self._setup, self._record, book, conditions, self.first_ticks, listener)
        live.commander.watchers.append(self._keep_stopped)
        self._closing_rig.pop_all()
        return live

    def require_not_stopped(self) -> None:
        """A program must not undo a stop from outside, nor move a rig that no such stop could reach."""
        if self._is_stopped:
            raise Stopped("the rig was stopped by `rtctl stop`, and this session cannot arm it again")
        if self._gateway:
            self._gateway.check()

    @property
    def _is_stopped(self) -> bool:
        return self._gateway is not None and "stopped" in self._gateway.news

    def _keep_stopped(self, ticks: Records) -> None:
        if self._is_stopped and ticks["trace"]["mode"][-1] in ARMED:
            self.rig.order(Event.STOP)  # the stop overtook an order to arm that was already on its way
