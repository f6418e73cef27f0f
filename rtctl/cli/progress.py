"""Shows a run's events: a spinner for what is going on, and a line for each trial."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from rich.prompt import Confirm

from rtctl.cli.terminal import spinner_console
from rtctl.cli.trial_lines import TRIAL_HEADER, TrialLines
from rtctl_drivers.printing import printable
from rtctl_safety.errors import RunError

if TYPE_CHECKING:
    from rtctl.logbook.entries import Trial


class Progress:
    def __init__(self, lines_to_stderr: bool) -> None:
        self._console = spinner_console()
        self._status = self._console.status("planning, and compiling if this is the first run")
        self._to_stderr, self._lines = lines_to_stderr, TrialLines("")
        self._trial: dict[str, Any] | None = None

    def __enter__(self) -> Self:
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()
        self._finish_line(None)

    def __call__(self, event: dict[str, Any]) -> None:
        match event["event"]:
            case "run started":
                rig = "simulated rig" if event["simulated"] else "REAL HARDWARE"
                self._say(f"{rig}, in {'lockstep' if event['lockstep'] else 'real time'}")
                if event["refused"]:
                    self._say(f"running without {', '.join(event['refused'])}; see `rtctl doctor`")
                self._lines = TrialLines(event["error_unit"])
                self._say(TRIAL_HEADER)
            case "stop test":
                self._console.print("Ask the participant to press their stop once, and to release it.")
            case "rest":
                self._finish_line(None)
                self._console.print(f"The participant rests for {event['seconds']:.0f} s.")
                self._status.update("resting")
            case "cooling":
                self._console.print(f"The motors cool from the last run for {event['seconds']:.0f} s.")
            case "arming":
                self._status.update("moving to the start")
            case "commissioning":
                self._status.update(f"commissioning: nudging {event['joint']}")
            case "commissioned":
                self._console.print(f"Commissioned: every joint moves as commanded. {_promptness(event)}")
            case "slowed run":
                self._status.update("running the new motion once at half speed")
            case "trial started":
                self._finish_line(None)
                self._status.update(f"running trial {event['index']}")
            case "trial":
                self._trial = event
                self._status.update("learning")
                if not event["valid"]:
                    self._finish_line(None)
            case "decision":
                self._finish_line(event)
            case "run ended" if event["device_error"]:
                self._console.print(f"the device said: {event['device_error']}")

    @property
    def operator(self) -> Callable[[str], bool] | None:
        """`ask`, if there is a terminal to answer at."""
        return self.ask if sys.stdin is not None and sys.stdin.isatty() else None

    def ask(self, question: str) -> bool:
        self._status.stop()
        try:
            return Confirm.ask(question, console=self._console, default=False)
        except EOFError:
            return False
        finally:
            self._status.start()

    def ask_outcome(self, trial: "Trial", count: int) -> Sequence[float]:
        self._status.stop()
        while True:
            try:
                values = [float(word) for word in self._console.input(f"Outcome of trial {trial.index}: ").split()]
            except ValueError:
                values = []
            except EOFError:
                self._console.print()
                raise RunError(f"no outcome was given for trial {trial.index}; the next run asks again") from None
            if len(values) == count:
                self._status.start()
                return values
            self._console.print(f"Type {count} numbers, with decimal points and with spaces between them.")

    def _finish_line(self, decision: dict[str, Any] | None) -> None:
        if self._trial is not None:
            self._say(self._lines.of(self._trial, decision))
        self._trial = None

    def _say(self, line: str) -> None:
        # While it turns, the spinner stands in for both streams, and would obey colour codes.
        print(printable(line), file=sys.stderr if self._to_stderr else sys.stdout, flush=True)


def _promptness(found: dict[str, Any]) -> str:
    if found["servo_lag_s"] is not None:
        return (
            f"The servos are half-way to a new target after {1e3 * found['servo_lag_s']:.0f} ms, mostly their own lag."
        )
    if found["delay_s"] is None:
        return "The delay is not measured: the encoders or the rate are too coarse, or something else moved the rig."
    return f"A torque acts after about {1e3 * found['delay_s']:.0f} ms."
