"""A day at the console, in a real browser. Each step is checked against the service, not only against the page."""

import signal
import time

import psutil
import pytest

import rtctl
from tests.stations import until, write_patient

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = '<img src=x onerror="document.title=1"> & "so" on'
FAULT = {"driver.faults": [{"kind": "nan_position", "trial": 0, "time_s": 0.1, "duration_s": 0.03}]}


class Day:
    def __init__(self, page, rig, book):
        self.page, self.rig, self.book = page, rig, book

    def reaches(self, mode, **more):
        wanted = {"mode": mode, "activity": None} | more
        until(lambda: wanted.items() <= self.rig.state().items())
        expect(self.page.locator("#mode")).to_have_text(mode.capitalize())

    def status(self):
        return rtctl.status(self.book)

    def arm(self):
        self.page.click("#arm")
        self.reaches("holding")

    def fault_and_reset(self):
        expect(self.page.locator("#run-one")).to_contain_text("Arm first")
        self.arm()
        self.page.click("#run-one")
        self.reaches("faulted")
        expect(self.page.locator("#status")).to_contain_text(self.rig.state()["fault"])
        expect(self.page.locator("#arm")).to_contain_text("Reset the fault first")
        self.page.click("#reset")
        self.reaches("disabled", fault=None)

    def approve_across_a_reload(self):
        self.arm()
        self.page.click("#review")
        self.page.click("#run-one")
        self.page.fill("#note-text", MARKUP)
        self.page.press("#note-text", "Enter")
        expect(self.page.locator("#notes")).to_contain_text(MARKUP)
        before = until(lambda: (state := self.rig.state())["question"] and state)
        self.page.reload()
        expect(self.page.locator("#change")).to_contain_text("Proposed change")
        expect(self.page.locator("#notes")).to_contain_text(MARKUP)
        assert (self.rig.state()["controller"], self.status()["active_command"]) == (before["controller"], 0)
        self.page.click("#approve")
        self.reaches("holding")
        assert self.status()["active_command"] == 1
        self.page.click("#review")

    def roll_back(self):
        self.page.fill("#chosen", "0")
        self.page.click("#rollback")
        expect(self.page.locator("#pointers")).to_have_text("next 0, baseline 0")
        assert self.status()["decisions"][-1]["kind"] == "rollback"
        self.page.click("#promote")
        until(lambda: self.status()["decisions"][-1]["kind"] == "promoted")

    def stop_in_mid_swing(self):
        for _ in range(5):  # on a busy machine the key may land between two trials
            self.page.click("#run-several")
            until(lambda: self.rig.state()["mode"] == "running")
            time.sleep(0.6)
            with self.page.expect_response(lambda response: "/stop?" in response.url):  # the second way, too
                self.page.keyboard.press("Space")  # while "Run several" has the focus
            self.reaches("disabled", fault=None)
            self.arm()
            if self.status()["trials"][-1]["reason"] == "it was stopped":
                return
        pytest.fail("no stop cut a trial short")

    def lose_the_connection(self, web):
        trials = len(self.status()["trials"])
        expect(self.page.locator("#run-one")).to_be_enabled()
        web.send_signal(signal.SIGSTOP)
        try:
            self.page.click("#run-one", force=True)  # the page cannot know yet, so this click is on its way
            expect(self.page.locator("#mode")).to_have_text("No link")
            expect(self.page.locator("body")).to_contain_class("stale")
            self.page.click("#run-one", force=True)
            until(lambda: self.rig.state()["controller"] is None)
        finally:
            web.send_signal(signal.SIGCONT)
        self.page.click("#control")
        until(lambda: self.rig.state()["controller"])
        self.reaches("holding")
        assert len(self.status()["trials"]) == trials


def test_a_day_at_the_console(tmp_path, start, page):
    book = tmp_path / "book"
    process = start("console", write_patient(tmp_path, FAULT), "--logbook", book, "--no-browser", "--patience-s", 10)
    page.goto(process.stdout.readline().strip())
    with rtctl.Client(book, timeout_s=120) as rig:
        day = Day(page, rig, book)
        expect(page.locator("#nature")).to_have_text("SIMULATED")
        day.fault_and_reset()
        day.approve_across_a_reload()
        day.roll_back()
        day.stop_in_mid_swing()
        (web,) = (child for child in psutil.Process(process.pid).children() if "rtctl.console" in child.cmdline())
        day.lose_the_connection(web)
        with pytest.raises(rtctl.RunError, match="Another client"):
            rig.do("take_control")
        page.click("#stop")
        day.reaches("disabled")
    process.terminate()
    process.wait(60)
    assert not web.is_running()
    assert rtctl.replay_logbook(book).identical


def test_a_logbook_opens_without_a_rig(tmp_path, start, page):
    book = tmp_path / "book"
    rtctl.run(experiment := write_patient(tmp_path), book, 2, in_process=True)
    rtctl.identify_model(experiment, logbook=book, keep=True)
    page.goto(start("console", "--logbook", book, "--no-browser").stdout.readline().strip())
    page.click("#tab-plant")
    expect(page.locator("#findings")).to_contain_text("shoulder.friction", use_inner_text=True)
    page.click("#tab-past")
    expect(page.locator("#arm")).to_contain_text("No rig is attached")
    expect(page.locator("#shown")).to_have_text("Trial 1")
    expect(page.locator("#past-error p")).to_be_hidden()
    page.get_by_label("Overlay trial 0").click()
    expect(page.locator("#past-error")).to_contain_text("trial 0")
    page.fill("#scrub", "30")
    expect(page.locator("#moment")).to_contain_text(f"at {rtctl.trial_table(book, 1)['time_s'][30]:.3f} s")
    expect(page.locator("#tree button")).to_have_count(len(rtctl.status(book)["commands"]))
